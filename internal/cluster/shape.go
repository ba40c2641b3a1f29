package cluster

import (
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// maxAssignments bounds a survey, which every member reads with every renewal.
const maxAssignments = 20_000

// shape adds the assignments that the terms call for, and cuts destinations anew.
func (w *worker) shape(v *view) (changed bool, err error) {
	var missing []string
	need := func(name assignment.Name) {
		if _, exists := v.assignments[name]; !exists {
			missing = append(missing, string(name))
		}
	}
	need(assignment.Coordinator)
	need(assignment.OfMember(w.Name))
	for name, placement := range w.terms.Placements {
		whole, isDestination := name.Part()
		switch parts := v.parts[whole]; {
		case !isDestination:
			need(name)
		case whole.Name == "":
		case len(parts) == 0:
			if err := w.cut(whole, placement.Parts()); err != nil {
				return false, err
			}
			changed = true
		case len(parts) != placement.Parts() && w.Holds(assignment.Of(parts[0])) && v.agreeOnParts(name, placement.Parts()):
			if done, err := w.reshape(whole, parts, placement.Parts()); done || err != nil {
				return done, err
			}
		}
	}
	if len(missing) == 0 {
		return changed, nil
	}
	return true, w.database.AddAssignments(missing...)
}

// cut leaves a destination as it is if another member has just cut it otherwise.
func (m *Member) cut(whole queues.Destination, count int) error {
	return m.database.AddAssignmentsUnless(assignmentsOf(assignment.Cut(whole, count)), assignmentsOf(append(assignment.Cut(whole, 2), whole)))
}

func assignmentsOf(parts []queues.Destination) (names []string) {
	for _, part := range parts {
		names = append(names, string(assignment.Of(part)))
	}
	return names
}

func (v *view) agreeOnParts(whole assignment.Name, count int) bool {
	return v.find(func(p *peer) bool { return p.willing() && p.terms.Placements[whole].Parts() != count }) == nil
}

// reshape waits for a moment when the destination holds nothing, since a unit of order
// goes to another part afterwards.
func (w *worker) reshape(whole queues.Destination, parts []queues.Destination, count int) (done bool, err error) {
	if status, err := w.Broker().Status(whole); err != nil || status.Paused != (queues.Pause{}) {
		return false, nil //nolint:nilerr // another round will do
	}
	var empty []store.Range
	for _, part := range parts {
		empty = append(empty, contentsOf(part)...)
	}
	if done, err = w.database.Reshape(assignmentsOf(parts), assignmentsOf(assignment.Cut(whole, count)), empty, nil); done {
		w.Log.Info("cut anew", "destination", whole.String(), "parts", count)
	}
	return done, err
}

// contentsOf gives the keys of a part's messages and, for a topic, its subscriptions.
func contentsOf(part queues.Destination) []store.Range {
	keys := partKeys{assignment: assignment.Of(part)}
	messages := keys.storedRange(store.Prefix(schema.Message))
	if part.Topic {
		return []store.Range{messages, keys.storedRange(store.Prefix(schema.Queue))}
	}
	return []store.Range{messages, store.Prefix(schema.Row + schema.Imported + part.Name + "/")}
}

// create adds the assignments of a destination that no config names.
func (m *Member) create(whole queues.Destination) error {
	v := m.view.Load()
	if len(v.assignments) >= maxAssignments {
		return failure.Of(queues.ErrFull, "the cluster has %d bridges and parts of destinations, which is the limit", maxAssignments)
	}
	v, err := m.refresh()
	if err == nil && len(v.parts[whole]) == 0 {
		if err = m.cut(whole, v.ruleOf(assignment.Of(whole)).Parts()); err != nil {
			return unavailable("cannot create %s: %v", whole, err)
		}
		_, err = m.refresh()
		go m.tellAll()
	}
	return err
}
