package linkserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
)

// polls is what a source's session knows of its Receives.
type polls struct {
	// drained is the last that is to wait for nothing.
	drained uint64
	// present is the one that has its turn, and interrupt ends its wait.
	present   uint64
	interrupt context.CancelFunc
	// unacknowledged are in order. The broker bounds how many messages they hold.
	unacknowledged []delivery
	delivered      int64
}

type delivery struct {
	number   uint64
	beginAck func(context.Context, adapters.Mark) func() error
}

// copies are the messages of an answer, and their frame.
const copies = 2

func (s *session) receive(c *call, number uint64) ([]adapters.Item, error) {
	// The time runs from the arrival, as a proxy's does.
	ctx, cancel := context.WithTimeout(s.life, link.PollTime)
	defer cancel()
	turn, err := s.receives.enter(number)
	if err != nil {
		return nil, err
	}
	request, err := c.request()
	if err == nil {
		err = turn.wait(s.life, s.link.Timeout+2*link.PollTime)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.present, s.interrupt = number, cancel; number <= s.drained {
		cancel()
	}
	s.mu.Unlock()

	var d adapters.Delivery
	loan, done := s.client.Borrow(copies)
	c.undo = append(c.undo, done)
	err = s.use(func() (err error) {
		d, err = s.source.ReceiveWithin(ctx, adapters.Limit{Messages: min(request.Messages, link.MaxItems), Bytes: min(request.Bytes, link.MaxBatch)}, loan)
		return err
	})
	if err != nil || s.life.Err() != nil {
		return nil, errors.Join(context.Cause(s.life), err)
	}
	items := make([]adapters.Item, len(d.Messages))
	for i := range d.Messages {
		items[i].Message = &d.Messages[i]
	}
	if len(items) > 0 {
		s.mu.Lock()
		s.unacknowledged, s.delivered = append(s.unacknowledged, delivery{number, d.BeginAck}), s.delivered+int64(len(items))
		s.mu.Unlock()
	}
	s.receives.pass()
	return items, nil
}

// drain ends the Receives up to a number, those that have yet to arrive too.
func (s *session) drain(through uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drained = max(s.drained, through); s.interrupt != nil && s.present <= through {
		s.interrupt()
	}
}

func (s *session) ack(request link.Request) (finisher, error) {
	s.mu.Lock()
	var oldest delivery
	if len(s.unacknowledged) > 0 {
		oldest, s.unacknowledged[0] = s.unacknowledged[0], delivery{}
		s.unacknowledged = s.unacknowledged[1:]
	}
	s.mu.Unlock()
	if oldest.beginAck == nil || oldest.number != request.Receive {
		return nil, fmt.Errorf("receive %d is not the oldest that waits for its ack", request.Receive)
	}
	var wait func() error
	err := s.use(func() error {
		wait = oldest.beginAck(s.life, adapters.Mark(request.Mark))
		return nil
	})
	return func() (link.Answer, error) { return link.Answer{}, wait() }, err
}
