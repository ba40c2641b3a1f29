package roster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/schema"
)

const (
	// maxStored bounds the work of a plan, which reads every definition.
	maxStored = 5000
	// patience is how long an operator waits for each of a bridge's brokers.
	patience = 10 * time.Second
)

// Create stores a bridge and starts it. It takes over an orphan of its name. Mistakes in
// the definition are a config.Mistakes, here and below.
func (r *Roster) Create(name string, d config.Definition, gate *effect.Gate) (api.Bridge, error) {
	return r.define(name, "", gate, func(present *plan) (record, error) {
		whole, err := d.Unmasked(nil)
		return record{Definition: whole}, errors.Join(present.mayCreate(name), err)
	})
}

// Edit replaces a stored bridge's definition, unless a version is given and it has
// another. A stop still holds.
func (r *Roster) Edit(name string, d config.Definition, version string, gate *effect.Gate) (api.Bridge, error) {
	return r.define(name, "", gate, func(present *plan) (kept record, err error) {
		switch shown, err := r.definition(name); {
		case err != nil:
			return kept, err
		case shown.DefinedIn == api.InFile:
			return kept, refuse("the config file defines bridge %s, and Ferry never writes that; edit the file and reload, or clone the bridge", name)
		case version != "" && version != shown.Version:
			return kept, effect.Changed("bridge %s has been edited since that version was read", name)
		}
		kept = present.records[name]
		kept.Definition, err = d.Unmasked(kept.Definition)
		return kept, err
	})
}

// Clone stores a stopped copy of a bridge, with a subscription of its own.
func (r *Roster) Clone(original, name, by string, gate *effect.Gate) (api.Bridge, error) {
	return r.define(name, original, gate, func(present *plan) (record, error) {
		shown, err := r.definition(original)
		if err != nil {
			return record{}, err
		}
		d := maps.Clone(present.records[original].Definition)
		if shown.DefinedIn == api.InFile {
			d = present.config.Written(original) // reading it refuses variables, whose values must not be stored
		}
		delete(d, "subscription")
		if status, err := r.Status(name); err == nil && status.DefinedIn == api.Nowhere {
			return record{}, refuse("an orphan called %s still holds messages; choose another name", name)
		}
		return record{Definition: d, Order: newOrder(cloned, by)}, present.mayCreate(name)
	})
}

func (p *plan) mayCreate(name string) error {
	if e := p.entries[name]; e.definedIn != api.Nowhere && e.imported == nil {
		return refuse("there is already a bridge called %s; choose another name", name)
	}
	stored := 0
	for _, e := range p.entries {
		if e.definedIn == api.InConsole {
			stored++
		}
	}
	if stored >= maxStored {
		return refuse("the store has %d bridges, which is the most; delete some, or define more in the config file", maxStored)
	}
	return nil
}

// define stores a draft. original is set for a clone.
func (r *Roster) define(name, original string, gate *effect.Gate, draft func(present *plan) (record, error)) (status api.Bridge, err error) {
	err = r.operate(func(present *plan) error {
		drafted, err := draft(present)
		if err != nil {
			return err
		}
		b, err := r.read(present, name, drafted.Definition)
		switch {
		case err != nil, gate.IsOpen():
		case original != "":
			err = gate.Pass(r.ofClone(original, b))
		default:
			err = gate.Pass(r.ofChange(present, drafted, b))
		}
		if drafted.Version = rand.Text(); err == nil {
			err = r.amend(name, drafted)
		}
		if err == nil {
			status, err = r.Status(name)
		}
		return err
	})
	return status, err
}

// read holds a definition against the config and the other stored bridges. A level
// that is out of reach is a mistake here, where someone is at hand to correct it.
func (r *Roster) read(present *plan, name string, d config.Definition) (engine.Config, error) {
	scope := present.config.Scope(r.byScheme)
	for other, kept := range present.records {
		if other != name && kept.Definition != nil {
			_, _ = scope.Read(other, kept.Definition) // for its subscription; its status has its mistakes
		}
	}
	b, err := scope.Read(name, d)
	if err != nil {
		return b, err
	}
	if _, err := b.Plan(r.byScheme); err != nil {
		return b, config.Mistakes{{Path: "qos", Text: err.Error()}}
	}
	for _, route := range b.Routes {
		if _, err := route.Config.Plan(r.byScheme); err != nil {
			return b, config.Mistakes{{Path: "routes." + route.Name + ".qos", Text: err.Error()}}
		}
	}
	return b, nil
}

