package rabbitmq

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// health says how far a target's proof can be trusted. The proof shows what RabbitMQ
// routed, and only a queue that works stores all that is routed to it.
type health int32

const (
	sound health = iota
	// stalled: the target may lack messages that the proof has passed.
	stalled
	// broken: the proof can also be behind the target, so it says nothing.
	broken
)

// stalledHeader is on the canary of a stalled target.
const stalledHeader = "ferry-stalled"

// canary is a queue beside the proof, with one transient message. A restart of their node
// takes it, as does a policy that empties the proof's queue. Without it the proof is broken.
type canary struct {
	queue string
	// health is what this connection knows of itself.
	health atomic.Int32
	// fed is when the message was last published. Only Send uses it.
	fed time.Time
}

func canaryQueue(link adapters.Link, p place, slot string) string {
	if slot == proofQueue(link, asTarget, p) {
		return proofQueue(link, "canary", p)
	}
	return extend(slot, ".canary")
}

func (s *side) canaryOf(slot string) string { return canaryQueue(s.conn.link, s.place, slot) }

func canaryMessage(h health) amqp.Publishing {
	p := amqp.Publishing{DeliveryMode: amqp.Transient}
	if h != sound {
		p.Headers = amqp.Table{stalledHeader: true}
	}
	return p
}

func (c *connection) readCanary(queue string) (health, error) {
	var d amqp.Delivery
	var alive bool
	err := c.promptly(c.patience(), func(ch *channel) (err error) {
		d, alive, err = ch.Get(queue, false) // it returns when the channel closes
		return err
	})
	switch {
	case isAway(err), hasCode(err, notFound):
		return broken, nil
	case err != nil || !alive:
		return broken, err
	case d.Headers[stalledHeader] != nil:
		return stalled, nil
	}
	return sound, nil
}

// removeCanary deletes a slot's canary, unless its node is away.
func (s *side) removeCanary(old *slot) error {
	err := s.conn.promptly(s.conn.patience(), func(ch *channel) error { return ch.delete(s.canaryOf(old.name)) })
	if isAway(err) {
		return nil
	}
	return err
}

// hatchCanary makes a new canary that shows this health.
func (c *connection) hatchCanary(queue string, h health) error {
	if err := c.deleteQueue(queue); err != nil {
		return err
	}
	if err := c.briefly(func(ch *channel) error { return ch.declareSlot(queue) }); err != nil || h == broken {
		return err
	}
	kept, err := c.keeps(queue, canaryMessage(h))
	if err == nil && !kept {
		return adapters.Unfit("a policy with a max-length or message-ttl of 0 empties %q; change its pattern so that it leaves Ferry's queues out", queue)
	}
	return err
}

// keeps publishes to a queue of one message, and says whether that is then there.
func (c *connection) keeps(queue string, p amqp.Publishing) (kept bool, err error) {
	err = c.briefly(func(ch *channel) error {
		if err := ch.store(queue, p); err != nil {
			return err
		}
		counts, err := ch.count(queue)
		kept = counts.Messages > 0
		return err
	})
	return kept, err
}

// tryLargest gives a new canary the size of the largest item for a moment. A policy's max-length-bytes
// that takes it has taken that item's copy too, if it came, and the witness has fallen back to an older one.
func (c *connection) tryLargest(queue string, h health, items []adapters.Item) (health, error) {
	var sizes []int
	for _, item := range items {
		sizes = append(sizes, len(item.Message.Body))
	}
	slices.Sort(sizes)
	for _, size := range slices.Backward(slices.Compact(sizes)) {
		p := canaryMessage(h)
		p.Body = make([]byte, size)
		switch kept, err := c.keeps(queue, p); {
		case hasCode(err, objection): // RabbitMQ routes nothing so large
		case err != nil || !kept:
			return broken, err
		default:
			_, err = c.keeps(queue, canaryMessage(h))
			return h, err
		}
	}
	return h, nil
}

// feed renews the canary's message, and is called before each publish. Its first call ends an earlier connection's doubt, which
// by then is settled, and later ones outlast a policy's message-ttl. It needs ch.mu.
func (c *canary) feed(ch *channel, now time.Time) {
	if c == nil || now.Sub(c.fed) < ch.conn.renewal {
		return
	}
	c.fed = now
	_ = ch.Publish("", c.queue, false, false, canaryMessage(health(c.health.Load()))) // a failure closes the channel
}

// tell has a canary show this health to the next connection, even if Ferry is killed. It takes a
// connection of its own, since RabbitMQ stops reading from one whose messages pile up.
func (t *target) tell(queue string, h health) error {
	ctx, cancel := context.WithTimeout(t.life, t.conn.patience())
	defer cancel()
	conn, err := t.adapter.connect(ctx, t.conn.link, "canary")
	if err != nil {
		return err
	}
	defer conn.close()
	defer conn.watch(ctx)()
	return conn.briefly(func(ch *channel) error { return ch.store(queue, canaryMessage(h)) })
}

// showHealth is tell for this connection's own canary.
func (t *target) showHealth() error {
	return t.tell(t.canary.queue, health(t.canary.health.Load()))
}
