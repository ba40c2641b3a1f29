package rabbitmq

import (
	"math"

	"github.com/ferry/ferry/adapters"
)

const (
	// floodMargin is how many bytes may wait, beyond twice the limit, before
	// Ferry gives deliveries back.
	floodMargin = 64 << 20
	// memory is how many of the latest messages make the mean size.
	memory = 64
)

// window sizes the prefetch. RabbitMQ limits it by count only, so it begins at
// one message and grows as their sizes become known.
type window struct {
	limit    adapters.Limit
	meanSize float64
	// received and acked count messages, from the start of the connection.
	received, acked int

	// prefetch is that of the consumer, or 0 without one. It is fixed for the
	// consumer's life, and does not count what earlier consumers hold.
	prefetch int
	// earlier is how many messages earlier consumers received.
	earlier int
}

func (w *window) observe(size int) {
	w.received++
	w.meanSize += (float64(size) - w.meanSize) / float64(min(w.received, memory))
}

// allowed is how many messages may be unacknowledged.
func (w *window) allowed() int {
	if w.received == 0 {
		return 1
	}
	each := max(1, min(float64(w.limit.Messages), math.Ceil(float64(w.limit.Bytes)/w.meanSize)))
	all := int(min(each*(1+float64(w.limit.Ahead)), math.MaxUint16))
	if all > 64*w.received {
		return 8 * w.received // too few are seen to trust their mean that far
	}
	return all
}

// held is how many unacknowledged messages the consumer has.
func (w *window) held() int { return w.received - max(w.acked, w.earlier) }

// saturated says that the broker delivers nothing more before an ack.
func (w *window) saturated() bool { return w.held() >= w.prefetch }

// misfits says whether the consumer is worth replacing, which stalls the flow.
func (w *window) misfits() bool {
	tooSmall := 2*w.prefetch < w.allowed() && 4*w.held() >= 3*w.prefetch
	tooLarge := w.prefetch > 2*w.allowed() || w.limit.Ahead == 0 && w.prefetch > max(1, w.limit.Messages)
	return tooSmall || tooLarge
}

// room is the prefetch for a new consumer, or 0 to wait for acks. One that
// replaces a misfit waits until it can have most of the window.
func (w *window) room(replacing bool) int {
	unacked := w.received - w.acked
	if replacing && unacked > max(1, w.allowed()/4) {
		return 0
	}
	return max(0, w.allowed()-unacked)
}

// flooded says that messages have grown far beyond what the prefetch was for.
func (w *window) flooded(messages, bytes int) bool {
	batches := 2 * (1 + w.limit.Ahead)
	return messages > batches && (bytes-floodMargin)/batches > w.limit.Bytes
}
