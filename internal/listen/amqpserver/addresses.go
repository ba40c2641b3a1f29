package amqpserver

import (
	"errors"
	"strings"

	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// resolve gives the destination that an address names. With no word of its kind, that is the queue, or else the topic.
func (c *connection) resolve(a amqp.Address) (queues.Destination, error) {
	d, isPlain := plain(a)
	if !isPlain {
		if _, err := c.clients.Broker.Status(d); errors.Is(err, queues.ErrNotFound) {
			if _, err := c.clients.Broker.Status(queues.Topic(d.Name)); err == nil {
				d.Topic = true
			}
		}
	}
	if strings.HasPrefix(d.Name, "ferry.") && !d.Temporary() {
		return d, amqp.Errorf(amqp.UnauthorizedAccess, `names that begin "ferry." are Ferry's own; choose another`)
	}
	return queues.ParseDestination(d.String())
}

// plain is true of an address that says whether it is a queue or a topic.
func plain(a amqp.Address) (queues.Destination, bool) {
	if a.Kind != amqp.Unsaid {
		return queues.Destination{Topic: a.Kind.IsTopic(), Name: a.Name}, true
	}
	if d, err := queues.ParseDestination(strings.Replace(a.Name, "://", ":", 1)); err == nil {
		return d, true
	}
	return queues.Queue(a.Name), false
}

func addressOf(d queues.Destination) amqp.Address {
	a := amqp.Address{Name: d.Name, Kind: amqp.Queue}
	switch {
	case d.Topic && d.Temporary():
		a.Kind = amqp.TemporaryTopic
	case d.Temporary():
		a.Kind = amqp.TemporaryQueue
	case d.Topic:
		a.Kind = amqp.Topic
	}
	return a
}

// storedReplyTo leaves a bare name as it is, since it may be another broker's.
func (c *connection) storedReplyTo(a amqp.Address) string {
	d, isPlain := plain(a)
	if !isPlain && d.Temporary() {
		d, _ = c.resolve(a) // one that has ended is refused when the reply is sent
	} else if !isPlain || a.Name == "" {
		return a.Name
	}
	return d.Path()
}

// shownReplyTo undoes storedReplyTo.
func shownReplyTo(stored string) amqp.Address {
	if stored != "" {
		if d, err := queues.ParseDestination(stored); err == nil {
			return addressOf(d)
		}
	}
	return amqp.Address{Name: stored}
}
