package nats

import (
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// queue holds messages that have arrived and wait for Receive. Its owner locks it.
type queue struct {
	messages []message.Message
	bytes    int
	// changed wakes the one goroutine that waits.
	changed chan struct{}
}

func newQueue() queue { return queue{changed: make(chan struct{}, 1)} }

func (q *queue) push(m message.Message) {
	q.messages = append(q.messages, m)
	q.bytes += m.Size()
	q.wake()
}

func (q *queue) wake() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// take removes what the limit allows. A bound of zero is none.
func (q *queue) take(limit adapters.Limit) (taken []message.Message, bytes int) {
	n := 0
	for n < len(q.messages) && (limit.Messages <= 0 || n < limit.Messages) && (limit.Bytes <= 0 || bytes < limit.Bytes) {
		bytes += q.messages[n].Size()
		n++
	}
	if n == 0 {
		return nil, 0
	}
	taken = slices.Clone(q.messages[:n])
	// The array is used again unless that means moving a long backlog. It must not keep bodies alive.
	if rest := len(q.messages) - n; rest <= 4*n {
		q.messages = slices.Delete(q.messages, 0, n)
	} else {
		clear(q.messages[:n])
		q.messages = q.messages[n:]
	}
	q.bytes -= bytes
	return taken, bytes
}
