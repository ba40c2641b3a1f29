package control

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
)

// Purge discards the selected messages that are not in flight.
func (s *Service) Purge(ctx context.Context, terms effect.Terms, from queues.Selection) (int64, error) {
	gate, err := effect.NewGate(terms)
	if err != nil {
		return 0, err
	}
	if err := s.passSelection(ctx, from, intake{}, gate); err != nil {
		return 0, err
	}
	return s.Broker.Purge(ctx, from, gate.Bounds().Queues)
}

// passSelection counts those in flight too, since a consumer may give them back at any moment.
// A purge has the zero intake.
func (s *Service) passSelection(ctx context.Context, from queues.Selection, to intake, gate *effect.Gate) error {
	if gate.IsOpen() {
		return nil
	}
	t, err := s.Broker.Count(ctx, from, gate.Bounds().Queues)
	if err != nil {
		return err
	}
	f := effect.Finding{Effect: effect.Effect{Count: t.Messages}, Bounds: effect.Bounds{Queues: t.Extent}}
	if t.InFlight > 0 {
		f.Warn("Those that are in flight (%d) stay, unless their consumers give them back first.", t.InFlight)
	}
	if reader := s.Roster.Readers()[queues.Selection{From: from.From, Subscription: from.Subscription}]; reader != "" && t.Messages > 0 {
		f.Warn("Bridge %s has yet to forward them, and its target will not get them.", reader)
	}
	to.warn(&f)
	return gate.Pass(f)
}

// DeleteDestination deletes a destination, which needs force while it has messages.
func (s *Service) DeleteDestination(ctx context.Context, terms effect.Terms, name queues.Destination, force bool) (int64, error) {
	return s.drop(ctx, queues.Selection{From: name}, force, terms)
}

// Unsubscribe deletes a subscription with its messages, unless it is a bridge's.
func (s *Service) Unsubscribe(ctx context.Context, terms effect.Terms, topic, subscription string) (int64, error) {
	from := queues.Selection{From: queues.Topic(topic), Subscription: subscription}
	if reader := s.Roster.Readers()[from]; reader != "" {
		return 0, failure.Of(queues.ErrInUse, "subscription %q is that of bridge %s, which would miss messages without it; purge it, or delete the bridge", subscription, reader)
	}
	return s.drop(ctx, from, true, terms)
}

func (s *Service) drop(ctx context.Context, what queues.Selection, force bool, terms effect.Terms) (discarded int64, err error) {
	gate, err := effect.NewGate(terms)
	if err != nil {
		return 0, err
	}
	_, err = s.Broker.Drop(ctx, what, func(t effect.Tally) error {
		if err := queues.MayDelete(what.From, t, force); err != nil {
			return err
		}
		if err := gate.Pass(effect.Finding{Effect: effect.Effect{Count: t.Messages}, State: fmt.Sprint(t.Extent)}); err != nil {
			return err
		}
		discarded = t.Messages
		return nil
	})
	return discarded, err
}
