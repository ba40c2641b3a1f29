package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/msgjson"
	"github.com/ferry/ferry/internal/spelling"
)

// maxRequest is far above any resolution. A larger body is refused.
const maxRequest = 4 << 10

func (s *Server) listBridges(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, api.Bridges{Bridges: s.engine.Statuses()})
}

// find gives the status of the request's bridge, which may be an orphan. If there
// is none, it answers the request.
func (s *Server) find(w http.ResponseWriter, r *http.Request) (status bridge.Status, found bool) {
	name := r.PathValue("name")
	if b := s.engine.Bridge(name); b != nil {
		return b.Status(), true
	}
	var names []string
	for _, status := range s.engine.Statuses() {
		if status.Name == name {
			return status, true
		}
		names = append(names, status.Name)
	}
	hint := "this instance has none"
	if len(names) > 0 {
		hint = spelling.Suggest(name, names)
	}
	fail(w, http.StatusNotFound, "there is no bridge called %.200q; %s", name, hint)
	return status, false
}

func (s *Server) showBridge(w http.ResponseWriter, r *http.Request) {
	if status, found := s.find(w, r); found {
		reply(w, http.StatusOK, status)
	}
}

func (s *Server) showDoubt(w http.ResponseWriter, r *http.Request) {
	status, found := s.find(w, r)
	if !found {
		return
	}
	var doubt *bridge.Doubt
	if b := s.engine.Bridge(status.Name); b != nil {
		doubt = b.Doubt()
	}
	answer := api.Doubt{Messages: []json.RawMessage{}}
	if doubt != nil {
		answer.InDoubt, answer.Why, answer.Stranger, answer.Count = true, doubt.Why, doubt.Stranger, len(doubt.Messages)
		room := page{items: defaultPage, bytes: pageBytes}
		for _, m := range doubt.Messages {
			if !room.take(m) {
				break
			}
			answer.Messages = append(answer.Messages, msgjson.Encode(m, "", time.Now()))
		}
	}
	reply(w, http.StatusOK, answer)
}

func (s *Server) resolve(w http.ResponseWriter, r *http.Request) {
	status, found := s.find(w, r)
	if !found {
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if errors.As(err, new(*http.MaxBytesError)) {
		fail(w, http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", maxRequest)
		return
	}
	// A map, so that an unknown field is seen.
	var fields map[string]bridge.Decision
	err = errors.Join(err, json.Unmarshal(body, &fields))
	decision := fields["decision"]
	if err != nil || len(fields) != 1 || decision != bridge.Resend && decision != bridge.Skip {
		fail(w, http.StatusBadRequest, `the body must be {"decision": "resend"} or {"decision": "skip"}`)
		return
	}
	b := s.engine.Bridge(status.Name)
	if err = bridge.ErrNoDoubt; b != nil {
		err = b.Resolve(decision)
	}
	switch {
	case errors.Is(err, bridge.ErrNoDoubt):
		fail(w, http.StatusConflict, "bridge %s is %s: %v", status.Name, status.State, err)
	case err != nil:
		fail(w, http.StatusInternalServerError, "bridge %s: %v", status.Name, err)
	default:
		reply(w, http.StatusOK, b.Status())
	}
}
