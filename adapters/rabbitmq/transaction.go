package rabbitmq

import (
	"fmt"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
)

// transact sends the items to an exchange, and moves the marker, in one commit.
func (s *sending) transact() {
	s.ch.mu.Lock()
	defer s.ch.mu.Unlock()
	err := s.stage()
	if err == nil {
		s.setAll(adapters.Unknown)
		err = s.ch.TxCommit()
	}
	switch err = s.ch.explain(err); {
	case err == nil:
		s.setAll(adapters.Accepted)
	case hasCode(err, objection) && strings.Contains(err.Error(), "partial tx completion"):
		// The marker has moved although a queue refused some messages.
		s.remember(&s.history.Refused)
		s.fail(fmt.Errorf("a bound queue is full and refused messages, although rejects_when_full=false says that none does; "+
			"make room, and correct the queue or the parameter (%w)", err))
	case hasCode(err, objection), hasCode(err, notFound), hasCode(err, accessRefused):
		// These answer a publish, so the commit was ignored.
		s.setAll(adapters.TryLater)
		s.blame(err)
	default:
		s.fail(err)
	}
	s.refuseReturned()
}

func (s *sending) stage() error {
	s.conn.socket.cork()
	defer s.conn.socket.uncork()
	now := time.Now()
	for _, item := range s.items {
		if _, err := s.publish(s.ch, item, now); err != nil {
			return err
		}
	}
	return s.lock.record(s.ch, formatStamp(s.items[len(s.items)-1].Mark, s.turn))
}

func (s *sending) setAll(outcome adapters.Outcome) {
	for i := range s.results {
		s.results[i].Outcome = outcome
	}
}
