package rabbitmq

import (
	"fmt"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
)

// transact sends items[from:to] to an exchange, and moves the marker, in one commit.
func (s *sending) transact(ch *channel, r *returns, from, to int) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	set := func(outcome adapters.Outcome) {
		for i := from; i < to; i++ {
			s.results[i].Outcome = outcome
		}
	}
	err := s.stage(ch, s.items[from:to])
	if err == nil {
		set(adapters.Unknown)
		s.progress.staged.Store(s.progress.sent.Load())
		err = ch.TxCommit()
	}
	switch err = ch.explain(err); {
	case err == nil:
		set(adapters.Accepted)
		s.progress.answered.Add(int64(to - from))
	case hasCode(err, objection) && strings.Contains(err.Error(), "partial tx completion"):
		// The marker has moved although a queue lacks some messages.
		s.remember(&s.history.Refused, true)
		s.fail(fmt.Errorf("a bound queue's node has failed, or the queue is full although rejects_when_full=false says that none refuses messages; "+
			"if it is, make room, and correct the queue or the parameter (%w)", err))
	case hasCode(err, objection), hasCode(err, notFound), hasCode(err, accessRefused):
		// These answer a publish, so the commit was ignored.
		set(adapters.TryLater)
		s.blame(err)
	default:
		s.fail(err)
	}
	s.refuseReturned(r)
}

func (s *sending) stage(ch *channel, items []adapters.Item) error {
	s.conn.socket.cork()
	defer s.conn.socket.uncork()
	now := time.Now()
	for _, item := range items {
		if _, err := s.publish(ch, item, now); err != nil {
			return err
		}
	}
	return s.lock.record(ch, s.stamp(items[len(items)-1]))
}
