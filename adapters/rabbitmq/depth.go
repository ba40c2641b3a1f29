package rabbitmq

import (
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// No client can see a policy that makes a queue refuse messages when it is full. But a queue
// that nobody reads grows by each message that it accepts. So each stamp says how deep the
// queue must then be, and a queue that falls short after a break has not stored them all.

// gauge foretells the depth of a queue that nobody reads.
type gauge struct {
	// least is nil, or the least depth if this connection had sent nothing.
	least atomic.Pointer[int64]
	// guess is what least would be, trusted or not. Only note uses it.
	guess *int64
}

// note takes a queue's counts, the messages that were confirmed before asking, and those sent by the answer.
func (g *gauge) note(counts amqp.Queue, answered, sent int64) {
	depth := int64(counts.Messages)
	if depth == 0 && counts.Consumers == 0 && answered < sent {
		return // as a quorum queue says when it has no leader
	}
	least := depth - sent
	// Messages also leave by basic.get, by their age, or to make room.
	keeps := g.guess == nil || depth >= *g.guess+answered
	if keeps && g.guess != nil {
		least = max(least, *g.guess)
	}
	if g.guess = &least; keeps && counts.Consumers == 0 {
		g.least.Store(&least)
	} else {
		g.least.Store(nil)
	}
}

// after gives the least depth once so many messages are accepted, or 0.
func (g *gauge) after(sent int64) int64 {
	if least := g.least.Load(); least != nil {
		return max(0, *least+sent)
	}
	return 0
}

// watchDepth looks at the queue each second, unless it is idle and known to be read, until the connection ends.
func (t *target) watchDepth() {
	for seen := int64(0); t.conn.rest(time.Second); {
		answered := t.progress.answered.Load()
		if answered == seen && t.gauge.least.Load() == nil {
			continue
		}
		if counts, err := t.conn.inspect(t.place); err == nil {
			t.gauge.note(counts, answered, t.progress.sent.Load())
		}
		seen = answered
	}
}

// fallsShort says whether a queue lacks what can only be some of the routed messages that had no answer.
func fallsShort(counts amqp.Queue, least int64, routed int) bool {
	missing := least - int64(counts.Messages)
	return counts.Consumers == 0 && counts.Messages > 0 && 0 < missing && missing <= int64(routed)
}

// staysShort is fallsShort over a while, since the queue counts only what it has stored.
func (t *target) staysShort(least int64, routed int) (bool, error) {
	for rests := t.conn.patience() / (200 * time.Millisecond); ; rests-- {
		counts, err := t.conn.inspect(t.place)
		if short := err == nil && fallsShort(counts, least, routed); !short || rests == 0 {
			return short, err
		}
		t.conn.rest(100 * time.Millisecond)
	}
}
