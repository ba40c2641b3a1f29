package queues

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/wire/selector"
)

// queue holds messages: those of a queue, or of one subscription to a topic.
//
// Its messages and their indexes are in the store alone. Memory has only what is
// in hand, and which parts of the store each selector has yet to look at.
type queue struct {
	broker      *Broker
	destination *destination
	id          string
	// length repeats counts.Stored.Messages, for use without broker.mu.
	length atomic.Int64
	// damaged is set once it has met a damaged page, and stuck once that has kept a message from leaving.
	damaged atomic.Bool
	stuck   atomic.Pointer[error]

	// broker.mu guards these.
	definition definition
	// onDisk is the definition that the store has, or zero. Like counts, only the
	// writer changes it.
	onDisk definition
	filter *selector.Selector
	counts counts
	// reserved is what has been admitted and not yet stored.
	reserved  store.Usage
	congested bool
	consumers int
	shared    bool
	idleSince time.Time

	// mu guards these. Rows are read and taken in hand under it, and let go of
	// under it once their change is committed, so no reader acts on a stale row.
	// Never take broker.mu while holding it.
	mu    sync.Mutex
	held  map[position]*checkout
	units map[string]*unit
	views map[string]*view
	// exclusive are its exclusive consumers, oldest first.
	exclusive []*Consumer
	// bandEnds says how far the views have been told of each band's arrivals.
	bandEnds [bands]uint64
	fresh    fresh
	// postponed covers the doomed messages that wait for the disk.
	postponed spans
	gone      bool
}

// definition is stored once for each queue.
type definition struct {
	Destination  Destination `json:"destination"`
	Subscription string      `json:"subscription,omitempty"`
	Selector     string      `json:"selector,omitempty"`
	// NotFrom is the client whose messages a no-local subscription passes over.
	NotFrom string `json:"not_from,omitempty"`
	// NonDurable is set for what the next start deletes.
	NonDurable bool `json:"passing,omitempty"`
}

// counts are stored with each change to a queue, so that a start scans nothing.
type counts struct {
	// Last is the latest arrival's number. It never goes back.
	Last uint64 `json:"last"`
	// Bands has a bit for each band that may hold messages.
	Bands  uint16      `json:"lanes"`
	Stored store.Usage `json:"stored"`
	Books  Books       `json:"books"`
}

// newQueue needs b.mu.
func (b *Broker) newQueue(d *destination, id string, def definition, c counts) *queue {
	q := &queue{
		broker: b, destination: d, id: cmp.Or(id, strconv.FormatUint(rand.Uint64(), 36)),
		definition: def, counts: c, idleSince: time.Now(),
		held: map[position]*checkout{}, units: map[string]*unit{}, views: map[string]*view{},
	}
	if id != "" {
		q.onDisk = def
	}
	q.length.Store(c.Stored.Messages)
	for band := range q.bandEnds {
		q.bandEnds[band] = c.Last + 1
	}
	b.queues[q.id], d.queues[def.Subscription] = q, q
	b.use(c.Stored)
	return q
}

func (q *queue) settings() *Settings { return q.destination.settings() }

// inWords is the queue as an error or the log names it. It needs broker.mu.
func (q *queue) inWords() string {
	if name := q.definition.Subscription; name != "" {
		return fmt.Sprintf("subscription %q of %s", name, q.destination.inWords())
	}
	return q.destination.inWords()
}

// wants says whether a message from this client is for q. It needs broker.mu.
func (q *queue) wants(m *message.Message, client string) bool {
	return (q.definition.NotFrom == "" || q.definition.NotFrom != client) && (q.filter == nil || q.filter.Matches(m))
}

func (q *queue) quota() store.Usage {
	own, instance := q.settings().Quota, q.broker.db.Quota()
	return store.Usage{Messages: cmp.Or(own.Messages, instance.Messages), Bytes: cmp.Or(own.Bytes, instance.Bytes)}
}

// room needs broker.mu.
func (q *queue) room() store.Usage {
	return q.quota().Minus(q.counts.Stored).Minus(q.reserved).Minus(q.destination.carried)
}

// inUse is false once q has been dropped. It needs broker.mu.
func (q *queue) inUse() bool { return q.destination.queues[q.definition.Subscription] == q }

// drop takes q out of use, and leaves its messages to the janitor. It needs broker.mu.
func (q *queue) drop() {
	b, d := q.broker, q.destination
	if !q.inUse() {
		return
	}
	delete(d.queues, q.definition.Subscription)
	if !d.Topic {
		delete(b.destinations, d.Destination)
	}
	q.definition.NonDurable = true
	b.dropped = append(b.dropped, q)
	q.mu.Lock()
	q.gone = true
	for _, v := range q.views {
		v.wakeAll()
	}
	for _, c := range q.exclusive {
		await.Signal(c.wake)
	}
	q.mu.Unlock()
	if q.congested {
		d.noteCongestion(time.Now())
	}
	b.admitWaiting()
	await.Signal(b.janitor.wake)
}
