package server

import (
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
	if err == nil {
		done.Purged, err = c.operator.PurgeLetters(c.ctx, choices, c.gate)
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
	if err == nil {
		done, err = c.operator.ReplayLetters(c.ctx, choices, to, c.gate)
	}
	_, err = c.counted(done.Replayed, err)
	return done, err
}
