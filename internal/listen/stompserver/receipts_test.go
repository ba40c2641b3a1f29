package stompserver

import (
	"context"
	"errors"
	"testing"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

func TestOnlyASendGoesByItsContentLength(t *testing.T) {
	const echoed = " content-length:5"
	f := start(t)
	c := f.connect(echoed)
	c.do(send+echoed, "ab\x00de")
	c.do(subscribe+echoed, "")
	c.post("NACK id:"+c.receive("ab\x00de").Get("ack")+echoed, "")
	ack := c.receive("ab\x00de").Get("ack")
	c.post("BEGIN transaction:t"+echoed, "")
	c.post("ACK transaction:t id:"+ack+echoed, "")
	c.post("COMMIT transaction:t"+echoed, "a body")
	c.do("DISCONNECT"+echoed, "")
	f.expectStored()
}

func TestNoReceiptFollowsARefusalThatAskedForNone(t *testing.T) {
	for name, frames := range map[string][]string{
		"send":                     {send + " priority:high"},
		"send with no transaction": {send + " transaction:t"},
		"commit":                   {"BEGIN transaction:t", send + " priority:high transaction:t receipt:spoilt", "COMMIT transaction:t"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			c := f.connect()
			c.post(send, "before")
			for _, head := range frames {
				c.post(head, "")
			}
			c.post(send+" receipt:later", "after")
			if name == "commit" {
				c.expectError("priority")
			}
			c.expectError("asked for no receipt, so the connection is closed")
			c.expectEnd()
			f.expectStored("before")
		})
	}
}

func TestARefusalThatLosesNoMessageLeavesTheConnectionOpen(t *testing.T) {
	c := start(t).connect()
	c.post("ACK id:7", "")
	c.expectError("no message")
	c.do("BEGIN transaction:t", "")
	c.post(send+" priority:high transaction:t", "")
	c.expectError("priority")
	c.refused("COMMIT transaction:t", "", "rolled back")
	c.do(send, "fine")
}

// badDisk stands in for a store that fails to write the body "lost", once it has taken the next.
type badDisk struct{ provider.Broker }

type badDiskSession struct {
	provider.Session
	next chan struct{}
}

func (b badDisk) NewSession(options queues.SessionOptions) (provider.Session, error) {
	s, err := b.Broker.NewSession(options)
	return badDiskSession{s, make(chan struct{})}, err
}

func (s badDiskSession) Submit(ctx context.Context, t queues.Transaction) (func() error, error) {
	switch {
	case len(t.Sends) == 0:
	case string(t.Sends[0].Message.Body) == "lost":
		return func() error { <-s.next; return errors.New("the disk has failed") }, nil
	default:
		defer close(s.next)
	}
	return s.Session.Submit(ctx, t)
}

func TestNoReceiptFollowsASendThatFailedOnItsWayToTheDisk(t *testing.T) {
	c := start(t, func(s *setup) { s.hub = func(b provider.Broker) provider.Broker { return badDisk{b} } }).connect()
	c.post(send, "lost")
	c.post(send+" receipt:later", "after")
	c.post("DISCONNECT receipt:last", "")
	c.expectError("the disk has failed")
	c.expectEnd()
}
