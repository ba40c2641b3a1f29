package server

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/msgjson"
)

func (c *call) listDeadLetters() (any, error) {
	after, bridge, name := c.params.text("after"), c.params.text("bridge"), c.params.text("origin")
	if after != "" && uuid.Validate(after) != nil {
		c.params.mistake(`after must be a dead letter's id, such as the "next" of the page before`)
	}
	room, err := c.newPage()
	if err != nil {
		return nil, err
	}
	// An imported destination's letters come from its queue and from its bridge.
	named := []string{name, "queue:" + name, "topic:" + name, imported.Prefix + name}
	answer := api.DeadLetters{DeadLetters: []api.DeadLetter{}}
	err = deadletter.Scan(c.db, after, func(l deadletter.Letter) bool {
		switch {
		case bridge != "" && l.Origin != bridge, name != "" && !slices.Contains(named, l.Origin):
		case room.take(l.Message):
			answer.DeadLetters = append(answer.DeadLetters, api.DeadLetter{
				ID: l.ID, Reason: string(l.Reason), Detail: l.Detail, Origin: l.Origin, At: l.At,
				Message: msgjson.Encode(l.Message, "", time.Now()),
			})
		default:
			answer.Next = &answer.DeadLetters[len(answer.DeadLetters)-1].ID
		}
		return answer.Next == nil && c.ctx.Err() == nil
	})
	if err = cmp.Or(err, c.ctx.Err()); err != nil {
		return nil, fmt.Errorf("cannot read the dead letters: %w", err)
	}
	return answer, nil
}
