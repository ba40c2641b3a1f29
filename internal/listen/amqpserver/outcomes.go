package amqpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// unsettled has a session's deliveries that have no outcome yet, by their ids.
type unsettled struct {
	mu   sync.Mutex
	byID map[uint32]pending
	// lastGivenBack is the newest that has gone back with its link, or nil.
	lastGivenBack *uint32
}

type pending struct {
	id       uint32
	consumer *consumer
	delivery queues.Delivery
}

func (u *unsettled) add(id uint32, c *consumer, d queues.Delivery) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if d.Message = (message.Message{}); u.byID == nil { // whose memory is not counted any more
		u.byID = map[uint32]pending{}
	}
	u.byID[id] = pending{id, c, d}
}

// take goes through the range or through the deliveries, whichever are fewer.
func (u *unsettled) take(first, last uint32) (taken []pending) {
	u.mu.Lock()
	defer u.mu.Unlock()
	takeOne := func(id uint32) {
		if p, has := u.byID[id]; has && id-first <= last-first {
			taken = append(taken, p)
			delete(u.byID, id)
		}
	}
	if int64(last-first) < int64(len(u.byID)) {
		for i := range last - first + 1 {
			takeOne(first + i)
		}
		return taken
	}
	for id := range u.byID {
		takeOne(id)
	}
	slices.SortFunc(taken, func(a, b pending) int { return cmp.Compare(a.id-first, b.id-first) })
	return taken
}

// mayBeGivenBack is true of an id that is no newer than one which has gone back with its link.
func (u *unsettled) mayBeGivenBack(id uint32) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.isOld(id)
}

func (u *unsettled) isOld(id uint32) bool {
	return u.lastGivenBack != nil && int32(id-*u.lastGivenBack) <= 0
}

func (u *unsettled) takeAll(c *consumer) (taken []queues.Delivery) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for id, p := range u.byID {
		if p.consumer == c {
			if taken = append(taken, p.delivery); !u.isOld(id) {
				u.lastGivenBack = &id
			}
			delete(u.byID, id)
		}
	}
	return taken
}

// settlement is deliveries with one verdict.
type settlement struct {
	verdict
	deliveries []queues.Delivery
}

type verdict struct {
	consumer    *consumer
	outcome     client.Outcome
	transaction *client.Transaction
}

// outcomeOf is false of a state that is no outcome.
func outcomeOf(state amqp.Composite) (client.Outcome, bool) {
	switch state := state.(type) {
	case *amqp.TransactionalState:
		return outcomeOf(state.Outcome)
	case *amqp.Accepted:
		return client.Accepted, true
	case *amqp.Released:
		return client.Unseen, true
	case *amqp.Rejected:
		return client.Rejected, true
	case *amqp.Modified:
		switch {
		case state.UndeliverableHere: // or the same consumer would get it again, for ever
			return client.Rejected, true
		case !state.Failed:
			return client.Unseen, true
		}
		return client.Released, true
	}
	return client.Released, false
}

func (s *session) dispose(d *amqp.Disposition) {
	outcome, isOutcome := outcomeOf(d.State)
	if !d.Receiver || !isOutcome && !d.Settled {
		return // Ferry has settled all that it received
	}
	t, void := s.transactionOf(d.State)
	if void != nil { // its transaction has been rolled back
		outcome = client.Released
	}
	last := valueOr(d.Last, d.First)
	taken := s.unsettled.take(d.First, last)
	if outcome == client.Accepted && int64(len(taken)) <= int64(last-d.First) && s.unsettled.mayBeGivenBack(d.First) {
		if t != nil {
			t.Spoil(errGivenBack)
		} else {
			void = errGivenBack
		}
	}
	for _, p := range taken {
		if v := (verdict{p.consumer, outcome, t}); v != s.settling.verdict {
			s.settle()
			s.settling.verdict = v
		}
		s.settling.deliveries = append(s.settling.deliveries, p.delivery)
	}
	// The client waits to hear that its outcome holds.
	if !d.Settled {
		s.settle()
		s.landing.Wait()
		if s.fail(cmp.Or(s.wire.Failed(), void)); !s.broken {
			s.write(s.channel, &amqp.Disposition{First: d.First, Last: d.Last, Settled: true, State: d.State})
		}
	}
}

// settle hands the outcomes that have gathered to the broker. If an acknowledgement fails, its
// message comes again, and only the connection's end can tell the client.
func (s *session) settle() {
	all := s.settling
	if s.settling = (settlement{}); len(all.deliveries) == 0 {
		return
	}
	failed := func(err error) {
		if err != nil {
			s.wire.Fail(fmt.Errorf("an acknowledgement was not stored, so its message may come again: %v", err)) //nolint:errorlint // it is not the client's fault
		}
	}
	wait, err := all.consumer.subscription.Settle(context.Background(), all.outcome, all.deliveries, all.transaction)
	if failed(err); wait != nil {
		s.landing.Go(func() { failed(wait()) })
	}
}
