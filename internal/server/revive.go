package server

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/deadletter"
)

// chosenLetters gives a choice for each id, oldest first, or else one for the filters.
// It never takes a missing or empty filter to mean all.
func (c *call) chosenLetters() (choices []deadletter.Choice, err error) {
	filter, all := c.letterFilter(), c.params.flag("all", false)
	ids := strings.FieldsFunc(c.params.text("id"), func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range []string{"id", "origin", "bridge", "reason"} {
		if value, given := c.params.given[name]; given && strings.Trim(value, ", ") == "" {
			c.params.mistake("%s is empty; give it a value, or leave it out", name)
		}
	}
	if len(ids) == 0 && filter == (deadletter.Choice{}) && !all {
		c.params.mistake("no dead letters are chosen; give id, origin, bridge or reason, or all=true")
	}
	if len(ids) == 0 || c.params.err != nil {
		return []deadletter.Choice{filter}, c.params.err
	}
	slices.Sort(ids)
	for _, filter.ID = range slices.Compact(ids) {
		if _, err := c.findLetter(filter.ID); err != nil {
			return nil, err
		}
		choices = append(choices, filter)
	}
	return choices, nil
}

func (c *call) purgeDeadLetters() (done api.Purged, err error) {
	choices, err := c.chosenLetters()
	for i := 0; i < len(choices) && err == nil; i++ {
		var n int64
		n, err = c.parts.Office.Purge(c.ctx, choices[i])
		done.Purged += n
	}
	_, err = c.counted(done.Purged, err)
	return done, err
}

func (c *call) replayDeadLetters() (done api.Replayed, err error) {
	var to broker.Destination
	if _, given := c.params.given["to"]; given {
		// A topic would drop them if it had no subscription.
		if to = c.params.to(); to.Topic {
			c.params.mistake("to must be a queue, such as queue:errors")
		}
	}
	choices, err := c.chosenLetters()
	for i := 0; i < len(choices) && err == nil; i++ {
		err = c.replay(choices[i], to, &done)
	}
	_, err = c.counted(done.Replayed, err)
	return done, err
}

func (c *call) replay(choice deadletter.Choice, to broker.Destination, done *api.Replayed) error {
	n, err := c.parts.Office.Replay(c.ctx, choice, func(r deadletter.Revival) error {
		err := c.revive(r, to)
		if err == nil {
			done.MayRepeat += r.InDoubt
		}
		return err
	})
	if done.Replayed += n; err != nil {
		return err
	}
	damaged, err := deadletter.CountDamaged(c.ctx, c.db, choice)
	done.Damaged += damaged
	return err
}

// revive sends letters to a queue or, if that has no name, back where they came from.
func (c *call) revive(r deadletter.Revival, to broker.Destination) error {
	if to.Name != "" {
		return c.parts.Broker.Revive(c.ctx, to, "", r)
	}
	origin, err := broker.ParseDestination(r.Origin)
	if err != nil || !strings.Contains(r.Origin, ":") {
		revive := c.parts.Roster.Revive
		if c.parts.Cluster != nil {
			revive = c.parts.Cluster.ReviveBridge
		}
		if err := revive(c.ctx, r); err != nil {
			return cmp.Or(c.ctx.Err(), refuse(http.StatusConflict, "%v", err))
		}
		return nil
	}
	if err := c.parts.Broker.Revive(c.ctx, origin, r.Subscription, r); err != nil {
		return fmt.Errorf("%w; or replay to another queue, with --to (to=)", err)
	}
	return nil
}
