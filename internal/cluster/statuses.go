package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/post"
)

// Status sums a destination's parts. It waits only briefly for one that cannot be asked: long
// enough for a new destination's parts to be taken up.
func (b Broker) Status(name broker.Destination) (broker.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	r, missing := b.member.existing(name)
	var parts []broker.Status
	for _, at := range r.places {
		switch answer, err := b.member.insist(ctx, at, Request{Op: "status"}); {
		case errors.Is(err, broker.ErrNotFound):
			missing = err
		case err != nil:
			return broker.Status{}, cmp.Or(b.member.Trouble(), harmless(err))
		default:
			parts = append(parts, answer.Statuses[0])
		}
	}
	if len(parts) == 0 {
		return broker.Status{}, missing
	}
	return b.member.sum(name, parts), nil
}

// Statuses implements hub.Broker.
func (b Broker) Statuses() []broker.Status {
	all, _ := b.member.Statuses()
	return all
}

// Statuses only names a destination of which a part cannot be asked, since its counts
// would be too low. What is on its way to a queue counts as being there.
func (m *Member) Statuses() (all, unavailable []broker.Status) {
	var parts []broker.Status
	for _, answer := range m.askAll("statuses") {
		parts = append(parts, answer.Statuses...)
	}
	v, answered := m.view.Load(), map[post.Name]bool{}
	for _, s := range parts {
		answered[post.Of(s.Destination)] = true
	}
	m.mu.Lock()
	for whole, expected := range v.parts {
		if slices.ContainsFunc(expected, func(part broker.Destination) bool { return !answered[post.Of(part)] }) {
			unavailable = append(unavailable, broker.Status{Destination: whole, SendOnly: m.options.Destinations[whole].SendOnly})
			parts = slices.DeleteFunc(parts, func(s broker.Status) bool { return wholeOf(s.Destination) == whole })
		}
	}
	m.mu.Unlock()
	return m.merge(parts), unavailable
}

// HeldStatuses is Statuses for just the parts that this member holds.
func (m *Member) HeldStatuses() []broker.Status {
	return m.merge(m.heldStatuses())
}

func (m *Member) merge(parts []broker.Status) (all []broker.Status) {
	byWhole, onTheWay := map[broker.Destination][]broker.Status{}, map[broker.Destination][]broker.Backlog{}
	for _, s := range parts {
		if to, is := outboxOf(s.Destination); is {
			onTheWay[to] = append(onTheWay[to], s.Backlogs...)
		} else if s.Destination.Temporary() {
			byWhole[s.Destination] = []broker.Status{s}
		} else {
			byWhole[wholeOf(s.Destination)] = append(byWhole[wholeOf(s.Destination)], s)
		}
	}
	for _, whole := range slices.SortedFunc(maps.Keys(byWhole), func(a, b broker.Destination) int { return cmp.Compare(a.String(), b.String()) }) {
		inUse := slices.DeleteFunc(byWhole[whole], func(s broker.Status) bool { return s.Orphaned && len(s.Backlogs) == 0 })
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

func (m *Member) sum(name broker.Destination, parts []broker.Status) broker.Status {
	s, backlogs := broker.Status{Destination: name}, map[string]broker.Backlog{}
	for _, p := range parts {
		s.Orphaned, s.SendOnly = s.Orphaned || p.Orphaned, s.SendOnly || p.SendOnly
		s.Paused = broker.Pause{Incoming: s.Paused.Incoming || p.Paused.Incoming, Outgoing: s.Paused.Outgoing || p.Paused.Outgoing}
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

func plus(a, b broker.Backlog) broker.Backlog {
	a.Messages, a.Bytes, a.InFlight = a.Messages+b.Messages, a.Bytes+b.Bytes, a.InFlight+b.InFlight
	a.QuotaMessages, a.QuotaBytes = a.QuotaMessages+b.QuotaMessages, a.QuotaBytes+b.QuotaBytes
	// Each consumer reads every part.
	a.Consumers, a.Congested = max(a.Consumers, b.Consumers), a.Congested || b.Congested
	if a.Oldest.IsZero() || !b.Oldest.IsZero() && b.Oldest.Before(a.Oldest) {
		a.Oldest = b.Oldest
	}
	x, y := a.Books, b.Books
	a.Books = broker.Books{
		Received: x.Received + y.Received, Acknowledged: x.Acknowledged + y.Acknowledged, Expired: x.Expired + y.Expired,
		Failed: x.Failed + y.Failed, Dropped: x.Dropped + y.Dropped, Moved: x.Moved + y.Moved,
	}
	return a
}
