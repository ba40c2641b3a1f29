package queues

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// change is one all-or-nothing piece of work for the writer.
type change struct {
	arrivals []arrival
	// removals leave their queues. They, and returns, are let go of afterwards,
	// whether the commit worked or not.
	removals []removal
	returns  []*checkout
	// defines have their definitions brought up to date, and forgets lose their records.
	defines, forgets []*queue
	puts             []store.Put
	deletes          []store.Range
	guard            store.Lease
	deadLetters      store.Usage
	// timer is the earliest among puts, or zero.
	timer int64
	once  *once
	// relay is the session none of whose changes may land after one that failed.
	relay *Session
	// unheard is set if nobody waits for the outcome.
	unheard bool
	// joint, if set, commits it, and no other change shares that commit. If that fails,
	// its removals stay in hand.
	joint func(store.Change) error

	bytes int64
	done  chan struct{}
	err   error
}

// arrival is a message with the queues that it goes to.
type arrival struct {
	message *message.Message
	size    int64
	queues  []*queue
}

// removal is a message that leaves its queue, with the count that it adds to.
type removal struct {
	*checkout
	fate func(*Books) *int64
}

func (c *change) wait() error {
	<-c.done
	return c.err
}

// groupBytes bounds one commit, and what senders may run ahead of the disk.
const groupBytes = 4 << 20

// writer makes every write of the broker's, in the order asked for. What gathers
// during one sync shares the next.
type writer struct {
	worker
	lease store.Lease
	state state
	// broken is set once memory and the store may differ.
	broken, unheard error
	lingering

	// Broker.mu guards these.
	queue []*change
	// bytes are those of the queue, and committing those of the group that has left it.
	bytes, committing int64
	finished          bool
}

// state is written by every commit.
type state struct {
	// Commit is drawn at random, and shows whether a failed commit landed.
	Commit      uint32      `json:"commit"`
	DeadLetters store.Usage `json:"dead_letters"`
	// Postponing has the next start look for doomed messages, whose timers have gone.
	Postponing bool `json:"postponing,omitempty"`
}

func (b *Broker) readState() (state, error) {
	value, err := b.db.Get(schema.Broker)
	s, _ := store.ReadRecord[state](value) // damage costs only the count of dead letters
	return s, err
}

// enqueue needs b.mu.
func (b *Broker) enqueue(c *change) *change {
	c.done = make(chan struct{})
	if b.writer.finished {
		c.err = errBrokerClosed
		close(c.done)
		return c
	}
	for _, put := range c.puts {
		c.bytes += int64(len(put.Value))
	}
	for _, a := range c.arrivals {
		c.bytes += a.size + 64*int64(len(a.queues))
	}
	b.writer.queue, b.writer.bytes = append(b.writer.queue, c), b.writer.bytes+c.bytes
	if b.writer.sends += c.sends(); !b.writer.isAwaiting() {
		await.Signal(b.writer.wake)
	}
	return c
}

// commit has the writer make a change that needs no room, and waits for it.
func (b *Broker) commit(c *change) error {
	b.mu.Lock()
	b.enqueue(c)
	b.mu.Unlock()
	return c.wait()
}

func (b *Broker) write() {
	for stopping := false; ; {
		if group := b.nextGroup(stopping); len(group) > 0 {
			began, answered := time.Now(), 0
			b.trim(b.commitGroup(group))
			for _, c := range group {
				answered += min(len(c.arrivals), 1)
				c.arrivals, c.puts = nil, nil // whoever keeps the change need not keep its messages
				close(c.done)
			}
			if answered > 0 {
				b.linger(answered, time.Since(began))
			}
			continue
		}
		if stopping {
			return
		}
		select {
		case <-b.writer.wake:
		case <-b.writer.stopping:
			stopping = true
		}
	}
}

func (b *Broker) nextGroup(stopping bool) []*change {
	b.mu.Lock()
	defer b.mu.Unlock()
	w, n, bytes := &b.writer, 0, int64(0)
	for ; n < len(w.queue) && bytes < groupBytes; n++ {
		if n > 0 && len(w.queue[n].deletes) > 0 {
			break // a commit's deletes come before its puts, so an earlier put would win
		}
		if n > 0 && (w.queue[0].joint != nil || w.queue[n].joint != nil) {
			break
		}
		bytes, w.sends = bytes+w.queue[n].bytes, w.sends-w.queue[n].sends()
	}
	group := slices.Clone(w.queue[:n])
	w.queue, w.bytes, w.finished = slices.Delete(w.queue, 0, n), w.bytes-bytes, stopping && n == 0
	w.committing = bytes
	return group
}

