package server

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/msgjson"
)

func (c *call) letterFilter() deadletter.Choice {
	filter := deadletter.Choice{Origin: c.params.text("bridge"), Name: c.params.text("origin")}
	filter.WithParts = filter.Name != "" && c.parts.Cluster != nil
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
	answer := api.DeadLetters{DeadLetters: []api.DeadLetter{}}
	room, err := c.newPage()
	if err != nil {
		return answer, err
	}
	err = deadletter.Scan(c.db, after, func(l deadletter.Letter) bool {
		switch {
		case !filter.Has(l), id != "" && id != l.ID && id != l.Message.ID:
		case room.take(l.Message):
			answer.DeadLetters = append(answer.DeadLetters, letterOf(l))
		case room.err == nil:
			answer.Next = &answer.DeadLetters[len(answer.DeadLetters)-1].ID
		}
		return answer.Next == nil && room.err == nil && c.ctx.Err() == nil
	})
	if err = cmp.Or(err, c.ctx.Err()); err != nil {
		return answer, fmt.Errorf("cannot read the dead letters: %w", err)
	}
	return answer, room.err
}

func (c *call) showDeadLetter() (api.DeadLetter, error) {
	l, err := c.findLetter(c.r.PathValue("id"))
	if err != nil {
		return api.DeadLetter{}, err
	}
	room, err := c.newPage()
	if err != nil || !room.take(l.Message) {
		return api.DeadLetter{}, cmp.Or(err, room.err)
	}
	return letterOf(*l), nil
}

func (c *call) findLetter(id string) (l *deadletter.Letter, err error) {
	if uuid.Validate(id) == nil {
		l, err = deadletter.Get(c.db, id)
	}
	if l == nil && err == nil {
		err = refuse(http.StatusNotFound, "there is no dead letter %.80q; take an id from the list of dead letters", id)
	}
	return l, err
}

func letterOf(l deadletter.Letter) api.DeadLetter {
	return api.DeadLetter{
		ID: l.ID, Reason: string(l.Reason), Detail: l.Detail, Origin: l.Origin, At: l.At, Message: msgjson.Encode(l.Message, "", time.Now()),
	}
}
