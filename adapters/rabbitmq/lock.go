package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// lockWait is how long an earlier connection gets to let go.
const lockWait = 1500 * time.Millisecond

// lock is the exclusive consumer of a queue that keeps only its newest message:
// the proof. It sits on the channel that does the work, so once the broker gives
// the lock to another, nothing more from that channel can take effect.
//
// One delivery stays unacknowledged. The length limit counts only ready
// messages, so the newest waits behind it, and displaces it when it returns.
type lock struct {
	ch    *channel
	queue string
	// found is the stamp of the proof that was there, or "".
	found string
	lost  atomic.Bool
}

func (c *connection) awaitLock(queue string, try func(queue string) (*lock, error)) (*channel, *lock, error) {
	for deadline := time.Now().Add(lockWait); ; c.pause() {
		l, err := try(queue)
		if err == nil {
			return l.ch, l, nil
		}
		if !errors.Is(err, adapters.ErrLocked) || time.Now().After(deadline) {
			return nil, nil, fmt.Errorf("bookkeeping queue %q: %w", queue, err)
		}
		// Only this queue is asked meanwhile, since RabbitMQ logs each look at one that does not exist.
		for held, waits := errors.AsType[heldError](err); waits && time.Now().Before(deadline); c.pause() {
			counts, _ := c.reach(held.queue, c.patience())
			waits = counts.Consumers > 0
		}
	}
}

// heldError names the queue on which another connection has the lock.
type heldError struct{ queue string }

func (heldError) Error() string { return adapters.ErrLocked.Error() }
func (heldError) Unwrap() error { return adapters.ErrLocked }

// consumeAlone opens a channel with the queue's only consumer, which takes one message at a time.
func (c *connection) consumeAlone(queue string) (*channel, <-chan amqp.Delivery, error) {
	ch, err := c.channel()
	if err != nil {
		return nil, nil, err
	}
	if err := ch.Qos(1, 0, false); err != nil {
		return nil, nil, ch.explain(err)
	}
	deliveries, err := ch.Consume(queue, "lock", false, true, false, false, nil)
	// Only another connection deletes a queue that was there a moment ago.
	if hasCode(err, accessRefused) && strings.Contains(err.Error(), "exclusive use") || hasCode(err, notFound) {
		return nil, nil, adapters.ErrLocked
	}
	return ch, deliveries, ch.explain(err)
}

func (c *connection) lockEmpty(queue string) (*lock, error) {
	ch, deliveries, err := c.consumeAlone(queue)
	if err != nil {
		return nil, err
	}
	l := &lock{ch: ch, queue: queue}
	c.workers.Go(func() { l.hold(deliveries) })
	return l, nil
}

// hold gives the held delivery back now and then, or the broker's consumer
// timeout would close the channel. The newest proof comes in its place.
func (l *lock) hold(deliveries <-chan amqp.Delivery) {
	var held uint64
	defer l.lost.Store(true)
	ticker := time.NewTicker(l.ch.conn.renewal)
	defer ticker.Stop()
	for {
		select {
		case d, open := <-deliveries:
			if !open {
				return
			}
			held = d.DeliveryTag
		case <-ticker.C:
			l.giveBack(held)
			held = 0
		}
	}
}

// giveBack requeues the held delivery. It can ignore errors: they close the channel, which its user then sees.
func (l *lock) giveBack(tag uint64) {
	l.ch.mu.Lock()
	defer l.ch.mu.Unlock()
	if tag <= l.ch.acked {
		return
	}
	defer l.ch.conn.bound()()
	if l.ch.Nack(tag, false, true) == nil && l.ch.transactional {
		_ = l.ch.TxCommit()
	}
}

// check says why the lock no longer holds. A nil lock always does.
func (l *lock) check() error {
	if l == nil || !l.lost.Load() {
		return nil
	}
	return cmp.Or(l.ch.broken(), fmt.Errorf("bookkeeping queue %q was deleted while Ferry used it, or its node has failed", l.queue))
}

// record publishes a new proof, behind what ch has published. It needs ch.mu.
func (l *lock) record(ch *channel, stamp string) error {
	return ch.Publish("", l.queue, false, false, proofMessage(stamp))
}

func proofMessage(stamp string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{markHeader: stamp}}
}
