package rabbitmq

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// inspect makes sure that a place exists. For a queue it gives the counts.
func (c *connection) inspect(p place) (counts amqp.Queue, err error) {
	err = c.briefly(func(ch *channel) (err error) {
		if p.isExchange() {
			return ch.ExchangeDeclarePassive(p.exchange, "", false, false, false, false, nil)
		}
		counts, err = ch.count(p.queue)
		return err
	})
	return counts, p.explain(explainRights(err))
}

// explainRights words the refusal of a passive declare, which needed no right before RabbitMQ 4.2.6.
func explainRights(err error) error {
	if !hasCode(err, accessRefused) {
		return err
	}
	return adapters.Unfit("the user may not ask whether it exists; give the user the read right on a source and the write right on a target, "+
		"or on RabbitMQ 4.2.6 and 4.3.0 the configure right (%w)", err)
}

// explain names the place in an error.
func (p place) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case p.queue != "" && isAway(err):
		return fmt.Errorf("%s cannot be reached, since its node is down (%w)", p, err)
	case hasCode(err, notFound) && !p.create:
		return fmt.Errorf("%s does not exist; create it, or add create=true (%w)", p, err)
	}
	return fmt.Errorf("%s: %w", p, err)
}

// ensure creates a place that is missing, if it says create=true.
func (c *connection) ensure(p place) error {
	if _, err := c.inspect(p); !p.create || !hasCode(err, notFound) || p.queue != "" && isAway(err) {
		return err
	}
	err := c.briefly(func(ch *channel) error {
		if p.isExchange() {
			return ch.ExchangeDeclare(p.exchange, p.exchangeType, true, false, false, false, nil)
		}
		return ch.declare(p.queue, amqp.Table{"x-queue-type": p.queueType})
	})
	if err != nil {
		return fmt.Errorf("creating %s: %w", p, err)
	}
	return nil
}

func (c *connection) deleteQueue(name string) error {
	return c.briefly(func(ch *channel) error { return ch.delete(name) })
}
