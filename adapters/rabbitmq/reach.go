package rabbitmq

import (
	"errors"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// maxPatience is how long a queue may be silent, on a broker that answers, before its node counts as away.
const maxPatience = 5 * time.Second

func (c *connection) patience() time.Duration { return min(c.link.Timeout/2, maxPatience) }

var errNoAnswer = errors.New("its node does not answer")

// isAway tells a queue whose node is down or cut off from one that does not exist.
func isAway(err error) bool {
	return errors.Is(err, errNoAnswer) || hasCode(err, notFound) && !strings.Contains(err.Error(), "NOT_FOUND - no queue ")
}

// promptly is briefly for calls that RabbitMQ holds for a minute if a node is away. It gives up with
// errNoAnswer. Only time in which the broker answers other calls counts, so a slow link is no cause.
func (c *connection) promptly(patience time.Duration, use func(*channel) error) error {
	const step = 100 * time.Millisecond
	done := make(chan error, 1)
	c.workers.Go(func() { done <- c.briefly(use) })
	for range max(patience/step, 1) {
		select {
		case err := <-done:
			return err
		case <-time.After(step):
		}
		if err := c.ping(); err != nil {
			return err
		}
	}
	return errNoAnswer
}

// ping returns once the broker has read all that was sent before.
func (c *connection) ping() error { return c.briefly(func(*channel) error { return nil }) }

// reach gives the counts of a queue that may be away.
func (c *connection) reach(queue string, patience time.Duration) (amqp.Queue, error) {
	var counts amqp.Queue
	err := c.promptly(patience, func(ch *channel) (err error) {
		counts, err = ch.count(queue)
		return err
	})
	if err != nil {
		return amqp.Queue{}, err
	}
	return counts, nil
}
