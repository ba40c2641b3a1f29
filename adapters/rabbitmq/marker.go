package rabbitmq

import (
	"errors"
	"sync"
	"time"
)

// A source's marker has a canary beside it, as a target's witness has. It is not sound if
// RabbitMQ may have forgotten acks: after a restart of its node, a drain that may have stopped the
// leader, or a fault that the last connection saw. The next commit makes it sound again, since by
// then the journal knows.

// takeLock fences earlier connections, and takes over the marker with the highest mark.
// It publishes, and so fails in an alarm before any delivery is spent. away has the
// canaries of the slots whose nodes do not answer.
func (s *source) takeLock() (crashed bool, away []string, err error) {
	s.ch, s.lock, err = s.conn.awaitLock(proofQueue(s.conn.link, asSource, s.place), func(base string) (*lock, error) {
		found, err := s.conn.seize(base)
		if err != nil {
			return nil, err
		}
		defer found.release()
		keep, stamp, h := newest(found.held), "", stalled
		if keep != nil {
			stamp = keep.stamp
		}
		// A crash in the last move can have left two, of which only one has its canary.
		for _, held := range found.held {
			if held.stamp != stamp || h == sound {
				continue
			}
			if own, err := s.conn.readCanary(s.canaryOf(held.name)); err != nil {
				return nil, err
			} else if own == sound || held.name == base && stamp != "" { // the first release kept no canary there
				h = sound
			}
			if stamp != "" {
				keep = held
			}
		}
		if _, drained := s.adapter.drained.Load(s.conn.link.Name); drained {
			h = stalled
		}
		crashed, away = h != sound, nil
		for _, slot := range found.away {
			away = append(away, s.canaryOf(slot))
		}
		furnish := func(slot string) error { return s.conn.hatchCanary(s.canaryOf(slot), h) }
		return found.move(keep, stamp, furnish, s.removeCanary)
	})
	if err == nil {
		s.adapter.drained.Delete(s.conn.link.Name)
	}
	return crashed, away, err
}

// awaitVerdict returns once the cluster has reached each of these canaries or given its node
// up, which takes a minute if the node is silent. Only a publish is answered just then.
func (c *connection) awaitVerdict(canaries []string) {
	for _, queue := range canaries {
		_ = c.briefly(func(ch *channel) error { return ch.store(queue, canaryMessage(stalled)) }) // a nack is a verdict too
	}
}

// noteFault must see an error before the engine does, which closes the connection.
func (c *consumer) noteFault(err error) {
	if c.canary != nil && (errors.Is(err, errQueueGone) || errors.Is(err, errTakenBack) || hasCode(err, notFound)) {
		c.faulted.Store(true)
		c.show(stalled)
	}
}

// show has the canary tell the next connection whether the queue may have lost this one's acks.
func (c *consumer) show(h health) {
	c.showing.Lock()
	defer c.showing.Unlock()
	if c.faulted.Load() {
		h = stalled
	}
	if health(c.canary.health.Swap(int32(h))) != h {
		defer c.ch.conn.bound()()
		// If this fails, the connection has broken, and the journal's own caution remains.
		_ = c.ch.conn.briefly(func(ch *channel) error { return ch.store(c.canary.queue, canaryMessage(h)) })
	}
}

// watchQueue notices a call that waits for the queue while the broker answers others. RabbitMQ
// holds it for a minute if the queue's node is away, so it ends in a time-out and no fault is told.
func (c *consumer) watchQueue() {
	conn := c.ch.conn
	period := min(conn.link.Timeout/8, time.Second)
	for conn.rest(period) {
		received, acked := c.progress()
		stuck := func() bool {
			nowReceived, nowAcked := c.progress()
			return nowReceived == received && nowAcked == acked && (isHeld(&c.busy) || isHeld(&c.ch.mu))
		}
		if !stuck() || !conn.rest(period) || !stuck() || conn.ping() != nil || !conn.rest(period) || !stuck() {
			continue
		}
		c.show(stalled)
		for now := received; now == received; now, _ = c.progress() {
			if !conn.rest(period) {
				return
			}
		}
		c.show(sound)
	}
}

func isHeld(mu *sync.Mutex) bool {
	if !mu.TryLock() {
		return true
	}
	mu.Unlock()
	return false
}
