package rabbitmq

import (
	"errors"
	"slices"
	"time"
)

// A source's marker has a canary beside it, as a target's witness has. It is not sound if
// RabbitMQ may have forgotten acks: after a restart of its node, or a fault that the last
// connection saw. The next commit makes it sound again, since by then the journal knows.

// takeLock fences earlier connections, and takes over the marker with the highest mark.
// It publishes, and so fails in an alarm before any delivery is spent.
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
			} else if own == sound {
				h = sound
			}
			if stamp != "" {
				keep = held
			}
		}
		crashed, away = h != sound, found.away
		return found.move(keep, stamp,
			func(slot string) error { return s.conn.hatchCanary(s.canaryOf(slot), h) },
			func(old *slot) error { return s.conn.removeCanary(s.canaryOf(old.name)) })
	})
	return crashed, away, err
}

func (s *source) canaryOf(slot string) string { return canaryQueue(s.conn.link, s.place, slot) }

// isUndecided says whether the cluster still waits for a node that has one of these queues.
func (c *connection) isUndecided(away []string) bool {
	return slices.ContainsFunc(away, func(queue string) bool {
		_, err := c.reach(queue, time.Second)
		return errors.Is(err, errNoAnswer)
	})
}

// noteFault must see an error before the engine does, which closes the connection.
func (c *consumer) noteFault(err error) {
	if errors.Is(err, errQueueGone) || errors.Is(err, errTakenBack) || hasCode(err, notFound) {
		c.distrustAcks()
	}
}

// distrustAcks tells the next connection that the queue may not have stored this one's acks.
func (c *consumer) distrustAcks() {
	if c.canary == nil {
		return
	}
	c.distrust.Do(func() {
		c.canary.health.Store(int32(stalled))
		defer c.ch.conn.bound()()
		// If this fails, the connection has broken, and the journal's own caution remains.
		_ = c.ch.conn.briefly(func(ch *channel) error { return ch.store(c.canary.queue, canaryMessage(stalled, 0)) })
	})
}
