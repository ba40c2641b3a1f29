// Package imported is what a bridge knows of a source in its own store: an imported
// destination, or any other queue or topic.
package imported

import (
	"errors"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/qos"
)

// Prefix begins the name of an imported destination's bridge.
const Prefix = "saf."

// ErrAway is wrapped by the failures of a cluster's destination that is between two members.
// The bridge tries again soon, whatever its reconnect delays are.
var ErrAway = errors.New("the destination is on the move")

// Rules are those of an imported destination's bridge, which takes exactly once at
// every level.
type Rules struct {
	// TransientQoS decides for a Transient message whose fate is unknown.
	TransientQoS qos.Level
	// Moving only empties the journal, and lets nothing expire.
	Moving bool
}

// Source is the adapter for such sources. Through it a journal behaves as part of
// the queue before it.
type Source interface {
	// Expire does with a message that has expired in the journal what its queue
	// would. After a crash it may be asked again, with the same key.
	Expire(from adapters.Endpoint, key string, m *message.Message) Fate
	// Carry is told how much a bridge's journal holds, at each change.
	Carry(from adapters.Endpoint, bridge string, held store.Usage)
}

// Fate is what is left to do with an expired message.
type Fate int

// The fates.
const (
	DeadLetter Fate = iota
	Discard
	Forward
)
