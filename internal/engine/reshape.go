package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/wire/transform"
)

// The journal keeps a message as it came, and each send reshapes a copy. So a dead letter is the
// original, and its replay meets the steps of that day. The journal also keeps the steps that its
// entries were sent with, for their proofs and for a send that may be a repeat.

// subjectParams are those of a target that give each message its subject.
var subjectParams = []string{"subject", "routing_key"}

// subjectTemplate gives the target's parameter that has placeholders, or "".
func (c Config) subjectTemplate() (param string) {
	if i := slices.IndexFunc(subjectParams, func(name string) bool { return transform.HasPlaceholders(c.Target.Params[name]) }); i >= 0 {
		return subjectParams[i]
	}
	return ""
}

// adapterTarget has no subject with placeholders. Its adapter then sends each message with its own, which the last step has set.
func (c Config) adapterTarget() adapters.Endpoint {
	target := c.Target
	if param := c.subjectTemplate(); param != "" {
		target.Params = maps.Clone(target.Params)
		delete(target.Params, param)
	}
	return target
}

func (c Config) subjectStep() []transform.Step {
	if param := c.subjectTemplate(); param != "" {
		return []transform.Step{{Set: map[string]transform.Value{"subject": {Text: c.Target.Params[param]}}}}
	}
	return nil
}

var inBraces = regexp.MustCompile(`\{.+\}`)

func (c Config) checkTargetPlaceholders() error {
	named := map[string]string{c.Target.Scheme: c.Target.Path}
	maps.Copy(named, c.Target.Params)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if isName := name == c.Target.Scheme || slices.Contains(nameParams, name); isName && inBraces.MatchString(named[name]) {
			return fmt.Errorf("%s cannot have a placeholder but {source}", name)
		}
		// Another value may have had braces for other reasons, so only what would work in a subject is refused.
		step := transform.Step{Set: map[string]transform.Value{"id": {Text: named[name]}}}
		if _, err := transform.Parse([]transform.Step{step}); err == nil && transform.HasPlaceholders(named[name]) && !slices.Contains(subjectParams, name) {
			return fmt.Errorf("%s cannot have a placeholder; only a subject or a routing_key can", name)
		}
	}
	param := c.subjectTemplate()
	switch _, err := transform.Parse(c.subjectStep()); {
	case err != nil:
		return fmt.Errorf("%s has a mistake: %w", param, err)
	case param == "subject" && c.Target.Params["stream"] == "":
		return errors.New("subject has a placeholder, so Ferry cannot find the stream by it; add stream=NAME")
	case param == "routing_key" && c.Target.Params["exchange"] == "":
		return errors.New("routing_key goes with exchange=NAME; a queue needs none")
	}
	return nil
}

// shape is what a bridge does to each message, in the form that the journal keeps.
type shape struct {
	Steps   []transform.Step `json:"steps,omitempty"`
	Subject []transform.Step `json:"subject,omitempty"`
	Source  string           `json:"source,omitempty"`
}

// shape is empty for a bridge that has no steps.
func (c Config) shape() string {
	if len(c.Transform) == 0 && c.subjectTemplate() == "" {
		return ""
	}
	text, _ := json.Marshal(shape{c.Transform, c.subjectStep(), c.sourceName()}) // all of it encodes
	return string(text)
}

func (c Config) sourceName() string {
	queue, topic, _ := kit.Reads(c.Source)
	if len(c.Source.Hosts) == 0 {
		return cmp.Or(c.Source.Params["source"], c.Source.Path)
	}
	return cmp.Or(queue, topic, c.Source.Params["exchange"])
}

// reshaper is a shape that has been read.
type reshaper struct {
	steps, subject transform.Transform
	source         string
	hook           func(*message.Message) error
}

func (c Config) reshaperOf(text string) (r reshaper, err error) {
	var s shape
	if r.hook = c.Hook; text != "" {
		err = json.Unmarshal([]byte(text), &s)
	}
	var stepsErr, subjectErr error
	r.steps, stepsErr = transform.Parse(s.Steps)
	r.subject, subjectErr = transform.Parse(s.Subject)
	r.source = s.Source
	return r, errors.Join(err, stepsErr, subjectErr)
}

// apply leaves m as it was after an error.
func (r reshaper) apply(m *message.Message, taken time.Time) error {
	if r.steps == nil && r.subject == nil && r.hook == nil {
		return nil
	}
	original, from := *m, transform.Origin{Source: r.source, Taken: taken}
	err := r.steps.Apply(m, from)
	if err == nil && r.hook != nil {
		encoded, _ := m.AppendBinary(nil) // so that the hook cannot write to what the journal has
		if *m, err = message.Decode(encoded); err == nil {
			err = r.hook(m)
		}
	}
	if err == nil {
		err = r.subject.Apply(m, from)
	}
	if m.Hops = restamp(original.Hops, m); err != nil {
		*m = original
	}
	return err
}

// reshapers has one for each of a journal's versions.
type reshapers struct {
	versions []journal.Version
	all      []reshaper
}

func (c Config) reshapersOf(j *journal.Journal) (reshapers, error) {
	r := reshapers{versions: j.Versions()}
	for _, v := range r.versions {
		one, err := c.reshaperOf(v.Shape)
		if err != nil {
			return r, fmt.Errorf("the transform that messages were sent with cannot be read: %w", err)
		}
		r.all = append(r.all, one)
	}
	return r, nil
}

// apply reshapes m, a copy of the entry's message.
func (r reshapers) apply(e *journal.Entry, m *message.Message) error {
	i := 0
	for i < len(r.versions)-1 && e.Mark.Number > r.versions[i].Through {
		i++
	}
	return r.all[i].apply(m, e.Taken())
}

// addressToday gives the present subject to versions that had none, since the adapter no longer has a fixed one.
func (r reshapers) addressToday() {
	for i := range r.all {
		if r.all[i].subject == nil {
			r.all[i].subject = r.all[len(r.all)-1].subject
		}
	}
}

// asSent gives the items that the target was offered.
func (r reshapers) asSent(entries []*journal.Entry) []adapters.Item {
	items := make([]adapters.Item, len(entries))
	for i, e := range entries {
		items[i] = adapters.Item{Mark: e.Mark, Message: new(*e.Message)}
		_ = r.apply(e, items[i].Message) // it has worked before
	}
	return items
}
