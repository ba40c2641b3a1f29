package rabbitmq

import (
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
)

// sentinel tells a source that the broker may have forgotten acks. It is a transient message
// on the node of the last connection, which no restart of that node leaves there.
//
// Each connection moves it to its own node. It has two queues to take turns in, so that
// a crash of Ferry in the middle of the move does not look like one of the broker.
type sentinel struct {
	conn   *connection
	queues [2]string

	mu sync.Mutex // guards the fields below
	// living is the queue that has the message, or "".
	living string
	// spare is where it can go next, or "" if that queue's node is down.
	spare string
}

func sentinelQueues(link adapters.Link, p place) [2]string {
	return [2]string{proofQueue(link, "sentinel-a", p), proofQueue(link, "sentinel-b", p)}
}

// findSentinel removes the queues that it is not in.
func (c *connection) findSentinel(p place) (*sentinel, error) {
	s := &sentinel{conn: c, queues: sentinelQueues(c.link, p)}
	for _, queue := range s.queues {
		counts, err := c.inspect(place{queue: queue})
		switch {
		case isAbsent(err):
			continue
		case err == nil && counts.Messages > 0 && s.living == "":
			s.living = queue
			continue
		case err == nil:
			err = c.deleteQueue(queue)
		}
		if err != nil && !hasCode(err, notFound) {
			return nil, fmt.Errorf("bookkeeping queue %q: %w", queue, err)
		}
		s.spare = queue
	}
	return s, nil
}

// move must wait until the journal knows of a death, or a crash of Ferry would hide it.
// Its publish also waits out an alarm, in which no ack could be committed.
func (s *sentinel) move() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spare == "" {
		return nil
	}
	err := s.conn.briefly(func(ch *channel) error {
		_, err := ch.declareProofQueue(s.spare)
		if err == nil {
			err = ch.Publish("", s.spare, false, false, amqp.Publishing{DeliveryMode: amqp.Transient})
		}
		if err == nil {
			_, err = ch.count(s.spare) // the queue answers once it has the message
		}
		return err
	})
	if err == nil && s.living != "" {
		err = s.conn.deleteQueue(s.living)
	}
	if err != nil {
		return fmt.Errorf("bookkeeping queue %q: %w", s.spare, err)
	}
	s.living, s.spare = s.spare, ""
	return nil
}

// kill tells the next connection that the source queue's own node has failed. A nil sentinel does nothing.
func (s *sentinel) kill() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.conn.bound()()
	if s.living != "" && s.conn.deleteQueue(s.living) == nil {
		s.living = ""
	}
}