// commitGroup sets each change's outcome, and gives the queues that it touched.
func (b *Broker) commitGroup(group []*change) map[*queue]*queuePlan {
	p := b.newPlan()
	err := b.writer.broken
	if err == nil {
		err = p.add(group)
	}
	landed := err == nil
	if landed && len(p.Puts)+len(p.Deletes) > 0 {
		landed, err = b.store(p, group[0].joint)
	}
	if errors.Is(err, store.ErrDamaged) {
		if len(group) > 1 {
			return b.commitApart(p, group)
		}
		err = group[0].blame(err)
	}
	if !landed {
		p = b.newPlan()
	}
	b.account(p, group)
	for _, c := range group {
		// A failure outranks "repeated", which may refer to this very commit.
		c.err = cmp.Or(err, c.err)
		if c.err != nil && c.relay != nil {
			c.relay.failed = c.err
		}
		if c.err != nil && c.unheard {
			b.writer.unheard = c.err
			b.log.Error("non-persistent messages may be lost", "messages", len(c.arrivals), "error", c.err)
		}
	}
	b.announce(p, group)
	return p.queues
}

func (b *Broker) store(p *plan, commit func(store.Change) error) (landed bool, err error) {
	if commit == nil {
		commit = b.db.Commit
	}
	p.state.Commit += 1 + rand.Uint32N(1<<31)
	p.state.Postponing = b.postponing.Load()
	p.Puts = append(p.Puts, store.Record(schema.Broker, p.state))
	if err = commit(p.Change); err == nil || errors.Is(err, store.ErrDamaged) {
		return err == nil, err
	}
	stored, unreadable := b.readState()
	switch {
	case errors.Is(unreadable, store.ErrFenced): // another broker goes on
		b.writer.broken = unreadable
	case errors.Is(err, store.ErrFenced):
		b.writer.broken = err
	case unreadable != nil:
		b.writer.broken = fmt.Errorf("the broker cannot go on, so restart Ferry: %w", err)
		b.log.Error(b.writer.broken.Error())
	}
	return b.writer.broken == nil && stored.Commit == p.state.Commit, err
}

// account brings the counts up to what the store now has.
func (b *Broker) account(p *plan, group []*change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	more := p.state.DeadLetters.Minus(b.writer.state.DeadLetters)
	b.writer.state, b.writer.committing = p.state, 0
	for _, c := range group {
		for _, a := range c.arrivals {
			for _, q := range a.queues {
				one := store.Usage{Messages: 1, Bytes: a.size}
				q.reserved, more = q.reserved.Minus(one), more.Minus(one)
			}
		}
	}
	now, queues := time.Now(), len(b.queues)
	for q, planned := range p.queues {
		more = more.Plus(planned.Stored).Minus(q.counts.Stored)
		q.counts, q.onDisk = planned.counts, planned.definition
		q.length.Store(q.counts.Stored.Messages)
		q.watchThresholds(now)
		if planned.forget {
			delete(b.queues, q.id)
		}
	}
	if len(b.queues) < queues {
		b.dropped = slices.DeleteFunc(b.dropped, func(q *queue) bool { return b.queues[q.id] == nil })
	}
	b.use(more)
	b.admitWaiting()
	b.janitor.remind(p.timer)
}

// announce lets consumers see what has arrived and what has come back.
func (b *Broker) announce(p *plan, group []*change) {
	var removed, returned []*checkout
	for _, c := range group {
		returned = append(returned, c.returns...)
		for _, r := range c.removals {
			if p.included[c] {
				removed = append(removed, r.checkout)
			} else if c.joint == nil {
				returned = append(returned, r.checkout)
			}
		}
	}
	letGo(removed, returned)
	for q, planned := range p.queues {
		q.arrived(planned.bandEnds, planned.rows)
	}
}
