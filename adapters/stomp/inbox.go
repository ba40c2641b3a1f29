package stomp

import "github.com/ferry/ferry/internal/wire/stomp"

// defaultRoom is an inbox's size until a Limit gives one.
const defaultRoom = 4 << 20

// inbox holds the messages of one subscription, in order.
type inbox struct {
	subscription string
	frames       []*stomp.Frame
	// Once bytes reaches room, the rest stays in the socket and at the broker.
	bytes, room int
	// overflow lifts the bound, for a receipt that has to be read.
	overflow bool
}

func (b *inbox) crowded() bool { return b.bytes >= b.room && !b.overflow }

func (b *inbox) reset(subscription string) { b.subscription, b.frames, b.bytes = subscription, nil, 0 }

func (b *inbox) add(f *stomp.Frame) { b.frames, b.bytes = append(b.frames, f), b.bytes+frameSize(f) }

func (b *inbox) addFirst(frames []*stomp.Frame) {
	for _, f := range frames {
		b.bytes += frameSize(f)
	}
	b.frames = append(frames, b.frames...)
}

// remove takes out the oldest n.
func (b *inbox) remove(n int) {
	for _, f := range b.frames[:n] {
		b.bytes -= frameSize(f)
	}
	clear(b.frames[:n])
	b.frames = b.frames[n:]
}

func frameSize(f *stomp.Frame) int {
	size := len(f.Body)
	for _, h := range f.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}
