// Package hub is a broker as the listeners and bridges see it: this instance's own, or
// those of a whole cluster. Package broker says what each method does.
package hub

import (
	"context"
	"iter"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/inner"
)

// Inner leads to the parts of package broker that only Ferry's own packages use.
var Inner = broker.Inner(inner.Pass{})

// Broker is a broker.Broker.
type Broker interface {
	Destinations
	NewSession(broker.SessionOptions) (Session, error)
	NewRelay() (Session, error)
}

// Destinations is all of a Broker that needs no session.
type Destinations interface {
	ID() string
	Configure(broker.Options) error

	Screen(to broker.Destination, m *message.Message) error
	Largest(to broker.Destination) (int, error)
	Room(to broker.Destination) (messages, bytes int64)
	Status(broker.Destination) (broker.Status, error)
	Statuses() []broker.Status
	Browse(ctx context.Context, s broker.Selection, after uint64) iter.Seq2[broker.Browsed, error]

	Count(ctx context.Context, s broker.Selection, within effect.Extent) (effect.Tally, error)
	Purge(ctx context.Context, s broker.Selection, within effect.Extent) (int64, error)
	Move(ctx context.Context, s broker.Selection, to broker.Destination, within effect.Extent) (int64, error)
	Drop(ctx context.Context, s broker.Selection, approve func(effect.Tally) error) (held int64, err error)
	Pause(broker.Destination, broker.Pause) error
	Resume(broker.Destination, broker.Pause) error
	Revive(ctx context.Context, to broker.Destination, subscription string, revival deadletter.Revival) error

	SetCarried(queue, relay string, messages, bytes int64)
	ExpireCarried(from broker.Destination, key string, m message.Message) broker.Expiry
}

// Unsubscribe deletes a durable subscription, and says how many messages went with it.
func Unsubscribe(ctx context.Context, b Destinations, topic broker.Destination, name string) (discarded int64, err error) {
	if name == "" { // which to Drop means the whole topic
		return 0, failure.Of(broker.ErrNotFound, "%s has no subscription without a name", topic)
	}
	return b.Drop(ctx, broker.Selection{From: topic, Subscription: name}, func(effect.Tally) error { return nil })
}

// Session is a broker.Session.
type Session interface {
	Submit(context.Context, broker.Transaction) (wait func() error, err error)
	Consume(broker.Destination, broker.ConsumerOptions) (Consumer, error)
	Acknowledge(...broker.Delivery) error
	Release(...broker.Delivery) error
	Rollback() error
	TemporaryQueue() (broker.Destination, error)
	// Claim also takes the destination that the link is for.
	Claim(link string, on broker.Destination) (note []byte, err error)
	Close()
}

// Consumer is a broker.Consumer.
type Consumer interface {
	ReceiveBatch(context.Context, broker.Limit) ([]broker.Delivery, error)
	Backlog() int64
	Close()
}

// Of gives a single broker, or nil for nil.
func Of(b *broker.Broker) Broker {
	if b == nil {
		return nil
	}
	return single{Inner.Of(b), b}
}

// IsSingle is false of a cluster's brokers.
func IsSingle(b Broker) bool {
	_, is := b.(single)
	return is
}

type single struct {
	Destinations
	own *broker.Broker
}

func (b single) NewSession(options broker.SessionOptions) (Session, error) {
	return sessionOf(b.own.NewSession(options))
}

func (b single) NewRelay() (Session, error) { return sessionOf(Inner.Of(b.own).NewRelay()) }

func sessionOf(s *broker.Session, err error) (Session, error) {
	if err != nil {
		return nil, err
	}
	return singleSession{s}, nil
}

type singleSession struct{ *broker.Session }

func (s singleSession) Consume(from broker.Destination, options broker.ConsumerOptions) (Consumer, error) {
	c, err := s.Session.Consume(from, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s singleSession) Claim(link string, _ broker.Destination) ([]byte, error) {
	return Inner.Claim(s.Session, link)
}
