package rabbitmq

import (
	"cmp"
	"crypto/sha256"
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

// proofQueue names the queue that holds a link's marker or witness.
func proofQueue(link adapters.Link, r role, p place) string {
	sum := sha256.Sum256([]byte(link.Name + "\n" + p.queue + "\n" + p.exchange))
	suffix := fmt.Sprintf(".%s.%x", r, sum[:6])
	name := link.Name[:min(len(link.Name), maxShort-len(suffix))]
	return strings.ToValidUTF8(name, "") + suffix
}

// declareProofQueue makes it classic, because a quorum queue ignores that a
// consumer is exclusive.
func (ch *channel) declareProofQueue(name string) (amqp.Queue, error) {
	return ch.QueueDeclare(name, true, false, false, false,
		amqp.Table{"x-queue-type": "classic", "x-max-length": int64(1), "x-overflow": "drop-head"})
}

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

// workChannel opens the channel for sending or taking, with the lock if wanted.
func (c *connection) workChannel(queue string, locked bool) (*channel, *lock, error) {
	if !locked {
		ch, err := c.channel()
		return ch, nil, err
	}
	return c.awaitLock(queue, c.tryLock)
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
	}
}

func (c *connection) tryLock(queue string) (*lock, error) {
	ch, err := c.channel()
	if err != nil {
		return nil, err
	}
	counts, err := ch.declareProofQueue(queue)
	if err != nil {
		return nil, ch.explain(err)
	}
	if counts.Consumers > 0 {
		_ = ch.Close()
		return nil, adapters.ErrLocked
	}
	if err := ch.Qos(1, 0, false); err != nil {
		return nil, ch.explain(err)
	}
	deliveries, err := ch.Consume(queue, "lock", false, true, false, false, nil)
	if hasCode(err, accessRefused) && strings.Contains(err.Error(), "exclusive use") {
		return nil, adapters.ErrLocked
	} else if err != nil {
		return nil, ch.explain(err)
	}
	l := &lock{ch: ch, queue: queue}
	var proof amqp.Delivery
	if counts.Messages > 0 {
		// The wait is bounded because the proof may have expired just now.
		stop := c.bound()
		proof = <-deliveries
		if stop(); proof.DeliveryTag == 0 {
			return nil, cmp.Or(ch.broken(), errors.New("it was deleted"))
		}
		l.found, _ = proof.Headers[markHeader].(string)
	}
	held := proof.DeliveryTag
	c.workers.Go(func() { l.hold(deliveries, held) })
	return l, nil
}

// hold gives the held delivery back now and then, or the broker's consumer
// timeout would close the channel. The newest proof comes in its place.
func (l *lock) hold(deliveries <-chan amqp.Delivery, held uint64) {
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

// giveBack can ignore errors: they close the channel, which its user then sees.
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
	return cmp.Or(l.ch.broken(), fmt.Errorf("bookkeeping queue %q was deleted while Ferry used it", l.queue))
}

// record publishes a new proof, behind what ch has published. It needs ch.mu.
func (l *lock) record(ch *channel, stamp string) error {
	return ch.Publish("", l.queue, false, false, amqp.Publishing{
		DeliveryMode: amqp.Persistent, Headers: amqp.Table{markHeader: stamp},
	})
}
