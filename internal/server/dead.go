package server

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/msgjson"
	"github.com/ferry/ferry/internal/spelling"
)

const (
	defaultPage = 100
	// pageBytes bounds an answer's memory. The message that crosses it is the last.
	pageBytes = 4 << 20
)

// page is the room that an answer has left.
type page struct{ items, bytes int }

func (p *page) take(m *message.Message) bool {
	if p.items <= 0 || p.bytes <= 0 {
		return false
	}
	p.items, p.bytes = p.items-1, p.bytes-m.Size()
	return true
}

func (s *Server) listDeadLetters(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	for name := range query {
		if name != "after" && name != "bridge" && name != "limit" {
			fail(w, http.StatusBadRequest, "unknown parameter %.200q; %s", name, spelling.Suggest(name, []string{"after", "bridge", "limit"}))
			return
		}
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPage)))
	if err != nil || limit < 1 || limit > api.MaxPage {
		fail(w, http.StatusBadRequest, "limit must be a number from 1 to %d", api.MaxPage)
		return
	}
	after, origin := query.Get("after"), query.Get("bridge")
	if after != "" && uuid.Validate(after) != nil {
		fail(w, http.StatusBadRequest, `after must be a dead letter's id, such as the "next" of the page before`)
		return
	}
	answer, room := api.DeadLetters{DeadLetters: []api.DeadLetter{}}, page{items: limit, bytes: pageBytes}
	err = deadletter.Scan(s.db, after, func(l deadletter.Letter) bool {
		switch {
		case origin != "" && l.Origin != origin:
		case room.take(l.Message):
			answer.DeadLetters = append(answer.DeadLetters, api.DeadLetter{
				ID: l.ID, Reason: string(l.Reason), Detail: l.Detail, Origin: l.Origin, At: l.At,
				Message: msgjson.Encode(l.Message, "", time.Now()),
			})
		default:
			answer.Next = &answer.DeadLetters[len(answer.DeadLetters)-1].ID
		}
		return answer.Next == nil && r.Context().Err() == nil
	})
	if err = cmp.Or(err, r.Context().Err()); err != nil {
		fail(w, http.StatusInternalServerError, "cannot read the dead letters: %v", err)
		return
	}
	reply(w, http.StatusOK, answer)
}