// Check says which guarantee a definition would keep. It changes nothing.
func (r *Roster) Check(ctx context.Context, name string, d config.Definition, connect bool) (api.Checked, error) {
	present := r.present.Load()
	d, err := d.Unmasked(present.records[name].Definition)
	if err != nil {
		return api.Checked{}, err
	}
	b, err := r.read(present, name, d)
	if err != nil {
		return api.Checked{}, err
	}
	agreement, problem := b.Plan(r.byScheme)
	if connect {
		agreement, problem = impatient(b).Probe(ctx, r.byScheme, r.db.Name())
	}
	for i := 0; connect && problem == nil && i < len(b.Routes); i++ {
		if _, problem = impatient(b.Routes[i].Config).Probe(ctx, r.byScheme, r.db.Name()); problem != nil {
			problem = fmt.Errorf("route %s: %w", b.Routes[i].Name, problem)
		}
	}
	if problem != nil {
		return api.Checked{Problem: problem.Error()}, ctx.Err()
	}
	return api.Checked{Guarantee: new(present.config.WithOrderLimits(agreement, b))}, nil
}

func impatient(b engine.Config) engine.Config {
	b.TransactionTimeout = min(b.TransactionTimeout, patience)
	return b
}

// Definition gives a bridge's keys, without its secrets. For an orphan they are those that
// decided what it forwarded, and how.
func (r *Roster) Definition(name string) (api.Defined, error) {
	shown, err := r.definition(name)
	b := r.present.Load().records[name].Last
	if _, hidden := r.Status(name); err == nil || hidden != nil || b == nil || len(b.Routes) > 0 || schema.BridgeOf(name) != name {
		return shown, err
	}
	d := config.Definition{"source": b.Source.String(), "target": b.Target.String(), "qos": b.QoS.String()}
	usual := engine.Defaults()
	for key, values := range map[string][2]any{
		"selector": {b.Selector, ""}, "unmatched": {string(b.Unmatched), ""}, "subscription": {b.Subscription, ""}, "durable": {b.Durable, usual.Durable},
		"allow_degradation": {b.AllowDegradation, usual.AllowDegradation}, "in_doubt": {string(b.InDoubt), string(usual.InDoubt)},
		"on_expiry": {string(b.OnExpiry), ""}, "reply_to": {b.ReplyTo, ""}, "max_hops": {b.MaxHops, usual.MaxHops}, "notes": {b.Notes, ""},
	} {
		if values[0] != values[1] {
			d[key] = values[0]
		}
	}
	if len(b.Transform) > 0 {
		d["transform"] = config.StepsAsWritten(b.Transform)
	}
	return api.Defined{Name: name, Definition: d}, nil
}

// firstVersion is that of a definition which the first release stored.
const firstVersion = "1"

// definition refuses an orphan.
func (r *Roster) definition(name string) (api.Defined, error) {
	present := r.present.Load()
	switch status, err := r.Status(name); {
	case err != nil:
		return api.Defined{}, err
	case status.DefinedIn != api.Nowhere && schema.BridgeOf(name) != name:
		return api.Defined{}, refuse("%s is a route or a match, and is defined with its bridge %s", name, schema.BridgeOf(name))
	case status.DefinedIn == api.InFile:
		return api.Defined{Name: name, DefinedIn: api.InFile, Definition: present.config.Written(name).Masked()}, nil
	case status.DefinedIn == api.InConsole:
		kept := present.records[name]
		return api.Defined{Name: name, DefinedIn: api.InConsole, Definition: kept.Definition.Masked(), Version: cmp.Or(kept.Version, firstVersion)}, nil
	}
	return api.Defined{}, failure.Of(ErrNotFound, "bridge %s is an orphan, and has no definition; create a bridge with its name", name)
}

// Defines is true of a journal whose bridge or imported destination is no orphan.
func (r *Roster) Defines(journal string) bool {
	return r.present.Load().entries[journal].definedIn != api.Nowhere
}

// Endpoints lists what a definition can name.
func (r *Roster) Endpoints() api.Endpoints {
	c := r.present.Load().config
	return api.Endpoints{Providers: listed(c.Providers()), Endpoints: listed(c.Endpoints), Defaults: c.BridgeDefaults()}
}

func listed(endpoints map[string]adapters.Endpoint) []api.Endpoint {
	all := []api.Endpoint{}
	for _, name := range slices.Sorted(maps.Keys(endpoints)) {
		all = append(all, api.Endpoint{Name: name, URL: endpoints[name].String()})
	}
	return all
}
