// Package provider is a broker as listeners, bridges and operators see it: this instance's
// own, or those of a whole cluster. Package queues says what each method does.
package provider

import (
	"context"
	"iter"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// Broker is all of one.
type Broker interface {
	Messaging
	Management
}

// Messaging is what clients and bridges need.
type Messaging interface {
	ID() string
	NewSession(queues.SessionOptions) (Session, error)
	NewRelay() (Session, error)
	// ClaimClientID fails with queues.ErrInUse while another connection has the id.
	ClaimClientID(id, from string) (release func(), err error)

	Screen(to queues.Destination, m *message.Message) error
	Largest(to queues.Destination) (int, error)
	Room(to queues.Destination) (messages, bytes int64)
	SetCarried(queue, relay string, messages, bytes int64)
	ExpireCarried(from queues.Destination, key string, m message.Message) queues.Expiry
}

// Management is what operators need.
type Management interface {
	Configure(queues.Options) error
	Status(queues.Destination) (queues.Status, error)
	// Census describes every destination. One that no member answers for has only its name.
	Census() (known, unavailable []queues.Status)
	Browse(ctx context.Context, s queues.Selection, after uint64) iter.Seq2[queues.Browsed, error]

	Count(ctx context.Context, s queues.Selection, within effect.Extent) (effect.Tally, error)
	Purge(ctx context.Context, s queues.Selection, within effect.Extent) (int64, error)
	Move(ctx context.Context, s queues.Selection, to queues.Destination, within effect.Extent) (int64, error)
	Drop(ctx context.Context, s queues.Selection, approve func(effect.Tally) error) (held int64, err error)
	Pause(queues.Destination, queues.Pause) error
	Resume(queues.Destination, queues.Pause) error
	Replay(ctx context.Context, to queues.Destination, subscription string, letters deadletter.Replay) error
}

// Unsubscribe deletes a durable subscription, and says how many messages went with it.
func Unsubscribe(ctx context.Context, b Management, topic queues.Destination, name string) (discarded int64, err error) {
	if name == "" { // which to Drop means the whole topic
		return 0, failure.Of(queues.ErrNotFound, "%s has no subscription without a name", topic)
	}
	return b.Drop(ctx, queues.Selection{From: topic, Subscription: name}, func(effect.Tally) error { return nil })
}

// Session is a queues.Session.
type Session interface {
	Submit(context.Context, queues.Transaction) (wait func() error, err error)
	Consume(queues.Destination, queues.ConsumerOptions) (Consumer, error)
	GiveBack(queues.Why, ...queues.Delivery) error
	Rollback() error
	Temporary(topic bool) (queues.Destination, error)
	// Claim also takes the destination that the link is for.
	Claim(link string, on queues.Destination) (note []byte, err error)
	Close()
}

// Consumer is a queues.Consumer.
type Consumer interface {
	ReceiveWithin(context.Context, queues.Limit, *budget.Loan) ([]queues.Delivery, error)
	Backlog() int64
	Close()
}

// Of gives a single broker, or nil for nil.
func Of(b *queues.Broker) Broker {
	if b == nil {
		return nil
	}
	return single{b}
}

type single struct{ *queues.Broker }

func (b single) Census() (known, unavailable []queues.Status) { return b.Statuses(), nil }

func (b single) NewSession(options queues.SessionOptions) (Session, error) {
	return sessionOf(b.Broker.NewSession(options))
}

func (b single) NewRelay() (Session, error) { return sessionOf(b.Broker.NewRelay()) }

func sessionOf(s *queues.Session, err error) (Session, error) {
	if err != nil {
		return nil, err
	}
	return singleSession{s}, nil
}

type singleSession struct{ *queues.Session }

func (s singleSession) Consume(from queues.Destination, options queues.ConsumerOptions) (Consumer, error) {
	c, err := s.Session.Consume(from, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s singleSession) Claim(link string, _ queues.Destination) ([]byte, error) {
	return s.Session.Claim(link)
}
