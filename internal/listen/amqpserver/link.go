package amqpserver

import (
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// link is a producer, a consumer, or what is left of either. An error from it ends the connection.
type link interface {
	flow(*amqp.Flow) error
	// halt returns once it delivers nothing more.
	halt()
	// end halts it, and gives back what it holds.
	end(orderly bool)
}

// detached is a link that Ferry has ended, until the client agrees.
type detached struct{}

func (detached) flow(*amqp.Flow) error { return nil }
func (detached) halt()                 {}
func (detached) end(bool)              {}

func (s *session) attach(theirs *amqp.Attach) error {
	switch {
	case s.byHandle[theirs.Handle] != nil:
		return amqp.Errorf(amqp.HandleInUse, "a link has the handle %d already", theirs.Handle)
	case s.links.Load() >= int64(s.limits.links):
		return amqp.Errorf(amqp.ResourceLimitExceeded, "the connection has %d producers and consumers, which is the limit; close some", s.limits.links)
	}
	if err := checkName("link's name", theirs.Name); err != nil {
		return err
	}
	s.links.Add(1)
	s.byHandle[theirs.Handle] = detached{}
	ours := &amqp.Attach{Name: theirs.Name, Handle: theirs.Handle, Receiver: !theirs.Receiver, SenderSettles: theirs.SenderSettles}
	var err error
	if theirs.Receiver {
		ours.Target, ours.ReceiverSettles, ours.InitialDeliveryCount = theirs.Target, theirs.ReceiverSettles, new(uint32)
		err = s.attachConsumer(theirs, ours)
	} else {
		ours.Source = theirs.Source
		err = s.attachProducer(theirs, ours)
	}
	refusal := refusalOf(err)
	if refusal == nil {
		return err
	}
	s.write(s.channel, ours, &amqp.Detach{Handle: theirs.Handle, Closed: true, Error: refusal})
	return nil
}

// expel ends a link for a refusal. It gives back any other error.
func (s *session) expel(handle uint32, l link, why error) error {
	refusal := refusalOf(why)
	if refusal == nil {
		return why
	}
	if s.byHandle[handle] == l {
		l.end(false)
		s.byHandle[handle] = detached{}
		s.write(s.channel, &amqp.Detach{Handle: handle, Closed: true, Error: refusal})
	}
	return nil
}

func (s *session) detach(l link, theirs *amqp.Detach) (err error) {
	delete(s.byHandle, theirs.Handle)
	if s.links.Add(-1); l == (detached{}) {
		return nil
	}
	l.end(theirs.Error == nil)
	s.landing.Wait()
	ours := &amqp.Detach{Handle: theirs.Handle, Closed: theirs.Closed}
	// Closing a link that consumes keeps its subscription, since some libraries have no other way to end one.
	if c, is := l.(*consumer); is && c.subscription == nil && theirs.Closed && theirs.Error == nil {
		err = s.client.Unsubscribe(s.client.Context(), c.options.From, c.options.Subscription, "AMQP unsubscribe")
	}
	if ours.Error = refusalOf(err); ours.Error == nil && err != nil {
		return err
	}
	if !s.broken {
		s.write(s.channel, ours)
	}
	return nil
}

// node is a temporary destination that ends with the link which asked for it, or nothing.
type node struct{ queues.Destination }

func (s *session) newNode(capabilities amqp.Symbols) (node, error) {
	d, err := s.client.NewTemporary(amqp.KindOf(capabilities).IsTopic())
	return node{d}, err
}

func (s *session) deleteNode(n node) {
	if n.Name != "" {
		s.client.DeleteTemporary(n.Destination)
	}
}
