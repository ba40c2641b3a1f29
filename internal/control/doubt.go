package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
)

// Doubt gives what is in doubt, with a page of its messages.
func (s *Service) Doubt(ctx context.Context, what Named, page Page) (api.Doubt, error) {
	return Do(ctx, s, effect.Terms{}, doubtCall{s.firstInDoubt(what), page})
}

// Resolve settles what Doubt gives, and says how many messages that was.
func (s *Service) Resolve(ctx context.Context, terms effect.Terms, what Named, decision engine.Decision) (int64, error) {
	part := s.firstInDoubt(what)
	terms.Operation += " " + part.Name
	return Do(ctx, s, terms, resolveCall{part, decision})
}

// firstInDoubt has an operator see and settle one part at a time.
func (s *Service) firstInDoubt(what Named) Named {
	parts := s.partsOf(what)
	if len(parts) > 1 {
		for _, status := range s.allForwarders().Imported {
			if part := (Named{status.Name, true}); status.State == engine.InDoubt && slices.Contains(parts, part) {
				return part
			}
		}
	}
	return parts[0]
}

type doubtCall struct {
	Named
	Page Page
}

func (c doubtCall) run(_ context.Context, s *Service, _ *effect.Gate) (answer api.Doubt, _ error) {
	b, _, err := c.find(s)
	if err != nil {
		return answer, err
	}
	var messages []*message.Message
	if b != nil {
		if d := b.Doubt(); d != nil {
			answer, messages = api.Doubt{InDoubt: true, Why: d.Why, Stranger: d.Stranger, Target: d.Target, Count: len(d.Messages)}, d.Messages
		}
	}
	answer.Browsed, err = c.Page.of("", func(yield func(queues.Browsed, error) bool) {
		for i := c.Page.After; i < uint64(len(messages)) && yield(queues.Browsed{Message: *messages[i], Position: i + 1}, nil); {
			i++
		}
	})
	return answer, err
}

type resolveCall struct {
	Named
	Decision engine.Decision
}

func (c resolveCall) run(_ context.Context, s *Service, gate *effect.Gate) (int64, error) {
	b, status, err := c.find(s)
	if err != nil {
		return 0, err
	}
	settled := 0
	if err = engine.ErrNoDoubt; b != nil {
		settled, err = b.ResolveIf(c.Decision, func(d *engine.Doubt) error { return gate.Pass(c.finding(d)) })
	}
	if errors.Is(err, engine.ErrNoDoubt) {
		err = fmt.Errorf("%s is %s: %w", status.Name, status.State, err)
	}
	return int64(settled), err
}

func (c resolveCall) finding(d *engine.Doubt) (f effect.Finding) {
	f.Count, f.State = int64(len(d.Marks)), fmt.Sprint(d.Stranger, d.Marks)
	if !d.Stranger {
		return f
	}
	f.Warn("This store takes the bridge over. Stop any other Ferry that runs it first.")
	again := d.Pending
	if c.Decision == engine.Skip {
		again -= f.Count
	}
	if again > 0 {
		f.Warn("The journal's backlog (%d) is sent. If this store was restored or copied, those messages may arrive twice.", again)
	}
	f.Warn("A source that is a log is read on from this store's position, so what has been forwarded since may arrive twice.")
	return f
}
