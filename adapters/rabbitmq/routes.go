package rabbitmq

import (
	"hash/crc32"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// returns collects the serial numbers of messages that an exchange could not
// route. The broker returns a message before it confirms or commits it.
type returns struct {
	// idle is read only between two returns.
	idle  chan struct{}
	ended chan struct{}

	mu      sync.Mutex // guards serials
	serials []int64
}

func watchReturns(ch *channel) *returns {
	r := &returns{idle: make(chan struct{}), ended: make(chan struct{})}
	// Unbuffered, so that the library reads the confirm only after handing over.
	returned := ch.NotifyReturn(make(chan amqp.Return))
	ch.conn.workers.Go(func() {
		defer close(r.ended)
		for {
			select {
			case <-r.idle:
			case m, open := <-returned:
				if !open {
					return
				}
				serial, _ := m.Headers[serialHeader].(int64)
				r.mu.Lock()
				r.serials = append(r.serials, serial)
				r.mu.Unlock()
			}
		}
	})
	return r
}

// take removes the numbers above after and up to through, once their messages
// are answered.
func (r *returns) take(after, through int64) (taken []int64) {
	select {
	case r.idle <- struct{}{}:
	case <-r.ended:
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serials = slices.DeleteFunc(r.serials, func(serial int64) bool {
		if after < serial && serial <= through {
			taken = append(taken, serial)
		}
		return serial <= through
	})
	return taken
}

// A marker shows that a transaction was committed, not which of its messages the exchange
// returned, and no client can ask what an exchange would route. So Ferry goes by what it has seen.

// maxRoutes bounds the routing keys that are remembered.
const maxRoutes = 64

// noteRoute remembers whether a key was routed, and says whether that is news. One return outweighs all else.
func (h *history) noteRoute(key string, routed bool) (changed bool) {
	sum := crc32.ChecksumIEEE([]byte(key))
	before, known := h.Routes[sum]
	changed = !routed && !h.Unroutable
	h.Unroutable = h.Unroutable || !routed
	if known && (routed || !before) || !known && len(h.Routes) >= maxRoutes {
		return changed
	}
	if h.Routes == nil {
		h.Routes = map[uint32]bool{}
	}
	h.Routes[sum] = routed
	return true
}

// vouchesFor says whether a message with this key can be taken as routed. An exchange that
// has routed maxRoutes keys and returned none is taken to route any, as one is at first.
func (h *history) vouchesFor(key string) bool {
	if routed, known := h.Routes[crc32.ChecksumIEEE([]byte(key))]; known {
		return routed
	}
	return !h.Unroutable && (len(h.Routes) == 0 || len(h.Routes) >= maxRoutes)
}

// doubtUnrouted corrects a marker's proof.
func (t *target) doubtUnrouted(proof *adapters.Proof, items []adapters.Item) {
	for i, outcome := range proof.Outcomes {
		if outcome == adapters.Accepted && !t.history.vouchesFor(t.routingKey(items[i].Message)) {
			proof.Outcomes[i] = adapters.Unknown
			proof.Doubt = "the exchange may have no binding for their routing keys, and RabbitMQ's answer was lost"
		}
	}
}

// noteRoutes learns from a committed batch.
func (s *sending) noteRoutes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, result := range s.results {
		if result.Outcome == adapters.Accepted {
			s.changed = s.history.noteRoute(s.routingKey(s.items[i].Message), true) || s.changed
		}
	}
}
