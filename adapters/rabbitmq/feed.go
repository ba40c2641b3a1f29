package rabbitmq

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
	"github.com/ferry/ferry/adapters/message"
)

var errFlooded = errors.New("its messages grew much larger than those before; Ferry reconnects to fetch fewer at a time")

// feed gathers a queue's deliveries. The consumer's goroutine starts and stops
// them, so that a Receive with a short deadline interrupts no call.
type feed struct {
	ch    *channel
	queue place
	// quorum is set if it is known to be one, and oldCounts where only deliveryCountHeader counts.
	quorum, oldCounts bool
	// news wakes next and drain; orders wakes the goroutine.
	news, orders signal

	mu     sync.Mutex // guards the fields below; taken after ch.mu
	window window
	ready  []arrival
	// wanted is set from a Receive until a Drain.
	wanted bool
	// replacing is set while a misfit consumer has no successor.
	replacing bool
	// flooded deliveries were dropped. They return when the connection closes,
	// which alone keeps their order.
	flooded bool
	// kept counts the deliveries before those.
	kept int
	// pending has window.acked after each commit that the queue may not have applied.
	pending []int
	err     error

	// linedUp is set once deliveries may be given, and hesitant while the line-up waits for a lost node.
	linedUp, hesitant bool
	// sorted counts the first of ready that are not in the order of their tags.
	sorted int
	// partial is set if returned messages may have missed the line-up.
	partial bool
	// returns and priority are the last arrival's.
	returns  int
	priority uint8
	// shared is set while the queue has other consumers.
	shared bool
	// ownReturn is the arrival, counted from 1, that Ferry's last cancel or decoy can have returned.
	ownReturn int
	// spoilt deliveries are dropped, from the first that was taken back.
	spoilt bool
}

type arrival struct {
	message message.Message
	size    int
	tag     uint64
	// priority is the one that the queue sees.
	priority uint8
}

// returns is how often the message was given back to its queue.
func (a *arrival) returns() int { return a.message.DeliveryCount - 1 }

type batch struct {
	messages []message.Message
	lastTag  uint64
	// tags is set where lastTag would cover other messages than these.
	tags []uint64
	// shuffled says that a break would leave the returned messages out of order.
	shuffled bool
	// ceiling is to be stored with the messages; see window.
	ceiling int
}

type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newFeed(ch *channel, queue place, queueType string, ceiling int) *feed {
	return &feed{
		ch: ch, queue: queue, quorum: queueType == quorumQueue, oldCounts: ch.conn.before(4, 3),
		window: window{ceiling: ceiling}, news: make(signal, 1), orders: make(signal, 1),
	}
}

func (f *feed) next(ctx context.Context, limit adapters.Limit) (batch, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.wanted || f.window.limit != limit {
		f.wanted, f.window.limit = true, limit
		f.orders.raise()
	}
	for f.err == nil && (len(f.ready) == 0 || !f.linedUp) {
		if !f.await(ctx) {
			return batch{}, nil
		}
	}
	if f.window.ceiling <= firstCeiling && limit.Ahead > 0 {
		limit.Messages = 1 // or this delivery would leave no room for one ahead
	}
	return f.take(limit)
}

func (f *feed) drain(ctx context.Context) (batch, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted = false
	f.orders.raise()
	for f.err == nil && (f.window.prefetch > 0 || f.gathering()) {
		if f.hesitant {
			return batch{}, nil
		}
		if !f.await(ctx) {
			return batch{}, f.queue.explain(kit.NoAnswer(ctx))
		}
	}
	f.replacing = false
	return f.take(adapters.Limit{Messages: math.MaxInt, Bytes: math.MaxInt})
}

// await lets go of f.mu until there is news, or gives false when ctx ends.
func (f *feed) await(ctx context.Context) bool {
	f.mu.Unlock()
	defer f.mu.Lock()
	select {
	case <-f.news:
		return true
	case <-ctx.Done():
		return false
	}
}

