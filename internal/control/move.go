package control

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/wire/selector"
)

// Move sends the selected messages that are not in flight to another destination.
func (s *Service) Move(ctx context.Context, terms effect.Terms, from queues.Selection, to queues.Destination) (int64, error) {
	gate, err := effect.NewGate(terms)
	if err != nil {
		return 0, err
	}
	there, err := s.mayMove(from.From, to, s.Broker.Browse(ctx, from, 0))
	if err != nil {
		return 0, err
	}
	if err := s.passSelection(ctx, from, there, gate); err != nil {
		return 0, err
	}
	return s.Broker.Move(ctx, from, to, gate.Bounds().Queues)
}

// MoveImported moves an imported destination's messages, and with force those in doubt too.
func (s *Service) MoveImported(ctx context.Context, terms effect.Terms, name string, to queues.Destination, force bool) (moved int64, _ error) {
	all, err := atParts(ctx, s, &terms, Named{name, true}, func(part Named) Call[int64] { return moveCall{part, to, force} })
	for _, n := range all {
		moved += n
	}
	return moved, err
}

type moveCall struct {
	Named
	To    queues.Destination
	Force bool
}

func (c moveCall) run(ctx context.Context, s *Service, gate *effect.Gate) (int64, error) {
	if _, err := s.Agent.Status(c.Name); err != nil {
		return 0, err
	}
	approve := func() error { return s.passImported(ctx, c.Name, c.To, c.Force, gate) }
	// A dry run and most refusals end here, before the forwarding is disturbed.
	if err := approve(); err != nil {
		return 0, err
	}
	return s.Agent.MoveWithin(ctx, c.Name, c.To, c.Force, gate.Bounds().Queues, approve)
}

func (s *Service) passImported(ctx context.Context, name string, to queues.Destination, force bool, gate *effect.Gate) error {
	there, err := s.mayMove(queues.Queue(name), to, s.Agent.Browse(ctx, name, 0))
	if err != nil || gate.IsOpen() {
		return err
	}
	queued, err := s.Broker.Count(ctx, queues.Selection{From: queues.Queue(name)}, gate.Bounds().Queues)
	if err != nil && !errors.Is(err, queues.ErrNotFound) { // an orphan's queue is gone once it is empty
		return err
	}
	// The journal goes whole, so a later arrival that has got that far raises the count.
	taken, err := journal.Peek(s.DB, schema.Imported+name)
	if err != nil {
		return err
	}
	f := effect.Finding{Effect: effect.Effect{Count: queued.Messages + taken.Books.Pending}, Bounds: effect.Bounds{Queues: queued.Extent}}
	if force {
		f.Warn("Messages that were sent to the target and never answered are moved too, and may then be in both places.")
	}
	there.warn(&f)
	return gate.Pass(f)
}

// mayMove refuses a destination that would not keep every one of the messages.
func (s *Service) mayMove(from, to queues.Destination, messages iter.Seq2[queues.Browsed, error]) (intake, error) {
	if to == from {
		return intake{}, failure.Of(queues.ErrInvalid, "the messages are in %s already; name another destination", to)
	}
	status, err := s.intakeOf(to)
	if err != nil || !to.Topic {
		return status, err
	}
	return status, selectsAll(to, status.Backlogs, messages)
}

func selectsAll(to queues.Destination, subscriptions []queues.Backlog, messages iter.Seq2[queues.Browsed, error]) (err error) {
	switch {
	case slices.ContainsFunc(subscriptions, func(b queues.Backlog) bool { return b.Selector == "" }):
		return nil
	case len(subscriptions) == 0:
		return failure.Of(queues.ErrNotFound, "%s has no subscription, so the messages would be lost; subscribe first, or name a queue", to)
	}
	selectors := make([]*selector.Selector, len(subscriptions))
	for i, b := range subscriptions {
		if selectors[i], err = selector.Parse(b.Selector); err != nil {
			return err
		}
	}
	var unwanted, all int64
	for m, err := range messages {
		if all++; err != nil {
			return err
		}
		if !slices.ContainsFunc(selectors, func(one *selector.Selector) bool { return one.Matches(&m.Message) }) {
			unwanted++
		}
	}
	if unwanted > 0 {
		return failure.Of(queues.ErrInUse, "no subscription of %s selects %d of the %d messages, so they would be lost; subscribe to them, move fewer, or name a queue", to, unwanted, all)
	}
	return nil
}
