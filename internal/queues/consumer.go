package queues

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/failure"
)

// Consumer receives from a queue or a subscription. One goroutine receives at a
// time; any may close it.
type Consumer struct {
	session      *Session
	queue        *queue
	view         *view
	wake, closed chan struct{}
	close        func()
	exclusive    bool
	// own has the messages whose turn has come in the units that it holds.
	// queue.mu guards it.
	own spans
	// lazy is what DupsOK has yet to acknowledge. session.mu guards it.
	lazy []*checkout
}

// Delivery is a received message. Its DeliveryCount is above 1 if it has been
// delivered before.
type Delivery struct {
	message.Message
	Destination Destination
	// Position is its place in its queue, as Browse gives it. It is the same at each delivery.
	Position uint64

	checkout *checkout
	// Ticket is set in a cluster.
	Ticket Ticket
}

// Ticket names a delivery that a session at another member has in hand.
type Ticket struct{ Session, Number uint64 }

// Limit bounds one ReceiveBatch, and so is its prefetch.
type Limit struct {
	// Messages is at least 1.
	Messages int
	// Bytes is crossed by the last message at most. Zero is 4 MiB.
	Bytes int
	// Largest, unless it is zero, ends the batch before a message of more bytes, which
	// stays as it is. If that is the first, the error is ErrTooLarge.
	Largest int
	// SetAside has such a message go to the error destination or become a dead letter
	// instead, so that it holds up no other.
	SetAside bool
	// Wait is how long to wait for a first message, once none is found.
	Wait time.Duration
	// Fits, unless it is zero, ends the batch before a message of more bytes, unless that
	// has this Body. If it is the first, the error is an *Oversize.
	Fits int
	Body string
}

const defaultBatchBytes = 4 << 20

// maxHeld bounds a session's deliveries that are not settled.
const maxHeld = 100_000

// Receive waits for the next message: the oldest of the highest priority, as far as
// its unit of order allows.
func (c *Consumer) Receive(ctx context.Context) (Delivery, error) {
	batch, err := c.ReceiveBatch(ctx, Limit{Messages: 1, Wait: math.MaxInt64})
	if err != nil {
		return Delivery{}, err
	}
	return batch[0], nil
}

// ReceiveBatch gives the messages that are ready, within the limit. If none comes
// in time it gives none and no error.
func (c *Consumer) ReceiveBatch(ctx context.Context, limit Limit) ([]Delivery, error) {
	return c.ReceiveWithin(ctx, limit, nil)
}

// ReceiveWithin is ReceiveBatch within the memory budget. The loan is empty before, and covers
// the batch afterwards. It holds nothing during the wait for a message.
func (c *Consumer) ReceiveWithin(ctx context.Context, limit Limit, loan *budget.Loan) ([]Delivery, error) {
	c.acknowledgeLazily()
	c.session.mu.Lock()
	room := maxHeld - len(c.session.checkouts)
	c.session.mu.Unlock()
	if room <= 0 {
		return nil, failure.Of(ErrTooLarge, "the session holds %d messages, which is the limit; acknowledge some", maxHeld)
	}
	limit.Messages, limit.Bytes = min(max(limit.Messages, 1), room), cmp.Or(max(limit.Bytes, 0), defaultBatchBytes)
	defer c.queue.endSearch(c)
	var timeout <-chan time.Time
	for {
		taken, err := SearchWithin(ctx, loan, limit, func(limit Limit) ([]claimed, error) { return c.gather(ctx, limit) })
		if len(taken) > 0 {
			c.queue.endSearch(c) // the next consumer need not wait for this one's write
			if deliveries, err := c.deliver(taken, loan); len(deliveries) > 0 {
				return deliveries, nil
			} else if loan.Return(); err != nil {
				return nil, err
			}
			continue
		}
		if err != nil || limit.Wait <= 0 {
			return nil, err
		}
		if timeout == nil {
			timeout = time.After(limit.Wait)
		}
		select {
		case <-c.wake:
		case <-c.closed:
		case <-ctx.Done():
		case <-timeout:
			return nil, nil
		}
	}
}

