package roster

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
)

// ofChange finds what a new definition does to the messages of the bridge or orphan that
// has its name, and to those at its source. It holds for later messages too, so more may
// arrive before it is confirmed.
func (r *Roster) ofChange(present *plan, drafted record, next engine.Config) (f effect.Finding) {
	last := present.records[next.Name].Last
	f.MayGrow, f.State = true, routeOf(next)
	if last == nil {
		r.ofLosses(&f, present, engine.Config{}, next)
		return f
	}
	f.State += routeOf(*last)
	if last.Source.String() != next.Source.String() || last.Subscription != next.Subscription || last.Durable != next.Durable {
		records := maps.Clone(present.records)
		records[next.Name] = drafted
		r.ofNewSource(&f, present, r.plan(present.config, records, next.Name, present.held), present.lend(*last), next)
	}
	pending, _ := r.inJournal(next.Name)
	otherTarget, otherSelector := last.Target.String() != next.Target.String(), last.Selector != next.Selector
	if pending > 0 && (otherTarget || otherSelector) {
		f.Count += pending
	}
	if pending > 0 && otherTarget {
		f.Warn("The journal's backlog (%d) goes to %s in place of %s. Any messages that the old target has not answered will be in doubt.", pending, next.Target, last.Target)
	}
	if _, isDefined := present.entries[next.Name]; otherSelector && (pending > 0 || !isDefined) {
		f.Warn("The bridge had %s and will have %s, which also decides on the journal's backlog (%d).", selectorOf(*last), selectorOf(next), pending)
	}
	r.ofLosses(&f, present, *last, next)
	return f
}

func routeOf(b engine.Config) string {
	return fmt.Sprintf("%q %q %q %t %q %q", b.Source, b.Target, b.Subscription, b.Durable, b.Selector, b.Unmatched)
}

func selectorOf(b engine.Config) string {
	if b.Selector == "" {
		return "no selector"
	}
	return fmt.Sprintf("the selector %q", b.Selector)
}

func (r *Roster) ofNewSource(f *effect.Finding, present, planned *plan, last, next engine.Config) {
	_, isLocal := config.Local(last.Source)
	if left := r.strandedBy(planned, &last); left != nil {
		f.Count += left.messages
		f.Warn("It leaves behind %s. Move or delete them there.", left)
	} else if waiting, known := r.subscribed(r.life, present, last); !isLocal && last.Durable && (waiting > 0 || !known || r.sourceOf(last).Subscribed) {
		f.Count, f.Uncounted = f.Count+waiting, !known
		f.Warn("Unless the new source has the same subscription, %s at %s keeps its messages and goes on filling, until you delete it at its broker.", r.subscription(last), last.Source)
	}
	if readsFromStart(r.sourceOf(next)) {
		f.Uncounted = true
		f.Warn("Unless %s is the log that the bridge has been reading, it is read from its start, or from the time that start gives, and all that it holds from there on is forwarded.", next.Source)
	}
}

// ofClone finds what a copy would send again, once it is started.
func (r *Roster) ofClone(original string, clone engine.Config) (f effect.Finding) {
	f.State = routeOf(clone)
	source := r.sourceOf(clone)
	if readsFromStart(source) {
		f.Uncounted = true
		f.Warn("Once it is started, the copy reads %s from its start, so %s gets all of that again. Change its source or its target first.", clone.Source, clone.Target)
	} else if !source.Destructive {
		f.Warn("While both the copy and %s run, %s gets each message twice. Change the copy's source, target or selector first.", original, clone.Target)
	}
	return f
}

func (r *Roster) sourceOf(b engine.Config) adapters.SourceCaps {
	caps, _ := b.DescribeSource(r.byScheme) // an orphan's may lack its login
	return caps
}

func readsFromStart(source adapters.SourceCaps) bool {
	return !source.Destructive && (source.FromStart || !source.Subscribed && source.Topic == "")
}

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
