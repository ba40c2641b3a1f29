package linkserver

import (
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/link"
	"github.com/ferry/ferry/qos"
)

// rivalGrace lets the news of a dead client arrive before its successor is told to stand by.
const rivalGrace = time.Second

var errNotRecovered = errors.New("a session must recover once, before anything else")

func (s *session) recover(request link.Request) (answer link.Answer, err error) {
	if s.recovering.Swap(true) {
		return answer, errNotRecovered
	}
	s.replacePredecessors(request)
	if request.Level == qos.ExactlyOnce || s.source != nil {
		s.awaitRivals()
	}
	s.h.dropSilent(s.link)

	checkpoint := adapters.Checkpoint{
		Level: request.Level, Journal: request.Journal, Last: adapters.Mark(request.Last), State: request.State, TakeOver: request.TakeOver,
	}
	for _, mark := range request.Unanswered {
		checkpoint.Unanswered = append(checkpoint.Unanswered, adapters.Item{Mark: adapters.Mark(mark)})
	}
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.life.Err() != nil {
		return answer, context.Cause(s.life)
	}
	proof, err := s.local.Recover(s.life, checkpoint)
	s.ready.Store(err == nil && proof.Stranger == "")
	answer = link.Answer{Outcomes: link.Spell(proof.Outcomes), Doubt: proof.Doubt, Stranger: proof.Stranger, State: proof.State}
	for _, mark := range proof.Marks {
		answer.Marks = append(answer.Marks, link.Mark(mark))
	}
	return answer, err
}

func (s *session) serves(l adapters.Link) bool {
	return s.link.Name == l.Name && s.link.Endpoint.Scheme == l.Endpoint.Scheme && s.link.Endpoint.Path == l.Endpoint.Path
}

func (s *session) isRival(other *session) bool {
	return other.ready.Load() && other.serves(s.link) && (other.source == nil) == (s.source == nil)
}

// replacePredecessors ends the sessions that the same journal left behind, as in a power
// cut, where no lock keeps them apart. Newer messages would overtake those that they hold.
func (s *session) replacePredecessors(request link.Request) {
	s.journal, s.exact = request.Journal, request.Level == qos.ExactlyOnce
	for _, rival := range s.h.find(s.isRival) {
		if rival.journal == s.journal && (!rival.exact || !s.exact) {
			_ = rival.end(errReplaced)
		}
	}
}

func (s *session) awaitRivals() {
	grace, cancel := context.WithTimeout(s.life, rivalGrace)
	defer cancel()
	for _, rival := range s.h.find(s.isRival) {
		select {
		case <-rival.life.Done():
		case <-grace.Done():
		}
	}
}

// dropSilent frees a link from the sessions whose clients seem to be gone.
func (h *Handler) dropSilent(l adapters.Link) {
	for _, s := range h.find(func(s *session) bool { return s.serves(l) }) {
		if s.life.Err() != nil || s.silence() > silentForRival {
			_ = s.end(errSilent)
		}
	}
}
