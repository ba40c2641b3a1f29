package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A quorum queue puts returned messages behind those that were returned before. So a
// connection that takes some of them and breaks leaves them out of order. Each return
// raises a message's delivery count, by which they can be sorted again.
//
// A connection therefore begins with a line-up: it takes one message and, if that is
// a redelivery, all the others before it gives any.

// lineUpSteps is how many consumers share the returned messages. With one, every call would
// wait behind them all on a slow link. With many, their acks would exceed maxPending's margin.
const lineUpSteps = 8

// lineUp is what a connection knows before its first delivery.
type lineUp struct {
	// shuffled says that the returned messages may be out of order.
	shuffled bool
	// alone says that the queue certainly had no consumer, so all is returned.
	alone bool
	// others is how many consumers are known to hold nothing of Ferry's.
	others int
	// away has the canaries on nodes that do not answer.
	away []string
	// deadline is when any further consumer has surely given its messages back.
	deadline time.Time
	// deliveryLimit is the queue's; see attempts.
	deliveryLimit int
}

// gather does the line-up, once the first message has come. It needs c.busy.
func (c *consumer) gather() error {
	first, _, _ := c.gathered()
	wary := !c.classic && isWornOut(first.returns(), c.lineUp.deliveryLimit)
	// late is set where messages can have been returned after the first was delivered.
	late := !c.classic && !c.lineUp.alone && first.returns() == 0
	if late {
		if err := c.awaitLostConsumers(); err != nil {
			return err
		}
	}
	complete := false
	for look := late; !wary; look = false {
		if err := c.stop(); err != nil {
			return err
		}
		last, held, room := c.gathered()
		// Two redeliveries are enough for the engine to know a run.
		if complete = last.returns() == 0 && !look || c.classic && held > 1; complete || room <= 0 {
			break
		}
		waiting, err := c.countReady()
		if err != nil {
			return err
		}
		if complete = waiting == 0; complete {
			break
		}
		if look || c.classic {
			room = 1
		}
		if err := c.step(min(room, waiting)); err != nil {
			return err
		}
	}
	c.release(!c.classic && (c.lineUp.shuffled || late), wary, !complete)
	return nil
}

// countReady waits for a leader. Without one, a queue counts not even the consumers that hold messages.
func (c *consumer) countReady() (int, error) {
	for deadline := time.Now().Add(c.ch.conn.link.Timeout); ; c.ch.conn.pause() {
		counts, err := c.look()
		if err != nil || c.classic || counts.Consumers > 0 || counts.Messages > 0 || time.Now().After(deadline) {
			return counts.Messages, err
		}
	}
}

// step starts a consumer for so many messages, and waits for them. Some may expire instead.
func (c *consumer) step(count int) error {
	c.reserve(count)
	if err := c.start(count); err != nil {
		return err
	}
	for !c.saturated() {
		select {
		case <-c.orders:
		case <-time.After(saturationWait):
			return nil
		case <-c.ch.conn.ended:
			return nil
		}
	}
	return nil
}

// mustGather says that the first message has come.
func (f *feed) mustGather() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.gathering()
}

// gathering needs f.mu.
func (f *feed) gathering() bool { return !f.linedUp && len(f.ready) > 0 }

// gathered gives the latest arrival, the count of all, and how many the next step may take.
// No connection has held more than the ceiling, so no more can have been returned.
func (f *feed) gathered() (last arrival, held, room int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &f.window
	if !f.flooded && !w.overflows() {
		room = min(w.ceiling+1-w.received, max(1, w.ceiling/lineUpSteps))
	}
	return f.ready[len(f.ready)-1], len(f.ready), room
}

func (f *feed) hesitate(waits bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hesitant = waits
	f.news.raise()
}

// release ends the line-up. partial says that returned messages may still follow.
func (f *feed) release(sort, wary, partial bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	oldestFirst := func(a, b arrival) int { return cmp.Compare(b.returns(), a.returns()) }
	if sort && !slices.IsSortedFunc(f.ready, oldestFirst) {
		slices.SortStableFunc(f.ready, oldestFirst)
		f.sorted = len(f.ready)
	}
	f.linedUp, f.replacing, f.window.wary, f.partial = true, false, wary, partial
	f.returns = f.ready[len(f.ready)-1].returns()
	f.news.raise()
	f.orders.raise()
}

// surprise is why a quorum queue delivers a message that was returned more often than the one before.
type surprise int

const (
	noSurprise surprise = iota
	// overtaken: it has missed the line-up, or another consumer has returned it.
	overtaken
	// takenBack: the queue lost touch with this connection's node for a moment. It then takes
	// back all that the consumer holds, ignores their acks, and tells nobody.
	takenBack
)

var errTakenBack = errors.New("it has taken its deliveries back, as after a break between RabbitMQ's nodes; Ferry reconnects to sort them out")

// follow notes an arrival after the line-up. It needs f.mu.
func (f *feed) follow(a *arrival) surprise {
	rises := a.returns() > f.returns
	f.returns = a.returns()
	f.window.wary = f.window.wary && f.returns > 0
	f.partial = f.partial && f.returns > 0
	switch {
	case !rises || !f.quorum:
		return noSurprise
	case f.partial:
		return overtaken
	case f.drawn, f.window.received == f.window.earlier+1:
		f.drawn = false // a decoy or a cancel has returned it, and it keeps its place
		return noSurprise
	case f.shared:
		return overtaken
	}
	return takenBack
}

func (f *feed) share(withOthers bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shared = withOthers
}

func (f *feed) noteDrawn() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.drawn = true
}

// accept passes a delivery to the feed.
func (c *consumer) accept(d *amqp.Delivery) {
	switch c.add(d) {
	case overtaken:
		c.warned.Do(func() {
			c.ch.conn.link.Warn(fmt.Sprintf("RabbitMQ %s has delivered messages again after later ones were taken, so they are forwarded out of order", c.queue))
		})
	case takenBack:
		c.noteFault(errTakenBack)
		c.fail(errTakenBack)
	case noSurprise:
	}
}
