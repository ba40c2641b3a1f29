package control

import (
	"context"
	"fmt"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/hub"
)

// Purge discards the selected messages that are not in flight.
func (s Service) Purge(ctx context.Context, from broker.Selection, gate *effect.Gate) (int64, error) {
	if err := s.passSelection(ctx, from, intake{}, gate); err != nil {
		return 0, err
	}
	return s.Broker.Purge(ctx, from, gate.Bounds().Queues)
}

// passSelection counts those in flight too, since a consumer may give them back at any moment.
// A purge has the zero intake.
func (s Service) passSelection(ctx context.Context, from broker.Selection, to intake, gate *effect.Gate) error {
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
	if reader := s.Roster.Readers()[broker.Selection{From: from.From, Subscription: from.Subscription}]; reader != "" && t.Messages > 0 {
		f.Warn("Bridge %s has yet to forward them, and its target will not get them.", reader)
	}
	to.warn(&f)
	return gate.Pass(f)
}

// Delete deletes a destination, which needs force while it has messages.
func (s Service) Delete(ctx context.Context, name broker.Destination, force bool, gate *effect.Gate) (int64, error) {
	return s.drop(ctx, broker.Selection{From: name}, force, gate)
}

// Unsubscribe deletes a subscription with its messages, unless it is a bridge's.
func (s Service) Unsubscribe(ctx context.Context, topic, subscription string, gate *effect.Gate) (int64, error) {
	from := broker.Selection{From: broker.Topic(topic), Subscription: subscription}
	if reader := s.Roster.Readers()[from]; reader != "" {
		return 0, failure.Of(broker.ErrInUse, "subscription %q is that of bridge %s, which would miss messages without it; purge it, or delete the bridge", subscription, reader)
	}
	return s.drop(ctx, from, true, gate)
}

func (s Service) drop(ctx context.Context, what broker.Selection, force bool, gate *effect.Gate) (discarded int64, err error) {
	_, err = s.Broker.Drop(ctx, what, func(t effect.Tally) error {
		if err := hub.Inner.MayDelete(what.From, t, force); err != nil {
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