// take gives the oldest arrivals, within the limit. It needs f.mu.
func (f *feed) take(limit adapters.Limit) (batch, error) {
	if f.err != nil || len(f.ready) == 0 {
		return batch{}, f.err
	}
	count, bytes := 1, f.ready[0].size
	for ; count < min(len(f.ready), limit.Messages) && bytes < limit.Bytes; count++ {
		bytes += f.ready[count].size
	}
	b := batch{messages: make([]message.Message, count), lastTag: f.ready[count-1].tag, ceiling: f.window.propose(f.flooded)}
	for i := range count {
		b.messages[i] = f.ready[i].message
		if f.sorted > 0 {
			b.tags = append(b.tags, f.ready[i].tag)
		}
	}
	b.shuffled = f.sorted > 0 || f.partial && f.quorum
	f.sorted = max(0, f.sorted-count)
	rest := copy(f.ready, f.ready[count:])
	clear(f.ready[rest:])
	f.ready = f.ready[:rest]
	f.window.readyBytes -= bytes
	return b, nil
}

func (f *feed) add(d *amqp.Delivery) surprise {
	if f.oldCounts {
		delete(d.Headers, acquiredCountHeader) // it is another queue's
	}
	a := arrival{message: fromDelivery(d, time.Now()), tag: d.DeliveryTag, priority: d.Priority}
	a.size = a.message.Size()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.observe(a.size)
	var s surprise
	if f.linedUp {
		s = f.follow(&a)
	}
	if f.spoilt = f.spoilt || s == takenBack; f.spoilt {
		return s
	}
	if f.flooded = f.flooded || f.window.flooded(); !f.flooded {
		f.ready = append(f.ready, a)
		f.window.readyBytes += a.size
		f.kept++
		f.news.raise()
	}
	if f.flooded || !f.linedUp || f.window.misfits() {
		f.orders.raise()
	}
	return s
}

// settle counts acknowledged messages. It needs ch.mu, so that whoever holds
// that knows how much the broker may still deliver.
func (f *feed) settle(count, ceiling int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.acked += count
	f.pending = append(f.pending, f.window.acked)
	f.window.ceiling = ceiling
	f.orders.raise()
}

func (f *feed) waiting() (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.ready) + f.window.received - f.kept, f.err
}

func (f *feed) progress() (received, acked int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.window.received, f.window.acked
}

// ownConsumers counts Ferry's. That is not known while cancelled ones hold messages, since a quorum queue counts those too.
func (f *feed) ownConsumers() (count int, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &f.window
	if w.prefetch == 0 {
		return 0, w.acked == w.received
	}
	return 1, w.acked >= w.earlier
}

func (f *feed) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = f.queue.explain(err)
	}
	f.news.raise()
}

func (f *feed) saturated() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.window.saturated()
}

// mustStop says whether there is a consumer that should go.
func (f *feed) mustStop() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.window.prefetch > 0 && (!f.wanted || f.flooded || f.linedUp && f.window.misfits())
}

// mayStay says that a quorum queue's consumer has no worse fault than a small prefetch.
func (f *feed) mayStay() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.quorum && f.wanted && !f.flooded && f.linedUp && !f.window.tooLarge()
}

// stopped notes a consumer's end. hadRoom says that the queue could still deliver when the cancel began.
func (f *feed) stopped(hadRoom bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if hadRoom {
		f.ownReturn = f.window.received + 1
	}
	f.window.prefetch, f.replacing = 0, f.wanted
	f.news.raise()
}

// mustStart gives the prefetch of a consumer to start, or 0.
func (f *feed) mustStart() (prefetch int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.flooded && f.window.acked == f.kept:
		// Only now, so that each connection gets something across.
		return 0, errFlooded
	case f.flooded || !f.wanted || f.window.prefetch > 0:
		return 0, nil
	case f.linedUp:
		prefetch = f.window.room(f.replacing)
	default:
		prefetch = 1
	}
	f.window.prefetch, f.window.earlier = prefetch, f.window.received
	return prefetch, nil
}

// reserve makes room for a consumer, while there is none.
func (f *feed) reserve(prefetch int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.prefetch, f.window.earlier = prefetch, f.window.received
}
