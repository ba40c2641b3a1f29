package rabbitmq

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// binding is a source's State. AMQP cannot list a queue's bindings, so Ferry
// remembers the one that it made, in order to remove it later.
type binding struct {
	Queue    string `json:"queue"`
	Exchange string `json:"exchange"`
	Key      string `json:"routing_key"`
	Durable  bool   `json:"durable"`
}

func bindingFor(link adapters.Link, p place) binding {
	b := binding{Queue: link.Subscription, Exchange: p.exchange, Key: "#", Durable: link.Durable}
	if p.hasRoutingKey {
		b.Key = p.routingKey
	}
	return b
}

// subscribe makes Ferry's own queue on an exchange, and gives the next State.
func (c *connection) subscribe(p place, state []byte) ([]byte, error) {
	var old binding
	if state != nil {
		if err := json.Unmarshal(state, &old); err != nil {
			return nil, fmt.Errorf("reading the stored state of %s: %w", p, err)
		}
	}
	b := bindingFor(c.link, p)
	created, err := c.declareSubscription(b, p.queueType)
	if err != nil {
		return nil, fmt.Errorf("subscription queue %q: %w", b.Queue, err)
	}
	// Bind first, so that a message which both keys match is not missed.
	if err := c.bind(b); err != nil {
		return nil, err
	}
	switch {
	case old.Queue != b.Queue || !old.Durable || !b.Durable:
	case created:
		c.link.Warn(fmt.Sprintf("subscription queue %q was gone and is made anew; what it held, and what %s got meanwhile, is missed", b.Queue, p))
	case old != b:
		err := c.briefly(func(ch *channel) error { return ch.QueueUnbind(old.Queue, old.Key, old.Exchange, nil) })
		if err != nil {
			return nil, fmt.Errorf("unbinding queue %q from exchange %q: %w", old.Queue, old.Exchange, err)
		}
	}
	return json.Marshal(b)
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
				_, err := ch.QueueDeclare(b.Queue, b.Durable, false, !b.Durable, false, amqp.Table{"x-queue-type": queueType})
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
