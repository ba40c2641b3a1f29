package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// consumer reads every part of a destination, in turn. It takes nothing ahead.
type consumer struct {
	session *session
	options queues.ConsumerOptions
	id      uint64
	// whole is set if it must end when it loses a part, where others join the part again
	// at its next holder.
	whole bool
	wake  chan struct{}
	life  context.Context
	end   context.CancelFunc

	// Only the goroutine that receives changes these, under mu.
	mu     sync.Mutex
	layout layout
	taps   []*tap
	turn   int
}

// tap is the consumer at one part.
type tap struct {
	place
	// part is its index among the destination's parts.
	part int
	// branch is nil until it has joined the part.
	branch atomic.Pointer[branch]
	// dry is set while the part is known to have nothing, and will say when it has.
	dry atomic.Bool
}

func (s *session) Consume(from queues.Destination, options queues.ConsumerOptions) (provider.Consumer, error) {
	r, err := s.member.open(from)
	if err != nil {
		return nil, err
	}
	c, err := s.consume(r, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s *session) consume(r layout, options queues.ConsumerOptions) (*consumer, error) {
	m := s.member
	// A subscription that is not durable ends when its part moves, and so does an exclusive consumer's turn.
	c := &consumer{session: s, options: options, id: m.numbers.Add(1), whole: s.relay || options.Exclusive || r.name.Topic && !options.Durable, wake: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancel(s.life)
	c.follow(r)
	// One part of a queue shows that the consumer is in order. A subscription must be at all.
	all := c.whole || r.name.Topic
	err := m.patiently(c.life, func(v *view) (err error) {
		c.followCut(v)
		for i := range c.taps {
			if _, err = c.join(c.taps[(c.turn+i)%len(c.taps)]); all && err != nil || !all && !isLost(err) {
				break
			}
		}
		return err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// followCut starts afresh if the destination has been cut anew.
func (c *consumer) followCut(v *view) {
	if now := c.session.member.find(v, c.layout.name); len(now.places) > 0 && !slices.Equal(now.places, c.layout.places) {
		c.follow(now)
	}
}

func (c *consumer) follow(r layout) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.layout, c.taps, c.turn = r, nil, int(c.session.member.consumers.Add(1)%uint64(len(r.places)))
	for part, at := range r.places {
		c.taps = append(c.taps, &tap{place: at, part: part})
	}
}

func (c *consumer) join(t *tap) (*branch, error) {
	if b := t.branch.Load(); b.live() {
		return b, nil
	} else if b != nil && c.whole {
		return nil, unavailable("%s has moved to another member", t.assignment)
	}
	b, err := c.session.branchAt(c.life, t.assignment)
	if err == nil {
		options := c.options
		options.Exclusive = options.Exclusive && t.part == 0 // the first part decides for all
		_, err = inBranch(c.life, b, consumeCall{c.id, t.name, options})
	}
	if err != nil {
		return nil, harmless(err)
	}
	if t.branch.Store(b); c.life.Err() != nil {
		c.leave(t) // Close has missed it
	}
	return b, nil
}

var errConsumerClosed = failure.Of(queues.ErrClosed, "the consumer is closed")

func (c *consumer) ReceiveWithin(ctx context.Context, limit queues.Limit, loan *budget.Loan) ([]queues.Delivery, error) {
	m := c.session.member
	timeout, waits := time.NewTimer(limit.Wait), limit.Wait > 0
	defer timeout.Stop()
	limit.Wait = 0
	// Even a receive that is not to wait sits out a handover.
	for patientUntil := time.Now().Add(2 * time.Second); ; {
		if c.life.Err() != nil {
			return nil, errConsumerClosed
		}
		if !c.whole {
			c.followCut(m.view.Load())
		}
		batch, away, err := c.round(ctx, limit, loan, waits)
		if len(batch) > 0 || err != nil {
			return batch, err
		}
		// "Nothing" would not be true of a part that cannot be asked.
		if away != nil {
			away = cmp.Or(m.Trouble(), away)
		}
		if !waits && (away == nil || m.Trouble() != nil || time.Now().After(patientUntil)) {
			return nil, away
		}
		var again <-chan time.Time
		if away != nil {
			again = time.After(m.beat() / 10)
		}
		select {
		case <-c.wake:
		case <-again:
		case <-c.life.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout.C:
			if away == nil {
				return nil, nil
			}
			waits = false
		}
	}
}

// round asks each part that may have something, until one has. If none has and the
// consumer is to wait, each is asked to say when it has.
func (c *consumer) round(ctx context.Context, limit queues.Limit, loan *budget.Loan, waits bool) (batch []queues.Delivery, away, err error) {
	var empty []*tap
	taps := c.taps
	if standsBy, err := c.standsBy(); err != nil {
		return nil, nil, err
	} else if standsBy {
		taps = taps[:1]
	}
	for range taps {
		c.turn = (c.turn + 1) % len(taps)
		t := taps[c.turn]
		if t.dry.Load() {
			continue
		}
		batch, err = queues.SearchWithin(ctx, loan, limit, func(limit queues.Limit) ([]queues.Delivery, error) { return c.receive(ctx, t, limit) })
		switch {
		case len(batch) > 0:
			return batch, nil, nil
		case isLost(err) && !c.whole:
			away = harmless(err)
		case err != nil:
			return nil, nil, err
		default:
			empty = append(empty, t)
		}
	}
	for i := 0; waits && i < len(empty); i++ {
		t := empty[i]
		t.dry.Store(true)
		go func() {
			_, _ = inBranch(context.Background(), t.branch.Load(), awaitCall{c.id}) // the next receive meets any failure
			t.dry.Store(false)
			await.Signal(c.wake)
		}()
	}
	return nil, away, nil
}

// standsBy asks the first of several parts whether an exclusive consumer must leave the others alone.
func (c *consumer) standsBy() (bool, error) {
	if !c.options.Exclusive || len(c.taps) == 1 {
		return false, nil
	}
	return inBranch(c.life, c.taps[0].branch.Load(), standbyCall{c.id})
}

// copiesOnTheWay is how often a message is in memory while a call carries it.
const copiesOnTheWay = 4

func (c *consumer) receive(ctx context.Context, t *tap, limit queues.Limit) ([]queues.Delivery, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b, err := c.join(t)
	if isGone(err) && len(c.taps) > 1 {
		err = errMoved // a part of an orphan ends when it is empty
	}
	if err != nil {
		return nil, err
	}
	answer, err := inBranch(context.Background(), b, receiveCall{c.id, limit})
	if answer.Oversize > 0 {
		return nil, &queues.Oversize{Size: copiesOnTheWay * answer.Oversize}
	}
	batch := make([]queues.Delivery, len(answer.Messages))
	for i, m := range answer.Messages {
		batch[i] = queues.Delivery{
			Message: m, Destination: c.layout.name, Position: JoinPosition(t.part, answer.Positions[i]),
			Ticket: queues.Ticket{Session: b.id, Number: answer.Tickets[i]},
		}
	}
	return batch, err
}

func (c *consumer) joined() []*tap {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.taps), func(t *tap) bool { return !t.branch.Load().live() })
}

func (c *consumer) Backlog() (sum int64) {
	for _, t := range c.joined() {
		n, _ := inBranch(c.life, t.branch.Load(), backlogCall{c.id}) // a receive reports a failure
		sum += n
	}
	return sum
}

func (c *consumer) Close() {
	c.end()
	await.Each(c.joined(), c.leave)
}

func (c *consumer) leave(t *tap) {
	_, _ = inBranch(context.Background(), t.branch.Load(), leaveCall{c.id}) // it ends with its branch anyway
}
