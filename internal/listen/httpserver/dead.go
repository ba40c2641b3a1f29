package httpserver

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/control/api"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/deadletter"
)

func (c *call) letterFilter() deadletter.Choice {
	filter := deadletter.Choice{Origin: c.params.text("bridge"), Name: c.params.text("origin")}
	if given := c.params.text("reason"); given != "" {
		var err error
		if filter.Reason, err = deadletter.ParseReason(given); err != nil {
			c.params.mistake("%v", err)
		}
	}
	return filter
}

func (c *call) listDeadLetters() (api.DeadLetters, error) {
	after, id, filter := c.params.text("after"), c.params.text("id"), c.letterFilter()
	if after != "" && uuid.Validate(after) != nil {
		c.params.mistake(`after must be a dead letter's id, such as the "next" of the page before`)
	}
	return paged(c, func(limit queues.Limit) (api.DeadLetters, error) {
		return c.operator.Letters(c.ctx, filter, id, after, limit)
	})
}

func (c *call) showDeadLetter() (api.DeadLetter, error) {
	return paged(c, func(limit queues.Limit) (api.DeadLetter, error) { return c.operator.Letter(c.r.PathValue("id"), limit) })
}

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
		choices = append(choices, filter)
	}
	return choices, nil
}

func (c *call) purgeDeadLetters() (done api.Purged, err error) {
	choices, err := c.chosenLetters()
	if err == nil {
		done.Purged, err = control.Do(c.ctx, c.operator, c.terms, control.PurgeLetters{Choices: choices})
	}
	_, err = c.counted(done.Purged, err)
	return done, err
}

func (c *call) replayDeadLetters() (done api.Replayed, err error) {
	var to queues.Destination
	if _, given := c.params.given["to"]; given {
		// A topic would drop them if it had no subscription.
		if to = c.params.to(); to.Topic {
			c.params.mistake("to must be a queue, such as queue:errors")
		}
	}
	choices, err := c.chosenLetters()
	if err == nil {
		done, err = control.Do(c.ctx, c.operator, c.terms, control.ReplayLetters{Choices: choices, To: to})
	}
	_, err = c.counted(done.Replayed, err)
	return done, err
}
