package rabbitmq

import (
	"cmp"
	"fmt"
	"sync"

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

// declareProofQueue makes a queue whose place in a cluster does not matter, and to which nothing is published.
func (ch *channel) declareProofQueue(name string) (amqp.Queue, error) {
	return ch.QueueDeclare(name, true, false, false, false,
		amqp.Table{"x-queue-type": "classic", "x-max-length": int64(1), "x-overflow": "drop-head"})
}

// count looks at a queue without declaring it, which would fail on any argument
// that differs.
func (ch *channel) count(queue string) (amqp.Queue, error) {
	return ch.QueueDeclarePassive(queue, false, false, false, false, nil)
}
