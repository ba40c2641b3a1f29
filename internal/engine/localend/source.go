package localend

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/wire/link"
)

type source struct {
	*end
	caps     adapters.SourceCaps
	remote   bool
	consumer provider.Consumer
}

func (s *source) Caps() adapters.SourceCaps { return s.caps }

func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	if err := s.begin(); err != nil {
		return adapters.Proof{}, err
	}
	defer context.AfterFunc(ctx, s.session.Close)() // which ends a wait for a cluster's member
	proof, err := s.prove(checkpoint)
	if err != nil || proof.Stranger != "" {
		return proof, err
	}
	options := queues.ConsumerOptions{Selector: s.link.Selector}
	if s.destination.Topic && s.link.Durable {
		options.Subscription, options.Durable = s.link.Subscription, true
	}
	if proof.State != nil {
		proof.State = s.noteSubscription(proof.State, checkpoint.State, options.Durable)
	}
	s.consumer, err = s.session.Consume(s.destination, options)
	return proof, locked(err)
}

// subscriptionMark ends the part of a state that names the store and the link. The durable
// subscription that was read follows it, in words.
const subscriptionMark = "\n"

const leftBehind = " is left behind; unless another reads it, it keeps its backlog and fills until it is deleted"

// LeftBehind gives the subscription that a warning says is left behind, if it says so. That
// cause outlasts the connection that found it, so whoever shows the warning looks for its end.
func LeftBehind(warning string) (topic queues.Destination, subscription string, is bool) {
	var name string
	if _, err := fmt.Sscanf(warning, "subscription %q of topic:%s", &subscription, &name); err != nil {
		return topic, "", false
	}
	return queues.Topic(name), subscription, strings.HasSuffix(warning, leftBehind)
}

// noteSubscription adds the subscription to state, and warns of what became of the former one.
func (s *source) noteSubscription(state, before []byte, durable bool) []byte {
	var present string
	if durable {
		present = fmt.Sprintf("subscription %q of %s", s.link.Subscription, s.destination)
		state = append(state, subscriptionMark+present...)
	}
	switch _, former, _ := strings.Cut(string(before), subscriptionMark); {
	case former == "":
	case former != present:
		s.link.Warn(former + leftBehind)
	case bytes.Equal(state, before) && !s.subscribed():
		s.link.Warn(former + " is gone, deleted or expired; what was sent since the last connection is missing")
	}
	return state
}

func (s *source) subscribed() bool {
	status, _ := s.broker.Status(s.destination) // a missing topic has none
	return slices.ContainsFunc(status.Backlogs, func(b queues.Backlog) bool { return b.Subscription == s.link.Subscription })
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	return s.ReceiveWithin(ctx, limit, nil)
}

var _ engine.MeteredSource = &source{}

func (s *source) ReceiveWithin(ctx context.Context, limit adapters.Limit, loan *budget.Loan) (adapters.Delivery, error) {
	wanted := queues.Limit{Messages: limit.Messages, Bytes: limit.Bytes, Wait: math.MaxInt64}
	if s.remote {
		// The batch and the message that crosses its bytes must fit in one frame.
		wanted.Largest, wanted.SetAside = link.MaxBatch+link.MaxMessage-limit.Bytes, true
	}
	batch, err := s.consumer.ReceiveWithin(ctx, wanted, loan)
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
		wait, err := s.session.Submit(ctx, queues.Transaction{Acks: batch, Terms: queues.Terms{Note: s.note(mark)}})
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
