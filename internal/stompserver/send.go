package stompserver

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/stomp"
)

// blank stands in for a body that has not been read. Only its length is looked at,
// so the system never gives it memory.
var blank [maxBody]byte

func (c *connection) target(f *stomp.Frame) (broker.Destination, error) {
	to, err := c.resolve(f.Get("destination"))
	if err != nil {
		return to, err
	}
	return to, c.user.MaySend(to)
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
	return c.broker.Screen(to, &message.Message{Body: blank[:size]})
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
		return nil, c.sendLater(ctx, t, f, broker.Send{To: to, Message: m})
	}
	return c.session.Submit(ctx, broker.Transaction{Sends: []broker.Send{{To: to, Message: m}}})
}
