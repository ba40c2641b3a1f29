package roster

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
)

// In a cluster each member has a roster of everything, and runs only what it holds. Only
// a bridge's holder changes its record, apart from the member that first stores it.

// holds is true of everything outside a cluster.
func (p *plan) holds(bridge string) bool { return p.held == nil || p.held[assignment.OfBridge(bridge)] }

// addParts gives each held part of an imported destination an entry of its own.
func (p *plan) addParts() {
	for name := range p.held {
		part, is := name.Part()
		whole, index := assignment.Whole(part.Name)
		if e := p.entries[schema.Imported+whole]; is && !part.Topic && index > 0 && e.imported != nil {
			d := *e.imported
			d.Name = part.Name
			p.entries[schema.Imported+d.Name] = entry{definedIn: api.InFile, config: d.Bridge(), imported: &d}
		}
	}
}

// follow takes in what other members have stored, and runs what is held.
func (r *Roster) follow(held map[assignment.Name]bool) error {
	present := r.present.Load()
	records, err := r.readRecords()
	if err != nil {
		return err
	}
	next := r.plan(present.config, records, everything, held)
	r.saveOrWarn(next)
	return r.reconcile(present, r.withFirstSubscriptions(next))
}

// Placements reads the stored definitions again, and gives the placement of all that is defined.
func (r *Roster) Placements() (placements map[assignment.Name]assignment.Placement, err error) {
	err = r.operate(func(present *plan) error {
		placements = present.placements
		return nil
	})
	return placements, err
}

// Assign says what this member is to run. What is lost is broken off, with no use of the store.
func (r *Roster) Assign(held, lost map[assignment.Name]bool) error {
	r.operating.Lock()
	defer r.operating.Unlock()
	present := r.present.Load()
	if len(held) > len(present.held) {
		next := plan{held: held}
		return errors.Join(r.survey(next.holds), r.follow(held))
	}
	over, cancel := context.WithCancel(context.Background())
	cancel()
	var breaking sync.WaitGroup
	for name := range present.entries {
		if lost[assignment.OfBridge(name)] {
			breaking.Go(func() { r.Engine.Remove(over, name) })
		}
	}
	breaking.Wait()
	next := r.plan(present.config, maps.Clone(present.records), everything, held)
	next.broker.Subscriptions = present.broker.Subscriptions
	err := r.reconcile(present, next)
	if len(lost) == 0 {
		err = errors.Join(err, r.survey(next.holds))
	}
	return err
}

// place notes the placement of each bridge and whole destination, and the defaults.
func (p *plan) place(of func(assignment.Name) assignment.Placement) {
	p.placements = map[assignment.Name]assignment.Placement{}
	note := func(name assignment.Name) { p.placements[name] = of(name) }
	note(assignment.Of(queues.Queue("")))
	note(assignment.Of(queues.Topic("")))
	for d := range p.broker.Destinations {
		note(assignment.Of(d))
	}
	for name, e := range p.entries {
		if e.definedIn != api.Nowhere && !strings.HasPrefix(name, schema.Imported) {
			note(assignment.OfBridge(name))
		}
	}
}

// survey tells the engine and the agent which of the store's journals are this member's.
func (r *Roster) survey(mine func(bridge string) bool) error {
	return errors.Join(r.Engine.Survey(mine), r.Agent.Survey(mine))
}
