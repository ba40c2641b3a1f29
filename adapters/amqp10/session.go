package amqp10

import (
	"context"
	"fmt"
	"math"

	"github.com/ferry/ferry/internal/wire/amqp"
)

const (
	// workChannel has Ferry's own queues, so that markers pass the messages that have to wait.
	workChannel uint16 = iota
	// messageChannel has the endpoint's link, and the transactions.
	messageChannel
	// pingChannel has a session begun and ended, to see that the broker answers.
	pingChannel
)

// window is how many frames a broker may send ahead. It bounds bytes, which credit cannot: ActiveMQ
// goes on sending when credit is taken back.
const window = 32 << 20 / maxFrame

// session is guarded by the connection's mu.
type session struct {
	conn         *connection
	channel      uint16
	begun, ended bool
	// nextIncoming is the number of the broker's next transfer, and announced what that was at the last flow.
	nextIncoming, announced uint32
	// nextOutgoing is the number of Ferry's next transfer, and windowEnd of the first that the broker has no room for.
	nextOutgoing, windowEnd uint32
	nextDelivery            uint32
	// handles has those of Ferry's that are in use. A broker allows only so many.
	handles map[uint32]bool
	// attaching has links by name until the broker has answered, and attached by the broker's handle.
	attaching map[string]*link
	attached  map[uint32]*link
	// unanswered has Ferry's deliveries by id, and proposed those of the broker's whose outcome it is to confirm.
	unanswered, proposed map[uint32]*outcome
}

func (c *connection) begin(ctx context.Context, channel uint16) (*session, error) {
	s := &session{conn: c, channel: channel, attaching: map[string]*link{}, attached: map[uint32]*link{}}
	s.handles, s.unanswered, s.proposed = map[uint32]bool{}, map[uint32]*outcome{}, map[uint32]*outcome{}
	c.update(func() {
		c.beginning[channel] = s
		s.post(&amqp.Begin{IncomingWindow: window, OutgoingWindow: math.MaxInt32})
	})
	return s, c.await(ctx, func() bool { return s.begun })
}

// ping returns once the broker has read all that was posted before it.
func (c *connection) ping(ctx context.Context) error {
	c.pinging.Lock()
	defer c.pinging.Unlock()
	s, err := c.begin(ctx, pingChannel)
	if err != nil {
		return err
	}
	c.update(func() { s.post(&amqp.End{}) })
	return c.await(ctx, func() bool { return s.ended })
}

func (s *session) post(body amqp.Composite, payload ...[]byte) {
	s.conn.post(s.channel, body, payload...)
}

// flow fills in the session's part. With open, the broker gets a whole window again.
func (s *session) flow(f *amqp.Flow, open bool) {
	if open {
		s.announced = s.nextIncoming
	}
	f.NextIncomingID, f.IncomingWindow = &s.nextIncoming, window-min(window, s.nextIncoming-s.announced)
	f.NextOutgoingID, f.OutgoingWindow = s.nextOutgoing, math.MaxInt32
	s.post(f)
}

// take acts on a frame from the broker. It needs c.mu. An error ends the connection.
func (c *connection) take(f amqp.Frame) error {
	switch body := f.Body.(type) {
	case nil:
		return nil
	case *amqp.Close:
		return complain(closed, body.Error)
	case *amqp.Begin:
		if s := c.beginning[valueOr(body.RemoteChannel)]; s != nil {
			delete(c.beginning, s.channel)
			c.sessions[f.Channel], s.begun = s, true
			s.nextIncoming, s.announced, s.windowEnd = body.NextOutgoingID, body.NextOutgoingID, min(body.IncomingWindow, math.MaxInt32)
			return nil
		}
	default:
		if s := c.sessions[f.Channel]; s != nil {
			return s.take(f)
		}
	}
	return outOfTurn(f.Body)
}

func outOfTurn(body amqp.Composite) error {
	return fmt.Errorf("the broker sent %s out of turn", amqp.Name(body))
}

func (s *session) take(f amqp.Frame) error {
	switch body := f.Body.(type) {
	case *amqp.End:
		if s.ended = true; s.channel != pingChannel {
			return complain("ended the session", body.Error)
		}
		return nil
	case *amqp.Attach:
		if l := s.attaching[body.Name]; l != nil {
			delete(s.attaching, body.Name)
			s.attached[body.Handle] = l
			l.answered(body)
			return nil
		}
	case *amqp.Flow:
		s.windowEnd = valueOr(body.NextIncomingID) + min(body.IncomingWindow, math.MaxInt32)
		if body.Handle != nil && s.attached[*body.Handle] != nil {
			s.attached[*body.Handle].flowed(body)
		}
		return nil
	case *amqp.Transfer:
		if l := s.attached[body.Handle]; l != nil && l.receives {
			s.nextIncoming++
			return l.arrived(body, f.Payload)
		}
	case *amqp.Disposition:
		s.answer(body)
		return nil
	case *amqp.Detach:
		if l := s.attached[body.Handle]; l != nil {
			delete(s.attached, body.Handle)
			return l.detached(body)
		}
		return nil
	}
	return outOfTurn(f.Body)
}

func valueOr[T any](given *T) (value T) {
	if given != nil {
		value = *given
	}
	return value
}
