package stomp

import (
	"context"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// batch is what a source keeps of a delivery until its ack is confirmed.
type batch struct {
	// taken includes the repeats, and acks has the id to acknowledge each by.
	taken []sighting
	acks  []string
	// individual is set if an ack covers only its own message.
	individual bool
	// unsynced is set for a step. An ack in a transaction lets the next message come before the
	// commit, and the broker may hang up at that one.
	unsynced bool
	// nacks are the messages for the broker's dead-letter queue, and left those that newly stay where they are.
	nacks, left []*stomp.Frame
	// ids has the message-id of every frame that it has used.
	ids []string
	// expiring is set if any of them has an expiry.
	expiring bool
	// receipt confirms the ack. It is zero until that is sent; conn.mu guards it.
	receipt uint64
}

// unconfirmedCount forgets the deliveries that are confirmed, and counts the
// messages in the rest. It needs conn.mu.
func (s *source) unconfirmedCount() (n int) {
	s.unconfirmed = slices.DeleteFunc(s.unconfirmed, func(b *batch) bool { return b.receipt != 0 && b.receipt <= s.conn.answered })
	for _, b := range s.unconfirmed {
		n += len(b.ids)
	}
	return n
}

// give makes a delivery of what has arrived. It gives none while the first message needs
// an errand or another subscription.
func (s *source) give(limit adapters.Limit) adapters.Delivery {
	c := s.conn
	var frames []*stomp.Frame
	c.update(func() { frames = c.inbox.frames[:min(len(c.inbox.frames), limit.Messages)] })
	if len(frames) == 0 {
		return adapters.Delivery{}
	}
	b, messages, size := s.sort(frames, limit.Bytes)
	used := len(b.ids)
	if s.blocked = used == 0; s.blocked {
		return adapters.Delivery{}
	}
	if b.individual, b.unsynced = s.individual, s.stepping; b.unsynced {
		s.ledger.await(b.taken...)
	}
	s.noteProgress(frames[:used])
	s.reportAside(b.left, "stays where it is, since ActiveMQ's dead-letter queue would discard it")
	if s.started = true; len(messages) > 0 {
		// By count, so that one odd message does not change the prefetch.
		memory := min(s.prefetch, s.sized)
		s.meanSize, s.sized = (s.meanSize*memory+size)/(memory+len(messages)), memory+len(messages)
	}
	c.update(func() {
		c.inbox.remove(used)
		s.unconfirmedCount()
		s.unconfirmed = append(s.unconfirmed, b)
	})
	delivery := adapters.Delivery{Messages: messages, Ack: func(ctx context.Context, _ adapters.Mark) error {
		return s.explainLoss(s.acknowledge(ctx, b))
	}}
	if s.place.keeps() {
		delivery.State = s.ledger.state(s.prefetch, s.unconfirmed)
	}
	return delivery
}

// sort divides frames into new messages, repeats and those to set aside, up to one that has to wait.
func (s *source) sort(frames []*stomp.Frame, mostBytes int) (b *batch, messages []message.Message, size int) {
	n := len(frames)
	b, messages = &batch{taken: make([]sighting, 0, n), acks: make([]string, 0, n), ids: make([]string, 0, n)}, make([]message.Message, 0, n)
	for _, f := range frames {
		if size >= mostBytes && len(messages) > 0 || len(s.line.waiting) > 0 && len(s.overtakenBy(f)) > 0 || s.lacksConversion(f) {
			break
		}
		id, flaw := messageID(f), s.flawOf(f)
		switch {
		case flaw == "" || !s.place.keeps():
			if m, isNew := s.take(b, f); isNew {
				if flaw != "" {
					adapters.SetAside(&m, adapters.Unreadable, flaw+"; a subscription that is not durable keeps nothing more of it")
				}
				messages, size = append(messages, m), size+m.Size()
			}
		case isCopy(f): // it is set aside when the original comes
		case s.place.survivesNack(f):
			b.nacks = append(b.nacks, f)
		case !s.individual:
			s.leaving, s.wary = true, s.wary || !s.converting
			return b, messages, size
		case s.leave(f):
			b.left = append(b.left, f)
		}
		b.ids, b.expiring = append(b.ids, id), b.expiring || f.Get("expires") != "0"
		delete(s.converted, f)
		if len(s.line.waiting) > 0 {
			s.line.served, s.line.overdue = true, s.line.overdue && isCopy(f)
			s.leaveLine(id)
		}
	}
	return b, messages, size
}

// take reads a message into a batch, and says whether it is no repeat.
func (s *source) take(b *batch, f *stomp.Frame) (m message.Message, isNew bool) {
	m = fromFrame(f)
	seen, id := sight(f, &m), messageID(f)
	if isCopy(f) {
		s.ledger.copied[hashID(id)] = seen.hash
		s.reportStranded(id)
		return m, !s.ledger.examine(seen, true)
	}
	b.taken, b.acks = append(b.taken, seen), append(b.acks, f.Get("ack"))
	return m, !s.ledger.isOriginal(id, seen) && !s.ledger.examine(seen, m.DeliveryCount > 1)
}

// unblock starts the errand that the inbox's first message, or the line, waits for.
func (s *source) unblock(limit adapters.Limit) {
	if s.errand != nil || !s.blocked && !s.line.overdue {
		return
	}
	var frames []*stomp.Frame
	s.conn.update(func() { frames = s.conn.inbox.frames })
	stranded := s.line.waiting
	if len(frames) > 0 {
		stranded = s.overtakenBy(frames[0])
	} else if !s.line.overdue || s.resizing {
		return
	}
	if len(stranded) > 0 {
		s.fetch(stranded, max(1, limit.Bytes))
	} else if len(frames) > 0 && s.lacksConversion(frames[0]) {
		s.convert(frames, limit.Bytes)
	}
}

// acknowledge does not wait for a receipt that is stuck behind a crowded inbox.
// The ids stay in State until it has come.
func (s *source) acknowledge(ctx context.Context, b *batch) error {
	c := s.conn
	defer c.watch(ctx)()
	receipt, err := s.nack(ctx, b.nacks)
	if err == nil && len(b.acks) > 0 {
		receipt, err = s.sendAcks(b)
	} else if err == nil && receipt == 0 {
		if err = s.wake(ctx, b); err == nil {
			receipt, err = c.send(true, ping()...)
		}
	}
	if err != nil {
		return err
	}
	c.update(func() { b.receipt = receipt })
	return c.await(ctx, func() bool { return c.answered >= receipt || c.inbox.crowded() })
}

// sendAcks gives the receipt that makes the acks durable. An ack covers all before
// it, and one that is synced takes them to disk with it.
//
// Only the last persistent message's ack is synced. For a whole batch, a receipt
// would sync once for each message. A transaction would take quadratic time, and
// widen the prefetch on which a queue's order rests.
func (s *source) sendAcks(b *batch) (receipt uint64, err error) {
	ack := func(i int) *stomp.Frame { return stomp.New("ACK", "id", b.acks[i]) }
	last := len(b.acks) - 1
	synced := last
	for synced > 0 && b.taken[synced].transient == 1 {
		synced--
	}
	frames := []*stomp.Frame{ack(synced)}
	if s.place.durable && !b.unsynced {
		// ActiveMQ syncs a topic's ack only in a transaction.
		frames = []*stomp.Frame{stomp.New("BEGIN"), ack(synced), stomp.New("COMMIT")}
		for _, f := range frames {
			f.Add("transaction", "ack")
		}
	}
	if b.individual {
		var others []*stomp.Frame
		for i := range b.acks {
			if i != synced {
				others = append(others, ack(i))
			}
		}
		return s.conn.send(true, append(others, frames...)...)
	}
	if synced > 0 {
		frames = slices.Insert(frames, 0, ack(synced-1))
	}
	if receipt, err = s.conn.send(true, frames...); err != nil || synced == last {
		return receipt, err
	}
	return s.conn.send(true, ack(last))
}
