package roster

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/inner"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/saf"
)

// In a cluster each member has a roster of everything, and runs only what it holds. Only
// a bridge's holder changes its record, apart from the member that first stores it.

// holds is true of everything outside a cluster.
func (p *plan) holds(bridge string) bool { return p.held == nil || p.held[post.OfBridge(bridge)] }

// Record is the range that has a bridge's record.
func Record(name string) store.Range { return store.Only(recordPrefix + name) }

// addParts gives each held part of an imported destination an entry of its own.
func (p *plan) addParts() {
	for name := range p.held {
		part, is := name.Part()
		whole, index := post.Whole(part.Name)
		if e := p.entries[imported.Prefix+whole]; is && !part.Topic && index > 0 && e.imported != nil {
			d := *e.imported
			d.Name = part.Name
			p.entries[imported.Prefix+d.Name] = entry{definedIn: api.InFile, config: d.Bridge(), imported: &d}
		}
	}
}

// follow takes in what other members have stored, and runs what is held.
func (r *Roster) follow(held map[post.Name]bool) error {
	present := r.present.Load()
	records, err := r.readRecords()
	if err != nil {
		return err
	}
	next := r.plan(present.config, records, everything, held)
	r.saveOrWarn(next)
	return r.reconcile(present, r.withFirstSubscriptions(next))
}

// Placements reads the stored definitions again, and gives those of all that is defined.
func (r *Roster) Placements() (placements map[post.Name]post.Placement, err error) {
	err = r.operate(func(present *plan) error {
		placements = present.placements
		return nil
	})
	return placements, err
}

// Hold says what this member is to run. What is lost is broken off, with no use of the store.
func (r *Roster) Hold(held, lost map[post.Name]bool) error {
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
		if lost[post.OfBridge(name)] {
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
func (p *plan) place(of func(post.Name) post.Placement) {
	p.placements = map[post.Name]post.Placement{}
	note := func(name post.Name) { p.placements[name] = of(name) }
	note(post.Of(broker.Queue("")))
	note(post.Of(broker.Topic("")))
	for d := range p.broker.Destinations {
		note(post.Of(d))
	}
	for name, e := range p.entries {
		if e.definedIn != api.Nowhere && !strings.HasPrefix(name, imported.Prefix) {
			note(post.OfBridge(name))
		}
	}
}

// survey tells the engine and the agent which of the store's journals are this member's.
func (r *Roster) survey(mine func(bridge string) bool) error {
	return errors.Join(bridge.Inner(inner.Pass{}).Survey(r.Engine, mine), saf.Inner(inner.Pass{}).Survey(r.Agent, mine))
}
