package engine

import (
	"context"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/qos"
)

// SourcePolicy is for a lane that is the only reader of a queue in the same store. Such a lane
// takes exactly once at every level, and may have a reserved name.
type SourcePolicy struct {
	// TransientQoS decides for a Transient message whose fate is unknown.
	TransientQoS qos.Level
	// Moving only empties the journal, and lets nothing expire.
	Moving bool
}

// WithPolicy gives c with a policy for its source.
func WithPolicy(c Config, policy SourcePolicy) Config {
	c.policy = &policy
	return c
}

func (c Config) moving() bool { return c.policy != nil && c.policy.Moving }

// transientQoS is the level for Transient messages, where that is the weaker.
func (c Config) transientQoS() qos.Level {
	if c.policy == nil {
		return qos.ExactlyOnce
	}
	return c.policy.TransientQoS
}

// LocalSource is the adapter for the queues and topics of the same store. Through it a journal
// behaves as part of the queue before it.
type LocalSource interface {
	// Expire does with a message that has expired in the journal what its queue
	// would. After a crash it may be asked again, with the same key.
	Expire(from adapters.Endpoint, key string, m *message.Message) Fate
	// Carry is told how much a lane's journal holds, at each change.
	Carry(from adapters.Endpoint, journal string, held store.Usage)
}

// Fate is what is left to do with an expired message.
type Fate int

// The fates.
const (
	ToDeadLetters Fate = iota
	Discard
	Forward
)

// MeteredSource knows a message's size before it reads it, and so can wait for the memory first.
type MeteredSource interface {
	adapters.Source
	// ReceiveWithin is Receive, with an empty loan that then covers the delivery.
	ReceiveWithin(context.Context, adapters.Limit, *budget.Loan) (adapters.Delivery, error)
}
