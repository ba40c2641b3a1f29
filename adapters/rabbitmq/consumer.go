package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// saturationWait bounds the wait for a backlog that goes to other consumers.
	saturationWait = time.Second
	// decoyPrefetch bounds the messages that a decoy draws off during one cancel.
	decoyPrefetch = 2000
)

var errQueueGone = errors.New("it was deleted, or its node went down")

// consumer starts and cancels a feed's AMQP consumer, keeping order.
//
// A quorum queue takes back what it delivers while a cancel is on its way. That
// counts as a redelivery, and RabbitMQ 3 puts those messages at the tail. So a
// consumer is cancelled only when nothing can be delivered to it.
type consumer struct {
	*feed
	// busy is held while consumers come and go, and is taken before ch.mu. It
	// guards the fields below, but for cancelled.
	busy   sync.Mutex
	serial int
	// cancelled tells the present consumer's end from the queue's.
	cancelled atomic.Bool
	// collected is closed once the present consumer's deliveries are all in.
	collected chan struct{}
	// classic is set once the queue is known to be no quorum queue.
	classic bool
	lineUp  lineUp
	// canary is nil below ExactlyOnce.
	canary *canary
	// showing orders what the canary is told. Once faulted is set, it stays stalled.
	showing sync.Mutex
	faulted atomic.Bool
	warned  sync.Once
}

func (c *consumer) run() {
	for {
		select {
		case <-c.orders:
			if err := c.adjust(); err != nil {
				c.noteFault(err)
				c.fail(err)
				return
			}
		case <-c.ch.conn.life.Done():
			c.fail(c.ch.explain(amqp.ErrClosed))
			return
		}
	}
}

func (c *consumer) adjust() error {
	c.busy.Lock()
	defer c.busy.Unlock()
	if !c.mustGather() && c.mustStop() {
		// An ack that is under way can end the need, and the cancel would then meet deliveries.
		if err := c.stopIf(c.mustStop); err != nil {
			return err
		}
	}
	if c.mustGather() {
		if err := c.gather(); err != nil {
			return err
		}
	}
	prefetch, err := c.mustStart()
	if prefetch == 0 {
		return err
	}
	return c.start(prefetch)
}

// look gives the queue's counts.
func (c *consumer) look() (amqp.Queue, error) {
	c.ch.mu.Lock()
	defer c.ch.mu.Unlock()
	defer c.ch.conn.bound()()
	counts, err := c.ch.count(c.queue.queue)
	return counts, c.ch.explain(err)
}

func (c *consumer) stop() error { return c.stopIf(func() bool { return true }) }

// stopIf holds ch.mu from the question to the cancel, so that no ack makes room for more.
func (c *consumer) stopIf(needed func() bool) (err error) {
	c.ch.mu.Lock()
	stops := needed()
	if stops && c.mayStay() {
		// In a cluster, what a cancel returns can come behind the next consumer's messages.
		_, err = c.awaitSaturation()
		stops = err == nil && c.saturated()
	}
	hadRoom := !c.saturated()
	if stops {
		err = c.cancel()
	}
	if c.ch.mu.Unlock(); !stops || err != nil {
		return err
	}
	<-c.collected
	c.stopped(hadRoom)
	return nil
}

// tag sorts by age, since a quorum queue returns consumers' messages in that order.
func (c *consumer) tag() string { return fmt.Sprintf("ferry-%012d", c.serial) }

func (c *consumer) start(prefetch int) error {
	c.ch.mu.Lock()
	defer c.ch.mu.Unlock()
	defer c.ch.conn.bound()()
	if err := c.ch.Qos(prefetch, 0, false); err != nil {
		return c.ch.explain(err)
	}
	c.serial++
	var args amqp.Table
	if c.classic && c.ch.conn.beforeV4() {
		// Or a promoted mirror would deliver everything again, unannounced.
		args = amqp.Table{"x-cancel-on-ha-failover": true}
	}
	deliveries, err := c.ch.Consume(c.queue.queue, c.tag(), false, false, false, false, args)
	if err != nil {
		return c.ch.explain(err)
	}
	c.applied()
	collected := make(chan struct{})
	c.collected = collected
	c.cancelled.Store(false)
	c.ch.conn.workers.Go(func() {
		defer close(collected)
		for d := range deliveries {
			c.accept(&d)
		}
		if err := c.ch.broken(); err != nil || !c.cancelled.Load() {
			err = cmp.Or(err, errQueueGone)
			c.noteFault(err)
			c.fail(err)
		}
	})
	return nil
}

// cancel ends the present consumer. It needs ch.mu.
func (c *consumer) cancel() error {
	defer c.ch.conn.bound()()
	defer c.applied()
	c.cancelled.Store(true)
	empty, err := c.awaitSaturation()
	if err != nil {
		return err
	}
	cancel := func() error { return c.ch.explain(c.ch.Cancel(c.tag(), false)) }
	if empty && !c.classic && c.ch.conn.beforeV4() {
		// On RabbitMQ 3, a decoy of higher priority draws off the messages that are published meanwhile.
		return c.withDecoy(decoyPrefetch, 1, cancel)
	}
	return cancel()
}

// awaitSaturation waits until the prefetch is used up. It gives up after a while, or if the queue
// is empty. It needs ch.mu.
func (c *consumer) awaitSaturation() (empty bool, err error) {
	defer c.ch.conn.bound()()
	for deadline := time.Now().Add(saturationWait); !c.saturated() && time.Now().Before(deadline); c.ch.conn.pause() {
		if counts, err := c.ch.count(c.queue.queue); err != nil || counts.Messages == 0 {
			return err == nil, c.ch.explain(err)
		}
	}
	return false, nil
}

// withDecoy runs do beside a second consumer, if the queue is a quorum queue.
// What that one is given returns to the head of the queue when its channel
// closes. It needs ch.mu.
func (c *consumer) withDecoy(prefetch int, priority int32, do func() error) error {
	conn := c.ch.conn
	decoy, err := conn.channel()
	if err != nil {
		return err
	}
	if err := decoy.Qos(prefetch, 0, false); err != nil {
		return decoy.explain(err)
	}
	// Only a quorum queue lets an exclusive consumer join another.
	drawn, err := decoy.Consume(c.queue.queue, "decoy", false, true, false, false, amqp.Table{"x-priority": priority})
	if c.classic = hasCode(err, accessRefused); c.classic {
		return do()
	} else if err != nil {
		return decoy.explain(err)
	}
	conn.workers.Go(func() {
		for range drawn { //nolint:revive // the library would keep them all
		}
	})
	// A channel answers a Consume first, and then waits for the queue.
	if _, err := decoy.count(c.queue.queue); err != nil {
		return decoy.explain(err)
	}
	if err := do(); err != nil {
		return err
	}
	before, err := c.ch.count(c.queue.queue)
	if err != nil {
		return c.ch.explain(err)
	}
	if err := decoy.Close(); err != nil {
		return decoy.explain(err)
	}
	return c.awaitFewerConsumers(before.Consumers)
}

func (c *consumer) awaitFewerConsumers(than int) error {
	for deadline := time.Now().Add(lockWait); ; c.ch.conn.pause() {
		counts, err := c.ch.count(c.queue.queue)
		if err != nil || counts.Consumers < than || time.Now().After(deadline) {
			return c.ch.explain(err)
		}
	}
}
