package stomp

import (
	"context"

	"github.com/ferry/ferry/internal/wire/stomp"
)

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
