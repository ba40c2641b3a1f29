package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// channel is an AMQP channel that remembers why it closed.
type channel struct {
	*amqp.Channel
	conn *connection
	// closedBy waits until the channel is closed.
	closedBy func() error

	// mu is held for each call, publish or transaction, since the library mixes
	// up concurrent ones. It guards the fields below.
	mu sync.Mutex
	// acked is the delivery tag through which everything is acknowledged.
	acked         uint64
	transactional bool
}

func (c *connection) channel() (*channel, error) {
	ch, err := c.Channel()
	if err != nil {
		return nil, c.explain(err)
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	return &channel{Channel: ch, conn: c, closedBy: sync.OnceValue(func() error {
		if reason := <-closed; reason != nil {
			return reason
		}
		return amqp.ErrClosed
	})}, nil
}

// briefly lends a channel for calls that the broker may refuse, which closes it.
func (c *connection) briefly(use func(*channel) error) error {
	ch, err := c.channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	return ch.explain(use(ch))
}

// explain gives the real cause behind an error from the library.
func (ch *channel) explain(err error) error {
	if err != nil && ch.IsClosed() {
		err = ch.closedBy()
	}
	return ch.conn.explain(err)
}

// broken says why the channel is closed, or gives nil.
func (ch *channel) broken() error {
	if ch.IsClosed() {
		return ch.explain(amqp.ErrClosed)
	}
	return nil
}

func (ch *channel) beginTransactions() error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.transactional = true
	return ch.explain(ch.Tx())
}

func (ch *channel) beginConfirms() error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.explain(ch.Confirm(false))
}

// store publishes one message to a queue, and waits for its confirm.
func (ch *channel) store(queue string, p amqp.Publishing) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, p)
	if err != nil || confirm.Wait() {
		return err
	}
	return cmp.Or(ch.broken(), fmt.Errorf("the node of queue %q has failed", queue))
}

// declare makes a durable queue, or checks that the one of that name has these arguments.
func (ch *channel) declare(queue string, args amqp.Table) error {
	_, err := ch.QueueDeclare(queue, true, false, false, false, args)
	return err
}

// declareProofQueue makes a queue whose place in a cluster does not matter, and to which nothing is published.
func (ch *channel) declareProofQueue(name string) (amqp.Queue, error) {
	return ch.QueueDeclare(name, true, false, false, false,
		amqp.Table{"x-queue-type": classicQueue, "x-max-length": int64(1), "x-overflow": "drop-head"})
}

// delete takes a missing queue for deleted, as RabbitMQ does.
func (ch *channel) delete(queue string) error {
	_, err := ch.QueueDelete(queue, false, false, false)
	return err
}

// count looks at a queue without declaring it, which would fail on any argument
// that differs.
func (ch *channel) count(queue string) (amqp.Queue, error) {
	return ch.QueueDeclarePassive(queue, false, false, false, false, nil)
}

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
