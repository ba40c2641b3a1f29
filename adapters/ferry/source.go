package ferry

import (
	"context"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/link"
)

type source struct {
	*session
	caps adapters.SourceCaps
	// given counts the messages that Receive has given.
	given int64

	mu       sync.Mutex // guards the fields below, since an ack asks for more
	receives sequence
	// limit is the latest Receive's, or zero after a Drain.
	limit adapters.Limit
	// polls have been asked for and not given, and unacknowledged counts those given.
	polls          []*call
	unacknowledged int
}

func (s *source) Caps() adapters.SourceCaps {
	s.caps.RoundTrip = s.roundTrip
	return s.caps
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	for ctx.Err() == nil {
		s.mu.Lock()
		if s.limit = limit; len(s.polls) == 0 {
			s.poll()
		}
		s.pollAhead()
		c := s.polls[0]
		s.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-c.done:
			if delivery := s.give(c); delivery.Ack != nil || c.err != nil {
				return delivery, c.err
			}
		}
	}
	return adapters.Delivery{}, nil
}

// poll needs s.mu.
func (s *source) poll() {
	s.polls = append(s.polls, s.receives.begin(link.Receive, link.Request{Messages: s.limit.Messages, Bytes: s.limit.Bytes}, nil))
}

// pollAhead needs s.mu.
func (s *source) pollAhead() {
	for s.limit.Ahead > 0 && len(s.polls)+s.unacknowledged <= s.limit.Ahead && len(s.polls) < link.Window {
		s.poll()
	}
}

// give takes the oldest poll, which is done, from the list.
func (s *source) give(c *call) adapters.Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.polls = s.polls[1:]; len(c.items) == 0 {
		return adapters.Delivery{}
	}
	messages := make([]message.Message, len(c.items))
	for i, item := range c.items {
		messages[i] = *item.Message
	}
	c.items = nil // the sequence keeps the call for a while
	s.unacknowledged++
	s.given += int64(len(messages))
	begin := func(ctx context.Context, mark adapters.Mark) func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		ack := s.writes.begin(link.Ack, link.Request{Receive: c.number, Mark: link.Mark(mark)}, nil)
		// The next batch is asked for beside the ack, which saves it a round trip.
		s.unacknowledged--
		s.pollAhead()
		return func() error { return ack.wait(ctx) }
	}
	return adapters.Delivery{
		Messages: messages, BeginAck: begin,
		Ack: func(ctx context.Context, mark adapters.Mark) error { return begin(ctx, mark)() },
	}
}

// Drain ends the polls, and leaves what they brought to later Receives. Only one
// batch can be acknowledged in a commit with its mark, so they cannot be given as
// one; and a Ferry neither times out nor counts what a link holds.
func (s *source) Drain(ctx context.Context) (adapters.Delivery, error) {
	s.mu.Lock()
	s.limit = adapters.Limit{}
	polls := s.polls
	s.mu.Unlock()
	if len(polls) == 0 {
		return adapters.Delivery{}, nil
	}
	last := polls[len(polls)-1]
	if _, err := s.call(ctx, link.Drain, link.Request{Receive: last.number}); err != nil {
		return adapters.Delivery{}, err
	}
	return adapters.Delivery{}, last.wait(ctx)
}

func (s *source) Check(ctx context.Context) (int64, error) {
	answer, err := s.call(ctx, link.Check, link.Request{})
	if err != nil {
		return 0, err
	}
	return answer.Backlog + answer.Delivered - s.given, nil
}
