package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

// partsOf gives the parts of a distributed imported destination, each of which is an imported
// destination at its holder. Anything else is its own only part.
func (s *Service) partsOf(what Named) (parts []Named) {
	if s.Cluster != nil && what.Imported {
		for _, name := range s.Cluster.Parts(what.Name) {
			parts = append(parts, Named{name, true})
		}
	}
	if len(parts) < 2 {
		return []Named{what}
	}
	return parts
}

// isGone is true of an orphan's part that is empty.
func isGone(err error) bool { return errors.Is(err, saf.ErrNotFound) }

// atParts makes a call at each part that is there, up to the first failure. terms are nil for a call
// that passes no gate.
func atParts[A any](ctx context.Context, s *Service, terms *effect.Terms, what Named, call func(Named) Call[A]) (answers []A, err error) {
	parts := s.partsOf(what)
	each := slices.Repeat([]effect.Terms{*cmp.Or(terms, &effect.Terms{})}, len(parts))
	if terms != nil && len(parts) > 1 {
		if each, err = tryParts(ctx, s, *terms, parts, call); err != nil {
			return nil, err
		}
	}
	var gone error
	for i, part := range parts {
		answer, err := Do(ctx, s, each[i], call(part))
		if isGone(err) {
			gone = err
			continue
		}
		if answers = append(answers, answer); err != nil {
			return answers, err
		}
	}
	if len(answers) == 0 {
		return nil, gone
	}
	return answers, nil
}

// tryParts makes a dry run at each part before any acts, so that a refusal changes nothing. It
// gives each part's terms. The whole's token is those of its parts.
func tryParts[A any](ctx context.Context, s *Service, whole effect.Terms, parts []Named, call func(Named) Call[A]) (each []effect.Terms, _ error) {
	const between, gone = ".", "-"
	shown := strings.Split(whole.Expect, between)
	if whole.Expect != "" && len(shown) != len(parts) {
		return nil, effect.ErrToken
	}
	sum, tokens := &effect.DryRun{Effect: effect.Effect{Warnings: []string{}}}, []string{}
	for i, part := range parts {
		terms := effect.Terms{Operation: whole.Operation + " " + part.Name}
		if whole.Expect != "" && shown[i] != gone {
			terms.Expect = shown[i]
		}
		each, terms.DryRun = append(each, terms), true
		_, err := Do(ctx, s, terms, call(part))
		found, isThere := errors.AsType[*effect.DryRun](err)
		switch {
		case isThere:
		case isGone(err) && (i < len(parts)-1 || slices.ContainsFunc(tokens, func(token string) bool { return token != gone })):
			found = &effect.DryRun{Effect: effect.Effect{Expect: gone}}
		default:
			return nil, err
		}
		if whole.Expect != "" && shown[i] == gone && !found.IsNone() {
			return nil, effect.Changed("part %s has messages that the dry run did not show", part.Name)
		}
		sum.Count, sum.Uncounted = sum.Count+found.Count, sum.Uncounted || found.Uncounted
		sum.Warnings, tokens = slices.Compact(append(sum.Warnings, found.Warnings...)), append(tokens, found.Expect)
	}
	if sum.Expect = strings.Join(tokens, between); whole.DryRun {
		return nil, sum
	}
	return each, nil
}

type pauseCall struct {
	Named
	Sides  queues.Pause
	Paused bool
}

func (c pauseCall) run(_ context.Context, s *Service, _ *effect.Gate) (none struct{}, _ error) {
	if c.Paused {
		return none, s.Agent.Pause(c.Name, c.Sides)
	}
	return none, s.Agent.Resume(c.Name, c.Sides)
}

// PauseImported pauses or resumes these sides of an imported destination.
func (s *Service) PauseImported(ctx context.Context, name string, sides queues.Pause, paused bool) error {
	_, err := atParts(ctx, s, nil, Named{name, true}, func(part Named) Call[struct{}] { return pauseCall{part, sides, paused} })
	return err
}