// Await returns once a receive is worth trying, or the context ends. It takes nothing,
// so that one goroutine can wait for several consumers.
func (c *Consumer) Await(ctx context.Context) {
	q := c.queue
	defer q.endSearch(c)
	q.mu.Lock()
	_, unseen := c.nextSpan()
	ready := q.gone || unseen && !q.destination.halted.Load() && !c.standsBy()
	if !ready && !c.standsBy() {
		c.view.waiting = append(c.view.waiting, c)
	}
	q.mu.Unlock()
	if !ready {
		select {
		case <-c.wake:
		case <-c.closed:
		case <-ctx.Done():
		}
	}
}

// gather searches until the limit is reached or nothing is left to look at. An
// error matters only if nothing was taken; the next search meets it again.
func (c *Consumer) gather(ctx context.Context, limit Limit) ([]claimed, error) {
	cl := &claim{consumer: c, left: limit}
	for more := true; more && !cl.full(); {
		select {
		case <-c.closed:
			return cl.taken, errConsumerClosed
		case <-ctx.Done():
			return cl.taken, ctx.Err()
		default:
		}
		var err error
		more, err = c.queue.search(cl)
		if err = cmp.Or(c.queue.dispose(cl.doomed), err); err != nil {
			c.queue.endSearch(c) // another consumer may have the memory that this one waits for
			return cl.taken, err
		}
		cl.doomed = nil
	}
	return cl.taken, nil
}

// counted is true where a delivery is on disk before the client has it. Only then
// can a message that comes back after a crash say that it has been delivered.
func (c *Consumer) counted() bool {
	mode := c.session.options.Mode
	return !c.session.relay && (mode == ClientAck || mode == Transacted)
}

func (c *Consumer) deliver(taken []claimed, loan *budget.Loan) ([]Delivery, error) {
	q, s := c.queue, c.session
	var damaged []claimed
	for _, m := range taken {
		if err := q.shareBody(m.row, loan); err != nil {
			letGo(nil, checkoutsOf(taken))
			return nil, err
		}
		if m.damaged {
			damaged = append(damaged, m)
		}
	}
	_ = q.dispose(damaged) // after a failure the next search meets them again
	taken = slices.DeleteFunc(taken, func(m claimed) bool { return m.damaged })

	deliveries, counts := make([]Delivery, len(taken)), &change{}
	for i, m := range taken {
		deliveries[i] = Delivery{Message: m.message, Destination: q.destination.Destination, Position: uint64(m.at), checkout: m.checkout}
		if c.counted() {
			m.checkout.deliveries++
			counts.puts = append(counts.puts, q.put(&m.checkout.entry, m.envelope))
		}
	}
	if s.options.Mode == AutoAck {
		if err := q.broker.commit(&change{removals: removals(taken, acknowledged)}); err != nil {
			return nil, err
		}
		return deliveries, nil
	}
	if c.counted() {
		_ = q.broker.commit(counts) // a full disk must not stop the consumers that would empty it
	}
	checkouts := checkoutsOf(taken)
	if !s.list(checkouts...) {
		return nil, errSessionClosed
	}
	if s.options.Mode == DupsOK {
		s.mu.Lock()
		c.lazy = checkouts
		s.mu.Unlock()
	}
	return deliveries, nil
}

func (c *Consumer) acknowledgeLazily() {
	c.session.mu.Lock()
	checkouts := c.lazy
	c.lazy = nil
	c.session.mu.Unlock()
	acks := &change{}
	for _, h := range checkouts {
		if h.unlist() {
			acks.removals = append(acks.removals, removal{h, acknowledged})
		}
	}
	if len(acks.removals) == 0 {
		return
	}
	b := c.queue.broker
	acks.bytes = 256 * int64(len(acks.removals)) // so that they, too, cannot run far ahead of the disk
	b.mu.Lock()
	b.enqueue(acks)
	behind := b.writer.bytes > groupBytes
	b.mu.Unlock()
	if behind {
		<-acks.done
	}
}

// Backlog is how many messages wait that are not in hand. With a selector it is
// zero if none of them matches, and otherwise counts them all.
func (c *Consumer) Backlog() int64 {
	q := c.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, unseen := c.nextSpan(); c.view.selector != nil && !unseen {
		return 0
	}
	return max(0, q.length.Load()-int64(len(q.held)))
}
