package rabbitmq

import (
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
)

var (
	errFull       = errors.New("RabbitMQ refused a message because a queue is full; it is sent again once there is room")
	errNodeFailed = errors.New("a RabbitMQ node failed while messages were on their way to it")
)

// judgeNack tells a full queue from a failed node. RabbitMQ also nacks whatever was on its
// way to a classic queue that it loses touch with, be that the target or the witness.
func (s *sending) judgeNack() adapters.Outcome {
	if !s.troubled.Swap(true) {
		if s.canary != nil && !s.paced {
			// First, or a kill of Ferry would hide the nack.
			s.canary.health.Store(int32(stalled))
			_ = s.showHealth()
		}
		s.nodeFailed = !s.queuesAnswer()
	}
	if s.nodeFailed {
		if s.canary != nil {
			s.canary.health.Store(int32(broken))
		}
		s.fail(errNodeFailed)
		return adapters.Unknown
	}
	if !s.nacked && s.unheard > 0 && s.before == 0 {
		s.conn.link.Warn(fmt.Sprintf("RabbitMQ %s is full, and may have refused some of the last %d messages before the break, whose answers were lost; "+
			"have their sender check them", s.place, s.unheard))
	}
	s.remember(&s.history.Refused, true)
	s.nacked = true
	s.fail(errFull)
	if s.place.isExchange() {
		return adapters.Unknown // other queues may have it
	}
	return adapters.TryLater
}

// queuesAnswer waits less long than any node takes to start again.
func (t *target) queuesAnswer() bool {
	patience := min(t.conn.patience(), time.Second)
	if t.lock != nil {
		if counts, _ := t.conn.reach(t.lock.queue, patience); counts.Consumers == 0 || t.lock.check() != nil {
			return false
		}
	}
	if t.place.isExchange() {
		return true
	}
	_, err := t.conn.reach(t.place.queue, patience)
	return err == nil
}
