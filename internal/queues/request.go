package queues

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/ferry/ferry/adapters/message"
)

// TemporaryQueue makes a queue that anyone can send to, that only this client can
// receive from, and that ends with the session.
func (s *Session) TemporaryQueue() (Destination, error) { return s.Temporary(false) }

// Temporary is TemporaryQueue, for a queue or a topic.
func (s *Session) Temporary(topic bool) (Destination, error) {
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.life.Err() != nil {
		return Destination{}, errSessionClosed
	}
	if err := b.mayCreate(); err != nil {
		return Destination{}, err
	}
	d := b.destination(Destination{Topic: topic, Name: temporaryPrefix + rand.Text()})
	d.owner = s
	b.furnish(d)
	s.temporary = append(slices.DeleteFunc(s.temporary, func(d *destination) bool { return b.destinations[d.Destination] != d }), d)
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
