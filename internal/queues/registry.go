package queues

import (
	"strings"
	"sync/atomic"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// maxQueues bounds the queues, topics and subscriptions that clients can create.
const maxQueues = 50_000

// destination is a queue or a topic, as senders see it.
type destination struct {
	Destination
	current atomic.Pointer[Settings]
	// halted repeats marks.Paused.Outgoing, for use without Broker.mu.
	halted atomic.Bool

	// Broker.mu guards the rest.
	declared bool
	marks    marks
	// owner is set for a temporary one.
	owner *Session
	// queues has a queue's one under "", or a topic's subscriptions by name.
	queues map[string]*queue
	flow   flow
	// seals has the subscription of each deletion that is under way, or "" for one of the whole.
	seals []string
	// carried has been taken by a relay, and still counts against the quota.
	carried store.Usage
	relays  map[string]store.Usage
	// waiters counts the sends that wait for room, and takenIn is the wait list's last
	// pass that left one waiting.
	waiters int
	takenIn uint64
}

// marks are stored for a destination that a client has created or an operator paused.
type marks struct {
	Created bool  `json:"created"`
	Paused  Pause `json:"paused"`
}

func newDestination(name Destination) *destination {
	d := &destination{Destination: name, queues: map[string]*queue{}, relays: map[string]store.Usage{}}
	d.current.Store(new(Defaults()))
	return d
}

func (d *destination) settings() *Settings { return d.current.Load() }

func (d *destination) record() store.Put {
	return store.Record(schema.Destination+d.String(), d.marks)
}

// orphaned is true of what has left the config. It can be drained but not filled.
func (d *destination) orphaned() bool { return !d.declared && !d.marks.Created && d.owner == nil }

// exists hides an orphan that has nothing left in it.
func (d *destination) exists() bool {
	if q := d.queues[""]; q != nil {
		return !d.orphaned() || q.counts.Stored.Messages > 0
	}
	return !d.orphaned() || len(d.queues) > 0
}

// The methods below need b.mu.

// destination gives the one with this name, as an orphan if it is new.
func (b *Broker) destination(name Destination) *destination {
	d := b.destinations[name]
	if d == nil {
		d = newDestination(name)
		b.destinations[name] = d
	}
	return d
}

// find gives a destination that exists, orphaned or not.
func (b *Broker) find(name Destination) (*destination, error) {
	if d := b.destinations[name]; d != nil && d.exists() {
		return d, nil
	}
	if err := name.check(); err != nil {
		return nil, err
	}
	if strings.HasPrefix(name.Name, ownPrefix) {
		return nil, failure.Of(ErrNotFound, "%s does not exist; a temporary one ends with the client that made it", name.inWords())
	}
	return nil, failure.Of(ErrNotFound, "%s does not exist; declare it under %ss in the config of the Ferry that is to have it, or turn on auto_create there", name.inWords(), name.kind())
}

// findQueue gives a queue's messages, or a subscription's.
func (b *Broker) findQueue(name Destination, subscription string) (*queue, error) {
	d, err := b.find(name)
	switch {
	case err != nil:
		return nil, err
	case d.queues[subscription] != nil:
		return d.queues[subscription], nil
	case subscription == "":
		return nil, failure.Of(ErrInvalid, "%s keeps its messages in subscriptions; name one", name.inWords())
	}
	return nil, failure.Of(ErrNotFound, "%s has no subscription %.80q", name.inWords(), subscription)
}

// settingsFor gives the settings that a send would meet. It creates nothing.
func (b *Broker) settingsFor(name Destination) (*Settings, error) {
	if d := b.destinations[name]; d != nil && !d.orphaned() {
		return d.settings(), nil
	}
	if b.options.AutoCreate && name.check() == nil && !strings.HasPrefix(name.Name, ownPrefix) {
		return b.defaultsFor(name), b.mayCreate()
	}
	if _, err := b.find(name); err != nil {
		return nil, err
	}
	return nil, name.leftTheConfig()
}

func (b *Broker) mayCreate() error {
	if max(len(b.destinations), len(b.queues)) >= maxQueues {
		return failure.Of(ErrFull, "there are %d queues, topics or subscriptions, which is the limit; delete some", maxQueues)
	}
	return nil
}

// open gives a destination to send or subscribe to, and creates it if it may.
func (b *Broker) open(name Destination) (*destination, error) {
	if _, err := b.settingsFor(name); err != nil {
		return nil, err
	}
	d := b.destination(name)
	if d.orphaned() {
		d.marks.Created = true
		b.furnish(d)
		b.enqueue(&change{puts: []store.Put{d.record()}})
	}
	return d, nil
}

// openToKeep is open for messages that leave another place, and must not vanish.
func (b *Broker) openToKeep(name Destination) (*destination, error) {
	if d := b.destinations[name]; name.Topic && (d == nil || len(d.queues) == 0) {
		return nil, name.hasNoSubscription()
	}
	return b.open(name)
}
