package rabbitmq

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// A source's queue can have other consumers: the last connection's, which is about to end
// or is on a lost node, and an application's. A quorum queue counts them all alike, and
// those of a lost node until it is back.

const (
	// lostNodeWait is how much later than another a node can notice that a third is gone.
	lostNodeWait = 20 * time.Second
	// lostNodeHold is how long a quorum queue then keeps that node's deliveries, from RabbitMQ 4.3.
	lostNodeHold = time.Minute
)

// prepareLineUp says whether there is a consumer that may be the last connection's, on a lost node.
func (s *source) prepareLineUp(crashed, resumed bool, away []string) (lost bool, err error) {
	wait := lockWait
	if len(away) > 0 && !s.consumer.classic {
		wait = min(wait, s.conn.link.Timeout/8) // the look for the marker has taken up to half
	}
	counts, err := s.awaitOldDeliveries(wait)
	if err != nil {
		return false, err
	}
	if s.consumer.classic {
		s.state.Others = 0
		return false, s.refuseOthers(counts.Consumers)
	}
	if counts.Consumers > 0 || counts.Messages > 0 {
		s.state.Others = min(s.state.Others, counts.Consumers)
		if err := s.awaitAttempt(); err != nil {
			return false, err
		}
	}
	l := lineUp{
		shuffled: s.state.Shuffled || crashed, alone: counts.Consumers == 0 && counts.Messages > 0,
		others: s.state.Others, away: away, deliveryLimit: s.deliveryLimit,
	}
	if resumed {
		l.deadline = s.conn.lostNodeDeadline()
	}
	// Until a delivery says otherwise, the line-up counts as broken off.
	s.consumer.lineUp, s.others, s.state.Shuffled = l, s.state.Others, true
	s.consumer.share(counts.Consumers > 0)
	if s.lock != nil && counts.Consumers > 0 && len(away) == 0 {
		s.endOthers = s.conn.link.WarnWhile(fmt.Sprintf("RabbitMQ %s counts another consumer. Ferry's own on a node that is down does no harm; "+
			"an application's gets some of the messages, which Ferry then does not forward", s.queue()))
	}
	return s.lock != nil && counts.Consumers > s.state.Others, nil
}

// lostNodeDeadline is when a queue has surely taken back the deliveries of a node that is given up now.
func (c *connection) lostNodeDeadline() time.Time {
	if c.before(4, 3) {
		return time.Now().Add(lostNodeWait)
	}
	return time.Now().Add(lostNodeWait + lostNodeHold)
}

// awaitOldDeliveries lets the last connection's messages return to the head of
// the queue. A quorum queue can still hold them when the lock is already free,
// and newer ones would overtake them.
func (s *source) awaitOldDeliveries(wait time.Duration) (amqp.Queue, error) {
	for deadline := time.Now().Add(wait); ; s.conn.pause() {
		counts, err := s.consumer.look()
		if err != nil || counts.Consumers <= s.state.Others || time.Now().After(deadline) {
			return counts, s.queue().explain(err)
		}
	}
}

// awaitLostConsumers lets the queue take back what the last connection held, if that
// connection's node is lost.
func (c *consumer) awaitLostConsumers() error {
	defer c.hesitate(false)
	for l := &c.lineUp; ; c.ch.conn.pause() {
		counts, err := c.look()
		if others := counts.Consumers - 1; err != nil || 0 <= others && others <= l.others {
			return err
		}
		c.hesitate(true)
		began := time.Now()
		if c.ch.conn.awaitVerdict(l.away); time.Since(began) > saturationWait {
			l.deadline = c.ch.conn.lostNodeDeadline()
		}
		if l.away = nil; time.Now().After(l.deadline) {
			return nil
		}
	}
}

// refuseOthers refuses to share a classic queue, which counts only live consumers.
func (s *source) refuseOthers(others int) error {
	if others <= 0 || s.lock == nil {
		return nil
	}
	return adapters.Unfit("%s has another consumer, which gets some of its messages and can give them back out of order; "+
		"stop it, give Ferry a queue of its own, or set qos: duplicate-okay", s.queue())
}
