package control

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// countLetters also bounds each choice to the letters that it has counted.
func (s *Service) countLetters(ctx context.Context, choices []deadletter.Choice, gate *effect.Gate) (all deadletter.Tally, _ error) {
	all.Replayable = map[deadletter.Home]int64{}
	for i := range choices {
		if id := choices[i].ID; id != "" {
			if _, err := s.findLetter(id); err != nil {
				return all, err
			}
		}
		choices[i].Before, choices[i].WithParts = gate.Bounds().Letter, s.Cluster != nil
		t, err := deadletter.Count(ctx, s.DB, choices[i])
		if err != nil {
			return all, err
		}
		choices[i].Before = t.Before
		all.Letters, all.InDoubt, all.Damaged, all.Before = all.Letters+t.Letters, all.InDoubt+t.InDoubt, all.Damaged+t.Damaged, max(all.Before, t.Before)
		for home, n := range t.Replayable {
			all.Replayable[home] += n
		}
	}
	return all, nil
}

// PurgeLetters deletes the chosen dead letters.
type PurgeLetters struct {
	byCoordinator
	Choices []deadletter.Choice
}

func (c PurgeLetters) run(ctx context.Context, s *Service, gate *effect.Gate) (purged int64, err error) {
	choices := c.Choices
	t, err := s.countLetters(ctx, choices, gate)
	if err == nil {
		err = gate.Pass(effect.Finding{Effect: effect.Effect{Count: t.Letters}, Bounds: effect.Bounds{Letter: t.Before}})
	}
	for i := 0; i < len(choices) && err == nil; i++ {
		var n int64
		n, err = s.Remover.Purge(ctx, choices[i])
		purged += n
	}
	return purged, err
}

// ReplayLetters sends the chosen dead letters to a queue or, if that has no name, back where
// they came from. An origin that does not take its own holds up no other.
type ReplayLetters struct {
	byCoordinator
	Choices []deadletter.Choice
	To      queues.Destination
}

func (c ReplayLetters) run(ctx context.Context, s *Service, gate *effect.Gate) (done api.Replayed, err error) {
	choices, to := c.Choices, c.To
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
	if to.Name != "" && f.Count > 0 {
		there, err := s.intakeOf(to)
		if err != nil {
			return done, err
		}
		there.warn(&f)
	} else if !gate.IsOpen() {
		if n := s.homeless(t.Replayable); n > 0 {
			f.Warn("Those whose origin is gone or paused (%d) stay. Replay them to a queue.", n)
		}
	}
	if err := gate.Pass(f); err != nil {
		return done, err
	}
	done.Damaged, done.Later = t.Damaged, deadletter.Now()
	refused := map[deadletter.Home]error{}
	for _, choice := range choices {
		n, failed := s.Remover.Replay(ctx, choice, func(r deadletter.Replay) error {
			// Each id is a choice of its own, and must not overtake an earlier one either.
			origin := deadletter.Home{Origin: r.Origin, Subscription: r.Subscription}
			err := refused[origin]
			if err == nil {
				err = s.replay(ctx, r, to)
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

// homeless counts the letters that their origins would refuse.
func (s *Service) homeless(letters map[deadletter.Home]int64) (n int64) {
	takes := map[string]func(subscription string) bool{}
	for home, count := range letters {
		if takes[home.Origin] == nil {
			takes[home.Origin] = s.takesBack(home.Origin)
		}
		if !takes[home.Origin](home.Subscription) {
			n += count
		}
	}
	return n
}

// takesBack asks an origin once, however many subscriptions it has.
func (s *Service) takesBack(origin string) func(subscription string) bool {
	to, isDestination := destinationOf(origin)
	if !isDestination {
		isDefined := s.Roster.Defines(origin)
		return func(string) bool { return isDefined }
	}
	there, err := s.intakeOf(to)
	present := map[string]bool{"": true}
	for _, b := range there.Backlogs {
		present[b.Subscription] = true
	}
	return func(subscription string) bool { return err == nil && present[subscription] }
}

// destinationOf is false of a journal's origin.
func destinationOf(origin string) (queues.Destination, bool) {
	d, err := queues.ParseDestination(origin)
	return d, err == nil && strings.Contains(origin, ":")
}

func (s *Service) replay(ctx context.Context, r deadletter.Replay, to queues.Destination) error {
	if to.Name != "" {
		return s.Broker.Replay(ctx, to, "", r)
	}
	if origin, isDestination := destinationOf(r.Origin); !isDestination {
		inJournal := s.Roster.Replay
		if s.Cluster != nil {
			inJournal = s.Cluster.ReplayBridge
		}
		if err := inJournal(ctx, r); err != nil {
			return cmp.Or(ctx.Err(), failure.Of(errors.Join(queues.ErrInUse, deadletter.ErrOrigin), "%v", err))
		}
	} else if err := s.Broker.Replay(ctx, origin, r.Subscription, r); err != nil {
		return failure.Of(errors.Join(err, deadletter.ErrOrigin), "%v; or replay to another queue, with --to (to=)", err)
	}
	return nil
}
