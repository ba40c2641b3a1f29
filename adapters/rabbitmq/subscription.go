package rabbitmq

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// anyKey matches every routing key on a topic exchange.
const anyKey = "#"

// binding joins a subscription's queue to its exchange.
type binding struct {
	Queue    string `json:"queue"`
	Exchange string `json:"exchange"`
	Key      string `json:"routing_key"`
	Durable  bool   `json:"durable"`
}

func bindingFor(link adapters.Link, p place) binding {
	b := binding{Queue: link.Subscription, Exchange: p.exchange, Key: anyKey, Durable: link.Durable}
	if p.hasRoutingKey {
		b.Key = p.routingKey
	}
	return b
}

// subscribe makes Ferry's own queue on an exchange, and removes its old binding.
func (c *connection) subscribe(p place, old binding) (binding, error) {
	b := bindingFor(c.link, p)
	if b.Durable && b.Queue != c.link.Name {
		// At every level, for ownsSubscription.
		marker := proofQueue(c.link, asSource, p)
		err := c.promptly(c.patience(), func(ch *channel) error {
			_, err := ch.declareProofQueue(marker)
			return err
		})
		if err != nil && !isAway(err) {
			return b, fmt.Errorf("bookkeeping queue %q: %w", marker, err)
		}
	}
	created, err := c.declareSubscription(b, p.queueType)
	if err != nil {
		return b, fmt.Errorf("subscription queue %q: %w", b.Queue, err)
	}
	// Bind first, so that a message which both keys match is not missed.
	if err := c.bind(b); err != nil {
		return b, err
	}
	switch {
	case !old.Durable || !b.Durable || old.Queue != b.Queue:
	case created:
		c.link.Warn(fmt.Sprintf("subscription queue %q was gone and is made anew; what it held, and what %s got meanwhile, is missed", b.Queue, p))
	case old != b:
		err := c.briefly(func(ch *channel) error { return ch.QueueUnbind(old.Queue, old.Key, old.Exchange, nil) })
		if err != nil {
			return b, fmt.Errorf("unbinding queue %q from exchange %q: %w", old.Queue, old.Exchange, err)
		}
	}
	return b, nil
}

// noteUnbound reports the gap of a subscription whose exchange was seen to be deleted.
func (s *source) noteUnbound(old binding) {
	if _, seen := s.adapter.unbound.LoadAndDelete(s.conn.link.Name); seen && old.Durable && old.Exchange == s.place.exchange {
		s.conn.link.Warn(fmt.Sprintf("%s was deleted, and its bindings with it; what it got between its return and now is missed", s.place))
	}
}

// noteLeft warns of an earlier subscription's queue, for as long as that is there.
func (s *source) noteLeft(old binding) {
	const text = "the subscription has changed; queue %q keeps its messages and goes on filling, so forward it and delete it"
	left, present := &s.state.Left, s.state.Binding.Queue
	if *left == present || *left != "" && s.conn.isGone(*left) {
		*left = ""
	}
	if old.Durable && old.Queue != present {
		if *left != "" {
			s.conn.link.Warn(fmt.Sprintf(text, *left)) // only the latest is watched
		}
		*left = old.Queue
	}
	if *left != "" {
		s.endLeft = s.conn.link.WarnWhile(fmt.Sprintf(text, *left))
	}
}

// isGone says whether the broker has surely no such queue.
func (c *connection) isGone(queue string) bool {
	_, err := c.reach(queue, c.patience()/4) // the caller has other calls to make in its time
	return hasCode(err, notFound) && !isAway(err)
}

func (c *connection) declareSubscription(b binding, queueType string) (created bool, err error) {
	for deadline := time.Now().Add(lockWait); ; c.pause() {
		err = c.briefly(func(ch *channel) error {
			_, err := ch.count(b.Queue)
			return err
		})
		switch {
		case err == nil && b.Durable:
			return false, nil
		case err == nil:
			return false, errors.New("it exists, as a durable subscription leaves it; delete it, or set durable: true")
		case hasCode(err, notFound):
			return true, c.briefly(func(ch *channel) error {
				args := amqp.Table{"x-queue-type": queueType}
				if queueType == quorumQueue {
					args[deliveryLimitArg] = int64(subscriptionDeliveryLimit)
				}
				_, err := ch.QueueDeclare(b.Queue, b.Durable, false, !b.Durable, false, args)
				return err
			})
		case !hasCode(err, inOthersUse):
			return false, err
		case time.Now().After(deadline):
			return false, adapters.ErrLocked
		}
	}
}

func (c *connection) bind(b binding) error {
	err := c.briefly(func(ch *channel) error { return ch.QueueBind(b.Queue, b.Key, b.Exchange, false, nil) })
	if err != nil {
		return fmt.Errorf("binding queue %q to exchange %q: %w", b.Queue, b.Exchange, err)
	}
	return nil
}

// keepBound binds again now and then, until that fails. Deleting an exchange takes
// its bindings, and tells no consumer.
func (c *connection) keepBound(b binding) (err error) {
	for err == nil {
		c.rest(c.renewal / 4)
		stop := c.bound()
		err = c.bind(b)
		stop()
	}
	return err
}

// ownsSubscription says whether the queue with the subscription's name is this
// link's. The user may choose that name, and on a target's broker it can be an
// application's queue. Only a source has a marker queue.
func (c *connection) ownsSubscription(p place) (bool, error) {
	if !p.isExchange() || c.link.Subscription == "" {
		return false, nil
	}
	if c.link.Subscription == c.link.Name {
		return true, nil
	}
	for _, marker := range c.lookAtAll(slotNames(proofQueue(c.link, asSource, p))) {
		if !hasCode(marker.err, notFound) || isAway(marker.err) {
			return marker.err == nil, marker.err
		}
	}
	return false, nil
}
