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
		case <-c.ch.conn.life.Done():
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

// gathering says that the line-up has begun and not ended. It needs f.mu.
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
	last := &f.ready[len(f.ready)-1]
	f.returns, f.priority = last.returns(), last.priority
	f.news.raise()
	f.orders.raise()
}

// surprise is why a queue delivers a message that was returned more often than the one before.
type surprise int

const (
	noSurprise surprise = iota
	// overtaken: it has missed the line-up, or another client has returned it.
	overtaken
	// takenBack: a quorum queue may have lost touch with this connection's node for a moment. It then
	// takes back all that the consumer holds, ignores their acks, and tells nobody.
	takenBack
	// either: other consumers may return messages too often for Ferry to reconnect at each.
	either
)

var errTakenBack = errors.New("it may have taken its deliveries back, as after a break between RabbitMQ's nodes; Ferry reconnects to sort them out")

// follow notes an arrival after the line-up. It needs f.mu.
func (f *feed) follow(a *arrival) surprise {
	// A classic queue keeps each priority in an order of its own.
	rises := a.returns() > f.returns && (f.quorum || a.priority == f.priority)
	f.returns, f.priority = a.returns(), a.priority
	f.window.wary = f.window.wary && f.returns > 0
	f.partial = f.partial && f.returns > 0
	switch {
	case !rises:
		return noSurprise
	case f.partial:
		return overtaken
	case f.window.received == f.ownReturn:
		return noSurprise // it keeps its place
	case !f.quorum:
		return overtaken
	case f.shared:
		return either
	}
	return takenBack
}

func (f *feed) share(withOthers bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shared = withOthers
}

// accept passes a delivery to the feed. Each surprise can break order: what looks taken back
// may be one message that a client has looked at, or that RabbitMQ 3 has put at the tail.
func (c *consumer) accept(d *amqp.Delivery) {
	s := c.add(d)
	if s == noSurprise {
		return
	}
	c.warned.Do(func() {
		harm := map[surprise]string{takenBack: ", unless a break between its nodes was the cause", either: " or twice"}[s]
		c.ch.conn.link.Warn(fmt.Sprintf("RabbitMQ %s has delivered messages again after later ones were taken, so they may be forwarded out of order%s", c.queue, harm))
	})
	if s == takenBack {
		c.noteFault(errTakenBack)
		c.fail(errTakenBack)
	}
}
