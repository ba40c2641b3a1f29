package stomp

import (
	"context"

	"github.com/ferry/ferry/internal/wire/stomp"
)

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

// takeInbox empties the inbox.
func (c *connection) takeInbox() (frames []*stomp.Frame) {
	c.update(func() {
		frames = c.inbox.frames
		c.inbox.reset(c.inbox.subscription)
	})
	return frames
}

// emptyQueue is browsed to learn that all earlier deliveries have arrived. They
// share a line with its answer, while a receipt would overtake them.
const emptyQueue = "/temp-queue/ferry"

// browser is a look at the head of a queue.
type browser struct {
	subscription string
	// first is a message, or the frame that says that there are no more. The
	// connection's mu guards it.
	first *stomp.Frame
}

func (c *connection) browse(destination, selector string) (*browser, error) {
	b := &browser{subscription: c.newSubscriptionID()}
	c.update(func() { c.browsers[b.subscription] = b })
	f := stomp.New("SUBSCRIBE", "id", b.subscription, "destination", destination, "browser", "true", "ack", "client", prefetchSize, "1")
	if selector != "" {
		f.Add("selector", selector)
	}
	return b, c.post(f)
}

func (c *connection) endBrowsing(b *browser) *stomp.Frame {
	c.update(func() { delete(c.browsers, b.subscription) })
	return stomp.New("UNSUBSCRIBE", "id", b.subscription)
}

// peek gives a queue's first message without taking it. It gives nil if there is
// none, or if the inbox is too crowded for the answer to be read.
func (c *connection) peek(ctx context.Context, destination, selector string) (first *stomp.Frame, err error) {
	var crowded bool
	if c.update(func() { crowded, err = c.inbox.crowded(), c.err }); crowded || err != nil {
		return nil, err
	}
	defer c.watch(ctx)()
	b, err := c.browse(destination, selector)
	if err != nil {
		return nil, err
	}
	err = c.await(ctx, func() bool {
		first = b.first
		return first != nil || c.inbox.crowded()
	})
	if err != nil {
		return nil, err
	}
	if first != nil && first.EndsBrowsing() {
		first = nil
	}
	return first, c.post(c.endBrowsing(b))
}
