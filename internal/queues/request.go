package queues

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/ferry/ferry/adapters/message"
)

// TemporaryQueue makes a queue that anyone can send to, that only this client can
// receive from, and that ends with the session.
func (s *Session) TemporaryQueue() (Destination, error) {
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.life.Err() != nil {
		return Destination{}, errSessionClosed
	}
	if err := b.mayCreate(); err != nil {
		return Destination{}, err
	}
	d := b.destination(Queue(temporaryPrefix + rand.Text()))
	d.owner = s
	b.furnish(d)
	s.temporary = append(slices.DeleteFunc(s.temporary, func(q *queue) bool { return len(q.destination.queues) == 0 }), d.queues[""])
	return d.Destination, nil
}

// Request sends m with a temporary queue as its ReplyTo, and waits for the first
// message there. ParseDestination tells the other side where to answer.
func (b *Broker) Request(ctx context.Context, to Destination, m message.Message) (message.Message, error) {
	s, err := b.NewSession(SessionOptions{Mode: DupsOK})
	if err != nil {
		return message.Message{}, err
	}
	defer s.Close()
	replies, err := s.TemporaryQueue()
	if err != nil {
		return message.Message{}, err
	}
	c, err := s.Consume(replies, ConsumerOptions{})
	if err != nil {
		return message.Message{}, err
	}
	m.ReplyTo = replies.Path()
	if err := s.Send(ctx, to, m); err != nil {
		return message.Message{}, err
	}
	reply, err := c.Receive(ctx)
	return reply.Message, err
}
