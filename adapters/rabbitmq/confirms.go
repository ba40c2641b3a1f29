package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// pipeline publishes all items without waiting. The answers are read at once,
// and not when the caller waits: once the channel has closed, the library makes
// a nack look like no answer.
func (s *sending) pipeline() (wait func() adapters.Report) {
	confirms := s.offer(s.ch, 0, len(s.items), true)
	var report adapters.Report
	previous, judged := s.judged, make(chan struct{})
	s.judged = judged
	s.conn.workers.Go(func() {
		defer close(judged)
		if previous != nil {
			<-previous
		}
		for i, confirm := range confirms {
			s.judge(s.ch, i, confirm)
		}
		s.conclude(s.ch)
		report = s.report()
	})
	return func() adapters.Report {
		<-judged
		return report
	}
}

// pace publishes an item only once the last is accepted. So a refusal breaks no
// order, and only the item that the witness names can be in doubt.
func (s *sending) pace(ctx context.Context) {
	late := lateness(ctx)
	for i := 0; i < len(s.items) && s.err == nil && !s.ch.IsClosed(); i++ {
		if i > 0 && late() {
			s.fail(errTooSlow)
			break
		}
		for _, confirm := range s.offer(s.ch, i, i+1, i == 0) {
			s.judge(s.ch, i, confirm)
		}
	}
	s.conclude(s.ch)
}

var errTooSlow = again{errors.New("the batch is too large to send one message at a time within transaction_timeout")}

// lateness tells when to stop sending: well before the deadline, since an interrupted publish has no answer.
func lateness(ctx context.Context) (late func() bool) {
	deadline, limited := ctx.Deadline()
	deadline = deadline.Add(-time.Until(deadline) / 4)
	return func() bool { return limited && time.Now().After(deadline) }
}

// offer publishes items[from:to] as far as it may, and gives their confirms.
func (s *sending) offer(ch *channel, from, to int, look bool) []*amqp.DeferredConfirmation {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	s.conn.socket.cork()
	defer s.conn.socket.uncork()
	if look && !s.place.isExchange() {
		// The witness counts as a route, so "mandatory" would never show that the
		// queue is gone. This closes the channel before anything is routed.
		if _, err := ch.QueueDeclarePassive(s.place.queue, false, false, false, true, nil); err != nil {
			s.lose(ch, err)
			return nil
		}
	}
	confirms, now := make([]*amqp.DeferredConfirmation, 0, to-from), time.Now()
	for i := from; i < to; i++ {
		if err := s.obstacle(); err != nil {
			s.fail(err)
			break
		}
		s.results[i].Outcome = adapters.Unknown
		confirm, err := s.publish(ch, s.items[i], now)
		if err != nil {
			s.lose(ch, err)
			return confirms
		}
		confirms = append(confirms, confirm)
	}
	if len(confirms) > 0 {
		s.seal(ch, s.items[from+len(confirms)-1])
	}
	return confirms
}

// lose fails the Send at an error in writing, unless the channel has closed: conclude then tells why.
func (s *sending) lose(ch *channel, err error) {
	if !ch.IsClosed() {
		s.fail(ch.explain(err))
	}
}

// seal replaces a witness that would expire, or go when the broker restarts, by
// a lasting one. It needs ch.mu.
func (s *sending) seal(ch *channel, last adapters.Item) {
	if s.lock != nil && (last.Message.Transient || !last.Message.Expires.IsZero()) {
		_ = s.lock.record(ch, s.stamp(last)) // a failure shows in the confirms
	}
}

// judge waits for the answer to one item.
func (s *sending) judge(ch *channel, i int, confirm *amqp.DeferredConfirmation) {
	switch {
	case confirm.Wait():
		s.results[i].Outcome = adapters.Accepted
		s.progress.answered.Add(1)
		s.noteAccepted()
	case !ch.IsClosed():
		s.results[i].Outcome = s.judgeNack()
		s.progress.answered.Add(1)
	}
}

func (t *target) noteAccepted() {
	if t.nacked && !t.overtaken {
		t.overtaken = true
		t.conn.link.Warn(fmt.Sprintf("RabbitMQ %s refused messages when full and then took later ones, so their order is broken; "+
			"Ferry now sends one at a time, as rejects_when_full=true does from the start", t.place))
	}
}

// conclude accounts for what got no confirm.
func (s *sending) conclude(ch *channel) {
	settled := countWhile(s.results, func(r adapters.Result) bool { return r.Outcome == adapters.Accepted })
	if closed := ch.broken(); closed != nil && settled < len(s.items) {
		s.blame(closed)
	}
	s.refuseReturned(s.returns)
}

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

// queuesAnswer says whether the witness and the target queue answer. It waits less long than any
// node takes to start again.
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
