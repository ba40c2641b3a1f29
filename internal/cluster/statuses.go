package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// Status sums a destination's parts. It waits only briefly for one that cannot be asked: long
// enough for a new destination's parts to be taken up.
func (b Broker) Status(name queues.Destination) (queues.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	r, missing := b.member.existing(name)
	var parts []queues.Status
	for _, at := range r.places {
		switch status, err := insist(ctx, b.member, at, statusCall{}); {
		case errors.Is(err, queues.ErrNotFound):
			missing = err
		case err != nil:
			return queues.Status{}, cmp.Or(b.member.Trouble(), harmless(err))
		default:
			parts = append(parts, status)
		}
	}
	if len(parts) == 0 {
		return queues.Status{}, missing
	}
	return b.member.sum(name, parts), nil
}

// Census only names a destination of which a part cannot be asked, since its counts
// would be too low. What is on its way to a queue counts as being there.
func (b Broker) Census() (all, unavailable []queues.Status) {
	m := b.member
	var parts []queues.Status
	for _, held := range askAll(m, statusesCall{}) {
		parts = append(parts, held...)
	}
	v, answered := m.view.Load(), map[assignment.Name]bool{}
	for _, s := range parts {
		answered[assignment.Of(s.Destination)] = true
	}
	m.mu.Lock()
	for whole, expected := range v.parts {
		if slices.ContainsFunc(expected, func(part queues.Destination) bool { return !answered[assignment.Of(part)] }) {
			unavailable = append(unavailable, queues.Status{Destination: whole, SendOnly: m.options.Destinations[whole].SendOnly})
			parts = slices.DeleteFunc(parts, func(s queues.Status) bool { return wholeOf(s.Destination) == whole })
		}
	}
	m.mu.Unlock()
	return m.merge(parts), unavailable
}

// HeldStatuses is Census for just the parts that this member holds.
func (m *Member) HeldStatuses() []queues.Status {
	return m.merge(m.heldStatuses())
}

func (m *Member) merge(parts []queues.Status) (all []queues.Status) {
	byWhole, onTheWay := map[queues.Destination][]queues.Status{}, map[queues.Destination][]queues.Backlog{}
	for _, s := range parts {
		if to, is := transitOf(s.Destination); is {
			onTheWay[to] = append(onTheWay[to], s.Backlogs...)
		} else if s.Destination.Temporary() {
			byWhole[s.Destination] = []queues.Status{s}
		} else {
			byWhole[wholeOf(s.Destination)] = append(byWhole[wholeOf(s.Destination)], s)
		}
	}
	for _, whole := range slices.SortedFunc(maps.Keys(byWhole), func(a, b queues.Destination) int { return cmp.Compare(a.String(), b.String()) }) {
		inUse := slices.DeleteFunc(byWhole[whole], func(s queues.Status) bool { return s.Orphaned && len(s.Backlogs) == 0 })
		if len(inUse) == 0 {
			continue
		}
		s := m.sum(whole, inUse)
		for i := 0; !whole.Topic && i < len(onTheWay[whole]); i++ {
			coming, backlog := onTheWay[whole][i], &s.Backlogs[0]
			backlog.Messages, backlog.Bytes = backlog.Messages+coming.Messages, backlog.Bytes+coming.Bytes
			backlog.Books.Received += coming.Messages
		}
		all = append(all, s)
	}
	return all
}

func (m *Member) sum(name queues.Destination, parts []queues.Status) queues.Status {
	s, backlogs := queues.Status{Destination: name}, map[string]queues.Backlog{}
	for _, p := range parts {
		s.Orphaned, s.SendOnly = s.Orphaned || p.Orphaned, s.SendOnly || p.SendOnly
		s.Paused = queues.Pause{Incoming: s.Paused.Incoming || p.Paused.Incoming, Outgoing: s.Paused.Outgoing || p.Paused.Outgoing}
		s.CarriedMessages, s.CarriedBytes = s.CarriedMessages+p.CarriedMessages, s.CarriedBytes+p.CarriedBytes
		s.WaitingSends, s.FlowLimit = s.WaitingSends+p.WaitingSends, max(s.FlowLimit, p.FlowLimit)
		for _, backlog := range p.Backlogs {
			backlogs[backlog.Subscription] = plus(backlog, backlogs[backlog.Subscription])
		}
	}
	for _, subscription := range slices.Sorted(maps.Keys(backlogs)) {
		backlog, most := backlogs[subscription], m.db.Quota()
		backlog.QuotaMessages, backlog.QuotaBytes = min(backlog.QuotaMessages, most.Messages), min(backlog.QuotaBytes, most.Bytes)
		s.Backlogs = append(s.Backlogs, backlog)
	}
	return s
}

func plus(a, b queues.Backlog) queues.Backlog {
	a.Messages, a.Bytes, a.InFlight = a.Messages+b.Messages, a.Bytes+b.Bytes, a.InFlight+b.InFlight
	a.QuotaMessages, a.QuotaBytes = a.QuotaMessages+b.QuotaMessages, a.QuotaBytes+b.QuotaBytes
	// Each consumer reads every part.
	a.Consumers, a.Congested = max(a.Consumers, b.Consumers), a.Congested || b.Congested
	if a.Oldest.IsZero() || !b.Oldest.IsZero() && b.Oldest.Before(a.Oldest) {
		a.Oldest = b.Oldest
	}
	x, y := a.Books, b.Books
	a.Books = queues.Books{
		Received: x.Received + y.Received, Acknowledged: x.Acknowledged + y.Acknowledged, Expired: x.Expired + y.Expired,
		Failed: x.Failed + y.Failed, Dropped: x.Dropped + y.Dropped, Moved: x.Moved + y.Moved,
	}
	return a
}

type statusesCall struct{}

func (statusesCall) serve(v *visit) ([]queues.Status, error) { return v.member.heldStatuses(), nil }

// heldStatuses has one for each part that is held, with no backlogs if it is not in use.
func (m *Member) heldStatuses() (all []queues.Status) {
	for _, name := range slices.Sorted(maps.Keys(m.held())) {
		p := m.partAt(name)
		if p == nil {
			continue
		}
		own, isPart := name.Part()
		member, _ := name.Member()
		found := !isPart
		for _, s := range p.Statuses() {
			if _, isTransit := transitOf(s.Destination); s.Destination.Temporary() {
				s.Destination.Name += temporaryMark + member
			} else if !isTransit && (!isPart || s.Destination != own) {
				continue
			}
			all, found = append(all, s), found || s.Destination == own
		}
		if !found {
			all = append(all, queues.Status{Destination: own, Orphaned: true})
		}
	}
	return all
}
