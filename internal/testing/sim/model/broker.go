// Package model is a small broker and its adapter, with one kind of endpoint for each
// recipe that the real adapters use. Each kind passes adaptertest.
//
// The broker knows no recipe. It keeps queues, locks and marks, and answers the
// requests of a connection in order.
package model

import (
	"encoding/json"
	"net"
	"slices"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// Mishap is something that can go wrong inside the broker.
type Mishap string

// The mishaps.
const (
	// VagueAnswer stores a Scanned batch, and answers that it cannot tell.
	VagueAnswer Mishap = "a vague answer"
	// TornAck applies an ack, loses its mark and breaks the connection.
	TornAck Mishap = "a torn ack"
)

// Broker is safe for concurrent use.
type Broker struct {
	befalls func(Mishap) bool

	mu       sync.Mutex // guards the fields below, and all queues and sessions
	queues   map[string]*queue
	full     bool
	arrivals []Arrival
	// latest has the connection of each link that recovered last.
	latest map[string]*session
}

// Arrival is a message that a target has taken.
type Arrival struct {
	Message message.Message
	// Mark is zero below exactly-once.
	Mark adapters.Mark
	// Late is set if its link had a newer connection by then, to any queue.
	Late bool
}

type queue struct {
	records []record
	// lastID is that of the newest record. A scan sees none up to trimmed.
	lastID, trimmed int
	links           map[string]*bookkeeping
	waiting         []*session
}

type bookkeeping struct {
	mark   adapters.Mark
	holder *session
}

// NewBroker has empty queues of these names. befalls is asked wherever a mishap can happen.
func NewBroker(befalls func(Mishap) bool, queues ...string) *Broker {
	b := &Broker{befalls: befalls, queues: map[string]*queue{}, latest: map[string]*session{}}
	for _, name := range queues {
		b.queues[name] = &queue{links: map[string]*bookkeeping{}}
	}
	return b
}

// Serve returns once the listener and every connection are closed.
func (b *Broker) Serve(listener net.Listener) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
		sessions.Go((&session{broker: b, socket: socket, out: json.NewEncoder(socket)}).serve)
	}
}

// Publish adds messages to a queue.
func (b *Broker) Publish(name string, messages ...message.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range messages {
		b.queues[name].add(record{Message: encode(&messages[i])})
	}
	b.queues[name].wake()
}

func (q *queue) add(r record) {
	q.lastID++
	r.ID = q.lastID
	q.records = append(q.records, r)
}

func (q *queue) wake() {
	for _, s := range q.waiting {
		_ = s.out.Encode(answer{Wake: true}) // its reader sees a broken connection
	}
	q.waiting = nil
}

// Remove deletes a queue.
func (b *Broker) Remove(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queues[name].wake()
	delete(b.queues, name)
}

// SetFull has every queue refuse messages for now, or take them again.
func (b *Broker) SetFull(full bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.full = full
}

// LoseProofs deletes every mark, and lets retention pass all that a scan could find.
func (b *Broker) LoseProofs() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.queues {
		q.trimmed = q.lastID
		for _, link := range q.links {
			link.mark = adapters.Mark{}
		}
	}
}

// Arrivals gives all that targets have taken, in order.
func (b *Broker) Arrivals() []Arrival {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.arrivals)
}

// Length counts the messages in a queue.
func (b *Broker) Length(name string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queues[name].records)
}

// Keeps says whether a queue has bookkeeping for a link.
func (b *Broker) Keeps(name, link string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.queues[name].links[link] != nil
}
