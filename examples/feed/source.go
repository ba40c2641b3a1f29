package main

import (
	"context"
	"strconv"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// source reads a feed as a log. It is exactly-once for the price of one line:
// each delivery's State is the position, and the engine stores the two together.
type source struct {
	*client
	position int64
}

func sourceCaps(e adapters.Endpoint) adapters.SourceCaps {
	return adapters.SourceCaps{Caps: qos.Caps{
		Name: "feed " + e.Path, Best: qos.ExactlyOnce, Means: "the position is stored with the batch",
		Limits: []string{"a feed that is replaced by a longer one is not noticed"},
	}}
}

func (s *source) Caps() adapters.SourceCaps { return sourceCaps(s.link.Endpoint) }

func (s *source) Recover(ctx context.Context, c adapters.Checkpoint) (_ adapters.Proof, err error) {
	if c.State != nil {
		if s.position, err = strconv.ParseInt(string(c.State), 10, 64); err != nil {
			return adapters.Proof{}, err
		}
	}
	backlog, err := s.Check(ctx)
	if err == nil && backlog < 0 {
		s.link.Warn("feed " + s.link.Endpoint.Path + " has been emptied, so it is read from its start")
		s.position = 0
	}
	return adapters.Proof{State: strconv.AppendInt(nil, s.position, 10)}, err
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	for {
		call, cancel := context.WithTimeout(ctx, s.link.Timeout)
		p, err := s.get(call, s.position, limit.Messages)
		cancel()
		if err != nil && ctx.Err() == nil {
			return adapters.Delivery{}, err
		}
		if err == nil && len(p.Events) > 0 {
			return s.deliver(p.Events, limit), nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return adapters.Delivery{}, nil
		}
	}
}

func (s *source) deliver(events [][]byte, limit adapters.Limit) adapters.Delivery {
	d := adapters.Delivery{Ack: func(context.Context, adapters.Mark) error { return nil }}
	for bytes := 0; len(events) > 0 && bytes < limit.Bytes; events = events[1:] {
		m := message.Message{Body: events[0]}
		d.Messages, bytes = append(d.Messages, m), bytes+m.Size()
		s.position++
	}
	d.State = strconv.AppendInt(nil, s.position, 10)
	return d
}

// Drain gives nothing, since this source never reads ahead.
func (s *source) Drain(context.Context) (adapters.Delivery, error) { return adapters.Delivery{}, nil }

func (s *source) Check(ctx context.Context) (backlog int64, err error) {
	p, err := s.get(ctx, 0, 0)
	return p.Total - s.position, err
}
