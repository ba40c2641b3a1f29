package roster

import (
	"errors"
	"slices"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
)

// ofLosses finds what a bridge would take from its source and leave nowhere, unless its
// last definition did the same. last is the zero value for a new bridge.
func (r *Roster) ofLosses(f *effect.Finding, present *plan, last, next engine.Config) {
	_, isLocal := config.Local(next.Source)
	if !isLocal && !r.sourceOf(next).Destructive { // a log keeps what a bridge has read
		return
	}
	otherTake := last.Source.String() != next.Source.String() || last.Selector != next.Selector || last.Unmatched != next.Unmatched
	drops := otherTake && next.Selector != "" && next.Unmatched == engine.Drop
	unheard := (otherTake || last.Target.String() != next.Target.String()) && r.sendsToNobody(present, next)
	if !drops && !unheard {
		return
	}
	matched, unmatched, known := r.waitingFor(next)
	f.Uncounted = f.Uncounted || !known
	switch {
	case drops && !known:
		f.Warn("The bridge discards the messages at %s that its selector does not match.", next.Source)
	case drops && unmatched > 0:
		f.Count += unmatched
		f.Warn("The bridge discards the messages at %s that its selector does not match (%d).", next.Source, unmatched)
	}
	if unheard {
		f.Count += matched
		f.Warn("%s has no subscription, so what the bridge forwards is lost until it has one.", next.Target)
	}
}

// sendsToNobody is false of a topic that a started bridge reads, since the sender waits for its subscription.
func (r *Roster) sendsToNobody(present *plan, b engine.Config) bool {
	to, isLocal := config.Local(b.Target)
	if !isLocal || !to.Topic {
		return false
	}
	if status, err := r.Broker.Status(to); len(status.Backlogs) > 0 || err != nil && !errors.Is(err, queues.ErrNotFound) {
		return false
	}
	return !slices.ContainsFunc(present.bridges(), func(other engine.Config) bool {
		from, isLocal := config.Local(other.Source)
		return isLocal && from == to && other.Name != b.Name && other.Started && !other.Draining
	})
}

// waitingFor counts the messages at a bridge's source, if that is in this instance.
func (r *Roster) waitingFor(b engine.Config) (matched, unmatched int64, known bool) {
	source, isLocal := config.Local(b.Source)
	if !isLocal {
		return 0, 0, false
	}
	from := queues.Selection{From: source}
	if source.Topic {
		from.Subscription = r.subscription(b)
	}
	all, err := r.Broker.Count(r.life, from, nil)
	if err != nil {
		return 0, 0, errors.Is(err, queues.ErrNotFound)
	}
	from.Selector = b.Selector
	selected, err := r.Broker.Count(r.life, from, all.Extent)
	if err != nil {
		return 0, 0, false
	}
	return selected.Messages, all.Messages - selected.Messages, true
}
