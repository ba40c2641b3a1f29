package rabbitmq

import (
	"hash/crc32"

	"github.com/ferry/ferry/adapters"
)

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
