// Package broker has queues and topics that behave as those of JMS do, kept in Ferry's store.
// docs/broker.md describes them, and docs/config.md says what each field of Settings means.
//
// Open a Broker, and give each client a Session. A send that returns no error is on disk, unless
// the message is Transient. Memory does not grow with a backlog.
package broker

import (
	"context"
	"iter"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/storage"
)

// Broker is the queues and topics of one store. It is safe for concurrent use.
type Broker queues.Broker

func (b *Broker) inner() *queues.Broker { return (*queues.Broker)(b) }

// Open starts the broker. A store has one at a time.
func Open(s *storage.Store, options Options) (*Broker, error) {
	b, err := queues.Open((*store.DB)(s), options)
	return (*Broker)(b), err
}

// Close closes every session, and returns once all that was sent is stored. Close the store after it.
func (b *Broker) Close() error { return b.inner().Close() }

// NewSession begins a session. Close it.
func (b *Broker) NewSession(options SessionOptions) (*Session, error) {
	return b.inner().NewSession(options)
}

// Request sends m with a temporary queue as its ReplyTo, and waits for the first message there.
func (b *Broker) Request(ctx context.Context, to Destination, m message.Message) (message.Message, error) {
	return b.inner().Request(ctx, to, m)
}

// Browse gives the messages after a Position, or all after zero, and leaves them where they are.
func (b *Broker) Browse(ctx context.Context, s Selection, after uint64) iter.Seq2[Browsed, error] {
	return b.inner().Browse(ctx, s, after)
}

// Status describes one destination.
func (b *Broker) Status(name Destination) (Status, error) { return b.inner().Status(name) }

// Statuses describes every destination.
func (b *Broker) Statuses() []Status { return b.inner().Statuses() }

// Unsubscribe deletes a durable subscription that has no consumer, with its messages.
func (b *Broker) Unsubscribe(topic, subscription string) error {
	return b.inner().Unsubscribe(topic, subscription)
}

// Queue names a queue.
func Queue(name string) Destination { return queues.Queue(name) }

// Topic names a topic.
func Topic(name string) Destination { return queues.Topic(name) }

// ParseDestination reads queue:NAME or topic:NAME, or a message's ReplyTo.
func ParseDestination(text string) (Destination, error) { return queues.ParseDestination(text) }

// Defaults are the settings of a destination that sets none.
func Defaults() Settings { return queues.Defaults() }

type (
	// Options say which destinations a broker has.
	Options = queues.Options
	// Settings are those of a queue or topic. Start from Defaults.
	Settings = queues.Settings
	// Expiry is what becomes of an expired message.
	Expiry = queues.Expiry
	// Destination names a queue or topic. It has String, Path and Temporary.
	Destination = queues.Destination
	// Selection is some of the messages of a queue or subscription.
	Selection = queues.Selection
	// Browsed is a message that stays where it is.
	Browsed = queues.Browsed
	// Status is a queue or topic at one moment.
	Status = queues.Status
	// Backlog is how many messages wait.
	Backlog = queues.Backlog
	// Pause says which sides of a destination stand still.
	Pause = queues.Pause
)

type (
	// Session has Send, Submit, Consume, Acknowledge, Release, Commit, Rollback, TemporaryQueue and Close.
	Session = queues.Session
	// SessionOptions are those of one session.
	SessionOptions = queues.SessionOptions
	// Mode is how a session's messages are acknowledged.
	Mode = queues.Mode
	// Transaction is work that is stored all or none.
	Transaction = queues.Transaction
	// Send is messages for one destination.
	Send = queues.Send
	// Consumer has Receive, ReceiveBatch and Close.
	Consumer = queues.Consumer
	// ConsumerOptions say what a consumer receives.
	ConsumerOptions = queues.ConsumerOptions
	// Limit bounds one ReceiveBatch.
	Limit = queues.Limit
	// Delivery is a received message.
	Delivery = queues.Delivery
)

// The modes of JMS. ClientAck is the zero value.
const (
	ClientAck  = queues.ClientAck
	AutoAck    = queues.AutoAck
	DupsOK     = queues.DupsOK
	Transacted = queues.Transacted
)

// What becomes of an expired message.
const (
	DeadLetter = queues.DeadLetter
	Discard    = queues.Discard
	Log        = queues.Log
	Redirect   = queues.Redirect
	Forward    = queues.Forward
)

// The kinds of failure, for errors.Is. A send that fails with one of these has stored nothing.
// Any other error is the store's, and the send may have been stored.
var (
	ErrInvalid  = queues.ErrInvalid
	ErrNotFound = queues.ErrNotFound
	ErrTooLarge = queues.ErrTooLarge
	ErrFull     = queues.ErrFull
	ErrPaused   = queues.ErrPaused
	ErrInUse    = queues.ErrInUse
	ErrSettled  = queues.ErrSettled
	ErrRepeated = queues.ErrRepeated
	ErrClosed   = queues.ErrClosed
)
