package control

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/failure"
)

// countLetters also bounds each choice to the letters that it has counted.
func (s Service) countLetters(ctx context.Context, choices []deadletter.Choice, gate *effect.Gate) (all deadletter.Tally, _ error) {
	for i := range choices {
		choices[i].Before = gate.Bounds().Letter
		t, err := deadletter.Count(ctx, s.DB, choices[i])
		if err != nil {
			return all, err
		}
		choices[i].Before = t.Before
		all = deadletter.Tally{Letters: all.Letters + t.Letters, InDoubt: all.InDoubt + t.InDoubt, Damaged: all.Damaged + t.Damaged, Before: max(all.Before, t.Before)}
	}
	return all, nil
}

// PurgeLetters deletes the chosen dead letters.
func (s Service) PurgeLetters(ctx context.Context, choices []deadletter.Choice, gate *effect.Gate) (purged int64, err error) {
	t, err := s.countLetters(ctx, choices, gate)
	if err == nil {
		err = gate.Pass(effect.Finding{Effect: effect.Effect{Count: t.Letters}, Bounds: effect.Bounds{Letter: t.Before}})
	}
	for i := 0; i < len(choices) && err == nil; i++ {
		var n int64
		n, err = s.Office.Purge(ctx, choices[i])
		purged += n
	}
	return purged, err
}

// ReplayLetters sends the chosen dead letters to a queue or, if that has no name, back where
// they came from. An origin that does not take its own holds up no other.
func (s Service) ReplayLetters(ctx context.Context, choices []deadletter.Choice, to broker.Destination, gate *effect.Gate) (done api.Replayed, err error) {
	t, err := s.countLetters(ctx, choices, gate)
	if err != nil {
		return done, err
	}
	f := effect.Finding{Effect: effect.Effect{Count: t.Letters - t.Damaged}, Bounds: effect.Bounds{Letter: t.Before}}
	if t.InDoubt > 0 {
		f.Warn("Those that were in doubt (%d) may have arrived before, and then arrive twice.", t.InDoubt)
	}
	if t.Damaged > 0 {
		f.Warn("Damaged letters (%d) cannot be replayed, and stay.", t.Damaged)
	}
	if err := gate.Pass(f); err != nil {
		return done, err
	}
	done.Damaged, done.Later = t.Damaged, deadletter.Now()
	refused := map[[2]string]error{}
	for _, choice := range choices {
		n, failed := s.Office.Replay(ctx, choice, func(r deadletter.Revival) error {
			// Each id is a choice of its own, and must not overtake an earlier one either.
			origin := [2]string{r.Origin, r.Subscription}
			err := refused[origin]
			if err == nil {
				err = s.revive(ctx, r, to)
			}
			if err == nil {
				done.MayRepeat += r.InDoubt
			} else if choice.ID != "" {
				refused[origin] = err
			}
			return err
		})
		if done.Replayed, err = done.Replayed+n, cmp.Or(err, failed); failed != nil && !errors.Is(failed, deadletter.ErrOrigin) {
			return done, failed
		}
	}
	return done, err
}

func (s Service) revive(ctx context.Context, r deadletter.Revival, to broker.Destination) error {
	if to.Name != "" {
		return s.Broker.Revive(ctx, to, "", r)
	}
	origin, err := broker.ParseDestination(r.Origin)
	if err != nil || !strings.Contains(r.Origin, ":") {
		if err := s.ReviveBridge(ctx, r); err != nil {
			return cmp.Or(ctx.Err(), failure.Of(errors.Join(broker.ErrInUse, deadletter.ErrOrigin), "%v", err))
		}
	} else if err := s.Broker.Revive(ctx, origin, r.Subscription, r); err != nil {
		return failure.Of(errors.Join(err, deadletter.ErrOrigin), "%v; or replay to another queue, with --to (to=)", err)
	}
	return nil
}
