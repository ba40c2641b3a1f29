package rabbitmq

import (
	"math"
	"math/bits"

	"github.com/ferry/ferry/adapters"
)

const (
	// firstCeiling is the prefetch while nothing is known of the messages' size:
	// the least that lets one delivery overlap another.
	firstCeiling = 2
	// floodMargin is how many bytes may wait, beyond twice the limit, before
	// Ferry gives deliveries back.
	floodMargin = 64 << 20
	// memory is how many of the latest messages make the mean size.
	memory = 64
)

// window sizes the prefetch. RabbitMQ limits it by count only, so it begins small
// and grows as the sizes of messages become known.
//
// The next connection's line-up must know how many messages this one can have
// returned. So the prefetch grows only as far as the stored State says.
type window struct {
	limit adapters.Limit
	// ceiling is the latest proposal that is known to be stored.
	ceiling  int
	meanSize float64
	// received and acked count messages, from the start of the connection.
	received, acked int
	// readyBytes is the size of what Receive has not given yet.
	readyBytes int

	// prefetch is that of the consumer, or 0 without one. It is fixed for the
	// consumer's life, and does not count what earlier consumers hold.
	prefetch int
	// earlier is how many messages earlier consumers received.
	earlier int
	// wary keeps to one message at a time; see isWornOut.
	wary bool
}

func (w *window) observe(size int) {
	w.received++
	w.meanSize += (float64(size) - w.meanSize) / float64(min(w.received, memory))
}

// within is how many messages the limit allows, at so many to a batch. Only the
// whole window is rounded up, so messages that each fill it come one at a time.
func (w *window) within(each float64) int {
	whole := min(each, float64(w.limit.Messages)) * (1 + float64(w.limit.Ahead))
	return int(min(max(1, math.Ceil(whole)), math.MaxUint16))
}

func (w *window) byCount() int { return w.within(math.Inf(1)) }

func (w *window) bySize() int {
	if w.received == 0 {
		return w.byCount()
	}
	return w.within(float64(w.limit.Bytes) / w.meanSize)
}

// allowed is how many messages may be unacknowledged.
func (w *window) allowed() int {
	if w.wary {
		return 1
	}
	return min(w.bySize(), w.ceiling)
}

// propose gives the ceiling to store. A mean of few messages is trusted only so
// far, and rounding keeps the State from changing with each batch.
func (w *window) propose(flooded bool) int {
	ceiling := min(w.bySize(), max(w.ceiling, memory*w.received))
	if !flooded {
		ceiling = max(ceiling, w.prefetch+max(0, w.earlier-w.acked))
	}
	return 1 << bits.Len(uint(ceiling-1))
}

// held is how many unacknowledged messages the consumer has.
func (w *window) held() int { return w.received - max(w.acked, w.earlier) }

// saturated says that the broker delivers nothing more before an ack.
func (w *window) saturated() bool { return w.held() >= w.prefetch }

// settled is how many acks the queue has surely applied: it delivers beyond the
// prefetch only in return for them.
func (w *window) settled() int {
	if beyond := w.received - w.prefetch; w.prefetch > 0 && beyond > w.earlier {
		return beyond
	}
	return 0
}

// misfits says whether the consumer is worth replacing, which stalls the flow.
func (w *window) misfits() bool {
	return 2*w.prefetch < w.allowed() && 4*w.held() >= 3*w.prefetch || w.tooLarge()
}

func (w *window) tooLarge() bool {
	tooMany := w.prefetch > w.byCount()*min(2, 1+w.limit.Ahead)
	tooHeavy := w.prefetch >= 2*w.bySize() && w.readyBytes/(1+w.limit.Ahead) > w.limit.Bytes
	return tooMany || tooHeavy
}

// room is the prefetch for a new consumer, or 0 to wait for acks. One that
// replaces a misfit waits until it can have most of the window.
func (w *window) room(replacing bool) int {
	unacked := w.received - w.acked
	if replacing && unacked > w.allowed()/4 {
		return 0
	}
	return max(0, w.allowed()-unacked)
}

// flooded says that messages have grown far beyond what the prefetch was for.
func (w *window) flooded() bool { return w.prefetch > 2*(1+w.limit.Ahead) && w.overflows() }

func (w *window) overflows() bool {
	return (w.readyBytes-floodMargin)/(2*(1+w.limit.Ahead)) > w.limit.Bytes
}
