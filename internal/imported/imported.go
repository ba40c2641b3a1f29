// Package imported is what package saf tells a bridge that forwards for an
// imported destination.
package imported

import (
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/qos"
)

// Prefix begins the name of each such bridge.
const Prefix = "saf."

// Rules make a journal behave as part of the queue before it. Such a bridge takes
// exactly once at every level, and only while its target works, so that the backlog
// stays in the queue.
type Rules struct {
	// TransientQoS decides for a Transient message whose fate is unknown.
	TransientQoS qos.Level
	// Expire is asked about each message that has expired in the journal. After a
	// crash it may be asked again, with the same key.
	Expire func(key string, m *message.Message) Fate
	// Held is told how much the journal holds, at each change.
	Held func(store.Usage)
	// TakeNothing only empties the journal.
	TakeNothing bool
}

// Fate is what is left to do with an expired message.
type Fate int

// The fates.
const (
	DeadLetter Fate = iota
	Discard
	Forward
)
