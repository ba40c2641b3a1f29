package httpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
)

// maxDraft has room for two URLs, a selector and notes of any sensible length.
const maxDraft = 128 << 10

// readDraft takes the definition, and these other fields.
func (c *call) readDraft(fields ...string) (draft api.Draft, err error) {
	const example = `{"name": "orders", "definition": {"source": "queue:in", "target": "queue:out"}}`
	into, fields := map[string]any{"name": &draft.Name, "definition": &draft.Definition, "connect": &draft.Connect, "version": &draft.Version}, append(fields, "definition")
	_, err = c.readBody(maxDraft, example, func(d document) error {
		return d.object("it", func(field string) error {
			raw, err := d.value()
			switch {
			case err != nil:
				return err
			case !slices.Contains(fields, field):
				return invalid("unknown field %.80q; %s", field, spelling.Suggest(field, fields))
			case json.Unmarshal(raw, into[field]) != nil:
				return d.misshapen(field + " is of the wrong type")
			}
			return nil
		})
	})
	if err == nil && draft.Definition == nil {
		err = invalid("there is no definition; the body must be like %s", example)
	}
	return draft, err
}

func (c *call) createBridge() (api.Bridge, error) {
	draft, err := c.readDraft("name")
	if err != nil {
		return api.Bridge{}, err
	}
	c.record("bridge", loggable(draft.Name))
	return control.Do(c.ctx, c.operator, c.terms, control.Create{Name: draft.Name, Definition: draft.Definition})
}

func (c *call) editBridge() (api.Bridge, error) {
	name := c.r.PathValue("bridge")
	draft, err := c.readDraft("name", "version")
	if err != nil {
		return api.Bridge{}, err
	}
	if cmp.Or(draft.Name, name) != name {
		return api.Bridge{}, config.Mistakes{{Path: "name", Text: "cannot be changed; clone the bridge, and delete the original"}}
	}
	return control.Do(c.ctx, c.operator, c.terms, control.Edit{Named: c.named(), Definition: draft.Definition, Version: draft.Version})
}

func (c *call) checkBridge() (api.Checked, error) {
	draft, err := c.readDraft("name", "connect")
	if err != nil {
		return api.Checked{}, err
	}
	return c.operator.Roster.Check(c.ctx, cmp.Or(draft.Name, "unnamed"), draft.Definition, draft.Connect)
}

func (c *call) cloneBridge() (api.Bridge, error) {
	return control.Do(c.ctx, c.operator, c.terms, control.Clone{Original: c.named().Name, Name: c.params.text("name"), By: c.user()})
}

func (c *call) showDefinition() (api.Defined, error) {
	return c.operator.Roster.Definition(c.r.PathValue("bridge"))
}

func (c *call) listEndpoints() (api.Endpoints, error) { return c.operator.Roster.Endpoints(), nil }

func (c *call) reload() (api.Reloaded, error) {
	dryRun := c.params.flag("dry_run", false)
	if c.params.err != nil {
		return api.Reloaded{}, c.params.err
	}
	changes, err := c.operator.Reload(dryRun)
	return api.Reloaded{Changes: append([]api.Change{}, changes...)}, err
}

// mistakesIn lists those of a refused definition or config file.
func mistakesIn(err error) (listed []api.Mistake) {
	mistakes, _ := errors.AsType[config.Mistakes](err)
	for _, m := range mistakes {
		listed = append(listed, api.Mistake{File: m.File, Line: m.Line, Key: m.Path, Problem: m.Text})
	}
	return listed
}
