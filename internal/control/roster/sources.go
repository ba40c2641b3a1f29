package roster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/selector"
)

// A bridge counts its source only while it is connected. The instance's own queues and
// topics can be asked at any time.

const (
	// countTime keeps a cluster's silent member from holding up a status. What has not
	// been asked by then stays as its bridge tells it.
	countTime = 3 * time.Second
	// countsAtOnce is how many destinations are asked at the same moment.
	countsAtOnce = 16
	// A larger queue is not read through for a selector's matches, which are then unknown.
	maxScanMessages, maxScanBytes = 10_000, 16 << 20
)

// reader is a bridge whose source is in this instance.
type reader struct {
	config engine.Config
	// status is nil for a bridge that only bears on the counts of others.
	status *api.Bridge
}

// Counted is CountSources for one bridge.
func (r *Roster) Counted(status api.Bridge) api.Bridge {
	one := []api.Bridge{status}
	r.CountSources(one)
	return one[0]
}

// CountSources adds to these statuses what only the instance's queues and topics can tell.
// In a cluster it asks other members.
func (r *Roster) CountSources(statuses []api.Bridge) {
	p, listed := r.present.Load(), map[string]*api.Bridge{}
	for i := range statuses {
		listed[statuses[i].Name] = &statuses[i]
		statuses[i].Warnings = r.withoutEnded(p, statuses[i].Warnings)
	}
	readers := map[queues.Destination][]reader{}
	for _, b := range p.bridges() {
		if source, isLocal := config.Local(b.Source); isLocal && p.entries[b.Name].imported == nil {
			readers[source] = append(readers[source], reader{b, listed[b.Name]})
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), countTime)
	defer cancel()
	var counting errgroup.Group
	counting.SetLimit(countsAtOnce)
	for source, all := range readers {
		if slices.ContainsFunc(all, func(one reader) bool { return one.status != nil }) && ctx.Err() == nil {
			counting.Go(func() error {
				r.countSource(ctx, source, all)
				return nil
			})
		}
	}
	_ = counting.Wait() // a failure leaves a count unknown
}

func (r *Roster) countSource(ctx context.Context, source queues.Destination, readers []reader) {
	// A message belongs to the first that counts it, and is shared by the others.
	slices.SortFunc(readers, func(a, b reader) int {
		return cmp.Or(cmp.Compare(a.config.SourceSelector(), b.config.SourceSelector()), cmp.Compare(a.config.Name, b.config.Name))
	})
	status, err := r.Broker.Status(source)
	waiting, claimed := map[string]int64{}, map[string]bool{}
	for _, backlog := range status.Backlogs {
		waiting[backlog.Subscription] = backlog.Messages - int64(backlog.InFlight)
	}
	var selective []reader
	for _, one := range readers {
		switch b := one.config; {
		case err != nil && !errors.Is(err, queues.ErrNotFound):
			if one.status != nil {
				one.status.SourceBacklogUnknown = true
			}
		case source.Topic && !b.Durable:
			// Its subscription has no name, and lasts only while it is connected.
			if one.status != nil && one.status.State == engine.Stopped {
				one.count(0, 0)
			}
		case !source.Topic && b.SourceSelector() != "" && waiting[""] > 0:
			// A paused queue gives a bridge no cause to count again.
			if selective = append(selective, one); one.status != nil && status.Paused.Outgoing {
				one.status.SourceBacklogUnknown = true
			}
		default:
			var subscription string
			if source.Topic {
				subscription = r.subscription(b)
			}
			if n := waiting[subscription]; claimed[subscription] {
				one.count(n, n)
			} else {
				one.count(n, 0)
			}
			claimed[subscription] = true
		}
	}
	// A bridge that is connected knows when none of the messages are for it.
	uncounted := func(one reader) bool { return one.status != nil && one.status.SourceBacklogUnknown }
	if slices.ContainsFunc(selective, uncounted) && status.Backlogs[0].Messages <= maxScanMessages && status.Backlogs[0].Bytes <= maxScanBytes {
		r.countMatches(ctx, source, selective, claimed[""])
	}
}

// countMatches reads a queue once for all its readers that have a selector.
func (r *Roster) countMatches(ctx context.Context, queue queues.Destination, readers []reader, claimed bool) {
	type tally struct {
		selector        *selector.Selector
		matches, shared int64
	}
	tallies := make([]tally, len(readers))
	for i, one := range readers {
		tallies[i].selector, _ = selector.Parse(one.config.SourceSelector()) // the config has checked it
	}
	for m, err := range r.Broker.Browse(ctx, queues.Selection{From: queue}, 0) {
		if err != nil {
			return
		}
		counted := claimed
		for i := range tallies {
			if t := &tallies[i]; !m.InFlight && t.selector.Matches(&m.Message) {
				if t.matches++; counted {
					t.shared++
				}
				counted = true
			}
		}
	}
	for i, one := range readers {
		one.count(tallies[i].matches, tallies[i].shared)
	}
}

func (one reader) count(messages, shared int64) {
	if s := one.status; s != nil {
		s.SourceBacklog, s.SourceBacklogShared, s.SourceBacklogUnknown = messages, shared, false
	}
}
