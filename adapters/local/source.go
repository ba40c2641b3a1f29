package local

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
)

type source struct {
	*end
	caps     adapters.SourceCaps
	consumer *broker.Consumer
}

func (s *source) Caps() adapters.SourceCaps { return s.caps }

func (s *source) Recover(_ context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	proof, err := s.recover(checkpoint)
	if err != nil || proof.Stranger != "" {
		return proof, err
	}
	options := broker.ConsumerOptions{Selector: s.link.Selector}
	if s.destination.Topic && s.link.Durable {
		options.Subscription, options.Durable = s.link.Subscription, true
		if proof.State != nil && bytes.Equal(proof.State, checkpoint.State) && !s.subscribed() {
			s.link.Warn(fmt.Sprintf("subscription %q of %s is gone, deleted or expired; what was sent since the last connection is missing", s.link.Subscription, s.destination))
		}
	}
	s.consumer, err = s.session.Consume(s.destination, options)
	return proof, locked(err)
}

func (s *source) subscribed() bool {
	status, _ := s.broker.Status(s.destination) // a missing topic has none
	return slices.ContainsFunc(status.Backlogs, func(b broker.Backlog) bool { return b.Subscription == s.link.Subscription })
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	batch, err := s.consumer.ReceiveBatch(ctx, broker.Limit{Messages: limit.Messages, Bytes: limit.Bytes, Wait: math.MaxInt64})
	if len(batch) == 0 {
		if ctx.Err() != nil {
			err = nil
		}
		return adapters.Delivery{}, err
	}
	messages := make([]message.Message, len(batch))
	for i := range batch {
		messages[i], batch[i].Message = batch[i].Message, message.Message{}
	}
	begin := func(ctx context.Context, mark adapters.Mark) func() error {
		wait, err := s.session.Submit(ctx, broker.Transaction{Acks: batch, Note: s.note(mark)})
		if err != nil {
			s.session.Close() // so that no later ack takes effect
			return func() error { return err }
		}
		return wait
	}
	return adapters.Delivery{
		Messages: messages, BeginAck: begin,
		Ack: func(ctx context.Context, mark adapters.Mark) error { return begin(ctx, mark)() },
	}, nil
}

// Drain has nothing to give, since nothing is delivered ahead.
func (s *source) Drain(context.Context) (adapters.Delivery, error) { return adapters.Delivery{}, nil }

func (s *source) Check(context.Context) (int64, error) {
	if s.consumer == nil {
		return 0, nil
	}
	return s.consumer.Backlog(), nil
}
