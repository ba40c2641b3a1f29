package amqpserver

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// window is the widest that Ferry makes use of.
const window = math.MaxInt32

// outbox writes a session's transfers and flows, which must agree on their numbers.
type outbox struct {
	*connection
	channel uint16
	// nextIncoming is the number of the client's next transfer, and announced what that was at the last flow.
	nextIncoming, announced atomic.Uint32
	// windowEnd is the number of the first transfer that the client has no room for. opened says that it has changed.
	windowEnd atomic.Uint32
	opened    chan struct{}
	// turn is held while a consumer sends, and guards nextDelivery.
	turn         chan struct{}
	nextDelivery uint32
	// nextOutgoing changes only with both turn and connection.writing.
	nextOutgoing uint32
}

func (o *outbox) openWindow(from *uint32, size uint32) {
	o.windowEnd.Store(valueOr(from, 0) + min(size, window))
	await.Signal(o.opened)
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

func (o *outbox) isOpen() bool { return int32(o.windowEnd.Load()-o.nextOutgoing) > 0 }

// flow fills in the session's part. It goes with the frames before it.
func (o *outbox) flow(f *amqp.Flow, before ...amqp.Composite) {
	o.writing.Lock()
	defer o.writing.Unlock()
	for _, body := range before {
		o.put(o.channel, body, 0)
	}
	o.announced.Store(o.nextIncoming.Load())
	f.NextIncomingID, f.IncomingWindow, f.NextOutgoingID, f.OutgoingWindow = new(o.announced.Load()), incomingWindow, o.nextOutgoing, window
	o.put(o.channel, f, 0)
	_ = o.flush() // a failure ends the reader too
}

// countIncoming moves the client's window on, once half of it is used.
func (o *outbox) countIncoming() {
	if o.nextIncoming.Add(1)-o.announced.Load() >= incomingWindow/2 {
		o.flow(&amqp.Flow{})
	}
}

// transferRoom is more than a frame's header and a transfer take.
const transferRoom = 64

// transfer writes one delivery in as many frames as it takes, and may leave the last in the buffer. It needs the turn.
func (o *outbox) transfer(ctx context.Context, t amqp.Transfer, payload amqp.Payload) error {
	for ; payload.Size() > 0; t.DeliveryTag = nil {
		if err := o.awaitWindow(ctx); err != nil {
			return err
		}
		frame := payload.Cut(o.frameSize - transferRoom)
		t.More = payload.Size() > 0
		o.writing.Lock()
		o.put(o.channel, &t, frame.Size())
		var err error
		for _, part := range frame {
			_, err = o.out.Write(part)
		}
		o.nextOutgoing++
		o.writing.Unlock()
		if err != nil {
			return cmp.Or(o.send(), err)
		}
	}
	return nil
}

func (o *outbox) send() error {
	o.writing.Lock()
	defer o.writing.Unlock()
	return o.flush()
}

// awaitWindow counts as a write, so that a client which never opens its window cannot keep memory from others.
func (o *outbox) awaitWindow(ctx context.Context) error {
	if o.isOpen() {
		return nil
	}
	if err := o.send(); err != nil {
		return err
	}
	defer o.client.Writing()()
	for !o.isOpen() && await.For(ctx, o.opened) {
		continue
	}
	return ctx.Err()
}
