package stompserver

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/stomp"
)

func (c *connection) target(f *stomp.Frame) (queues.Destination, error) {
	to, err := c.resolve(f.Get("destination"))
	if err != nil {
		return to, err
	}
	return to, c.client.MaySend(to)
}

// screenBody refuses a large body before it takes memory.
func (c *connection) screenBody(f *stomp.Frame, size int) error {
	if size <= bufferSize {
		return nil
	}
	if f.Command != "SEND" {
		return fmt.Errorf("%s takes no body; leave it out", f.Command)
	}
	to, err := c.target(f)
	if err != nil {
		return err
	}
	largest, err := c.clients.Broker.Largest(to)
	if room := largest - new(message.Message).Size(); err == nil && size > room {
		err = fmt.Errorf("the message is larger than the %s bytes that %s takes; raise max_message_size or quota.bytes", humanize.Comma(int64(room)), to)
	}
	return err
}

func (c *connection) send(ctx context.Context, f *stomp.Frame) (wait func() error, err error) {
	t, err := c.transactionOf(f)
	if err != nil {
		return nil, err
	}
	to, err := c.target(f)
	if err != nil {
		return nil, err
	}
	m, err := sentMessage(f)
	if err != nil {
		return nil, err
	}
	if m.ReplyTo, err = c.storedReplyTo(m.ReplyTo); err != nil {
		return nil, err
	}
	if t != nil {
		return nil, c.sendLater(t, f, queues.Send{To: to, Message: m})
	}
	return c.client.Submit(ctx, queues.Transaction{Sends: []queues.Send{{To: to, Message: m}}})
}
