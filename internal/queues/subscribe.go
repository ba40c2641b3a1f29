package queues

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	auditlog "github.com/ferry/ferry/internal/base/audit"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/wire/selector"
)

// ConsumerOptions say what a consumer receives.
type ConsumerOptions struct {
	// Selector leaves other messages in a queue, and keeps them out of a subscription.
	Selector string

	// Exclusive has it stand by until the queue's earlier exclusive consumers have closed.
	Exclusive bool

	// The rest are for topics.

	// Subscription is a name within the topic. Without one the consumer has a
	// subscription of its own.
	Subscription string
	// Durable keeps a named subscription until Unsubscribe. Any other ends with
	// its last consumer.
	Durable bool
	// Shared lets several consumers compete for a named subscription's messages.
	Shared bool
	// NoLocal keeps out what the session's own client sends.
	NoLocal bool
	// Replace discards a durable subscription's messages if its Selector or NoLocal
	// has changed, as JMS does. Otherwise the change holds only for new messages.
	Replace bool
}

// Consume begins to receive from a queue, or subscribes to a topic. A durable
// subscription is on disk when it returns.
func (s *Session) Consume(from Destination, options ConsumerOptions) (*Consumer, error) {
	if err := options.check(from); err != nil {
		return nil, err
	}
	options.Selector = strings.TrimSpace(options.Selector)
	filter, err := parseSelector(options.Selector)
	if err != nil {
		return nil, err
	}
	c, stored, err := s.attach(from, options, filter)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		if err := stored.wait(); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func (o ConsumerOptions) check(from Destination) error {
	switch {
	case !from.Topic && o != ConsumerOptions{Selector: o.Selector, Exclusive: o.Exclusive}:
		return failure.Of(ErrInvalid, "%s has no subscriptions; those are for topics", from.inWords())
	case from.Temporary() && o.Durable:
		return failure.Of(ErrInvalid, "%s is temporary, so a subscription to it cannot be durable", from.inWords())
	case o.Subscription != "" || o.Durable || o.Shared:
		return checkName("subscription", o.Subscription)
	}
	return nil
}

// parseSelector gives nil for none.
func parseSelector(text string) (*selector.Selector, error) {
	if text == "" {
		return nil, nil
	}
	s, err := selector.Parse(text)
	if err != nil {
		return nil, failure.Of(ErrInvalid, "selector: %v", err)
	}
	return s, nil
}

// attach gives the consumer, with the write that it must wait for, if any.
func (s *Session) attach(from Destination, options ConsumerOptions, filter *selector.Selector) (c *Consumer, stored *change, err error) {
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, errSessionClosed
	}
	// An orphan's messages can be drained, but it gets no new subscription.
	d, err := b.find(from)
	if err != nil || d.queues[options.Subscription] == nil {
		if d, err = b.open(from); err != nil {
			return nil, nil, err
		}
	}
	if slices.Contains(d.seals, "") || slices.Contains(d.seals, options.Subscription) {
		return nil, nil, failure.Of(ErrInUse, "an operator is deleting from %s; try again", d.inWords())
	}
	if d.owner != nil && d.owner.client != s.client {
		return nil, nil, failure.Of(ErrInUse, "%s is temporary, and only the client that made it can receive from it", d.inWords())
	}
	if d.settings().SendOnly && !s.relay {
		return nil, nil, failure.Of(ErrInvalid, "%s is an imported destination, which only takes sends; receive at its target", d.inWords())
	}
	q := d.queues[""]
	if d.Topic {
		if q, stored, err = s.subscribe(d, options, filter); err != nil {
			return nil, nil, err
		}
		options.Selector, filter = "", nil
	}
	c = &Consumer{session: s, queue: q, view: q.openView(options.Selector, filter), wake: make(chan struct{}, 1), closed: make(chan struct{})}
	c.close = sync.OnceFunc(c.detach)
	if options.Exclusive && !d.Topic {
		q.addExclusive(c)
	}
	q.consumers++
	s.consumers[c] = true
	return c, stored, nil
}

// subscribe needs broker.mu.
func (s *Session) subscribe(d *destination, options ConsumerOptions, filter *selector.Selector) (*queue, *change, error) {
	b := s.broker
	def := definition{Destination: d.Destination, Subscription: options.Subscription, Selector: options.Selector, NonDurable: !options.Durable}
	if def.Subscription == "" {
		def.Subscription = temporaryPrefix + rand.Text()
	}
	if options.NoLocal {
		def.NotFrom = s.client
	}
	c, q := &change{}, d.queues[def.Subscription]
	switch {
	case q == nil:
	case q.consumers > 0 && (!q.shared || !options.Shared):
		return nil, nil, failure.Of(ErrInUse, "%s has a consumer and is not shared; close that one first", q.inWords())
	case q.consumers > 0 && q.definition != def, q.definition.NonDurable != def.NonDurable:
		return nil, nil, failure.Of(ErrInUse, "%s is in use with another selector or durability; use the same, or another name", q.inWords())
	case q.definition != def && options.Replace:
		auditlog.Log(b.log, "action", "change of selector", "on", d.Path(), "subscription", def.Subscription,
			"outcome", "done", "messages", q.counts.Stored.Messages+q.reserved.Messages)
		q.drop()
		c.defines, q = append(c.defines, q), nil
	}
	if q == nil {
		if err := b.mayCreate(); err != nil && len(c.defines) == 0 {
			return nil, nil, err
		}
		q = b.newQueue(d, "", def, counts{})
	}
	q.definition, q.filter, q.shared = def, filter, options.Shared
	if def.NonDurable || q.onDisk == def {
		return q, nil, nil
	}
	c.defines = append(c.defines, q)
	return q, b.enqueue(c), nil
}

// Close ends the consumer, and with the last one a subscription that is not
// durable. What it has received stays with the session.
func (c *Consumer) Close() { c.close() }

func (c *Consumer) detach() {
	close(c.closed)
	c.acknowledgeLazily()
	q := c.queue
	q.closeView(c.view)
	q.broker.mu.Lock()
	defer q.broker.mu.Unlock()
	if c.session.life.Err() == nil { // or else the session gives back its messages first, so that none is overtaken
		q.removeExclusive(c)
	}
	delete(c.session.consumers, c)
	q.consumers--
	if q.idleSince = time.Now(); q.consumers == 0 && q.destination.Topic && q.definition.NonDurable {
		q.drop()
	}
}
