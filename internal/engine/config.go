package engine

import (
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
	"github.com/ferry/ferry/retry"
)

// Config defines a bridge. Start from Defaults. Its fields are the keys of a
// bridge in ferry.yaml.
type Config struct {
	Name           string
	Source, Target adapters.Endpoint

	// Sources is set for a list or a pattern. Such a bridge cannot be added: add each Match, which has IsMatch.
	Sources Sources `json:",omitzero"`
	IsMatch bool    `json:",omitempty"`
	// Routes are set by WithRoutes.
	Routes []Route `json:",omitempty"`

	QoS              qos.Level
	AllowDegradation bool
	// Selector is a JMS message selector. Empty selects all.
	Selector  string
	Unmatched Unmatched
	Durable   bool
	// Subscription is empty for "ferry.INSTANCE.BRIDGE".
	Subscription string
	Started      bool
	// Async lets the source deliver ahead. Without it the bridge polls, and
	// holds one batch at most.
	Async              bool
	MaxIdle            time.Duration
	Batch              Batch
	TransactionTimeout time.Duration
	Reconnect          Reconnect
	InDoubt            Decision
	OnExpiry           Expiry
	// BufferBytes lets the journal grow this large while the target is away.
	BufferBytes int64
	RateLimit   RateLimit
	// ReplyTo replaces the reply address of every message that has one.
	ReplyTo string
	// Transform reshapes each message that the selector has matched.
	Transform []transform.Step `json:",omitempty"`
	// Hook follows Transform, and may change all of the message but its Hops. An error makes a dead letter of the
	// original. It is called again for each retry, and must then do the same.
	Hook func(*message.Message) error `json:"-"`
	// LogMessages has the paths to log of each message as it leaves.
	LogMessages []string `json:",omitempty"`
	// MaxHops is how many bridges a message may cross before it is a dead letter.
	MaxHops int
	Notes   string

	// UntilEmpty stops the bridge once the source has nothing more and all is
	// handed over.
	UntilEmpty bool
	// Draining starts the bridge as Drain leaves it.
	Draining bool

	policy *SourcePolicy
}

// Batch bounds what is sent at once.
type Batch struct {
	Size  int
	Bytes int
	// Interval is how long a message may wait for its batch to fill.
	Interval time.Duration
}

// Reconnect gives the delays that follow the first, immediate retry.
type Reconnect struct {
	Min, Increment, Max time.Duration
	// Multiplier, unless it is zero, takes the place of Increment.
	Multiplier float64
}

func (r Reconnect) delays() backoff.BackOff {
	if r.Multiplier != 0 {
		return &retry.Multiplying{Base: r.Min, Max: r.Max, Multiplier: r.Multiplier}
	}
	return &retry.Additive{Min: r.Min, Increment: r.Increment, Max: r.Max}
}

// RateLimit is the most that is sent in a second. Zero is no limit.
type RateLimit struct {
	Messages, Bytes int
}

// Unmatched is what becomes of a message that the selector does not match.
// Empty is right only where passing over a message leaves it for others.
type Unmatched string

// The fates of an unmatched message.
const (
	Drop       Unmatched = "drop"
	DeadLetter Unmatched = "dead-letter"
)

// Expiry is what becomes of a message that expires in the journal. Empty is what its queue
// or topic says if that is in the same store, and else a dead letter.
type Expiry string

// The fates of an expired message.
const (
	KeepExpired    Expiry = "dead-letter"
	DiscardExpired Expiry = "discard"
)

// Decision is what to do with messages that may or may not have arrived.
type Decision string

// The decisions.
const (
	// Hold stops the bridge until an operator decides.
	Hold Decision = "hold"
	// Resend may repeat them.
	Resend Decision = "resend"
	// Skip makes them dead letters, so they may never arrive.
	Skip Decision = "skip"
)

// Defaults is a bridge with no name and no endpoints.
func Defaults() Config {
	return Config{
		Durable:            true,
		Started:            true,
		Async:              true,
		MaxIdle:            time.Minute,
		Batch:              Batch{Size: 1000, Bytes: 4 << 20},
		TransactionTimeout: 30 * time.Second,
		Reconnect:          Reconnect{Min: 15 * time.Second, Increment: 5 * time.Second, Max: time.Minute},
		InDoubt:            Hold,
		MaxHops:            8,
	}
}
