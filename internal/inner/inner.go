// Package inner lets Ferry's own packages reach the parts of broker, bridge and saf that
// embedders have no need of. Those parts are no promise, and may change in any release.
package inner

import (
	"cmp"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
)

// Pass is what each of those packages' Inner asks for. No other module can make one.
type Pass struct{ _ struct{} }

// Terms are what relays and clusters add to a broker's transaction.
type Terms struct {
	// Note, if not nil, replaces that of the link which the session has claimed.
	// An empty one is deleted.
	Note []byte
	// Inside is set if the messages come from elsewhere in the store. A full
	// instance then lets them into an empty queue, or they might never leave it.
	Inside bool
	// Kept is for a message's only copy. It is refused if no subscription selects it, and
	// no other message is dropped to make room for it.
	Kept bool
	// Joint, if set, commits the transaction's writes in the store's place, together with
	// those of other brokers. This one writes nothing meanwhile. If it fails, the acks
	// stay as they were.
	Joint func(store.Change) error
}

// UnitOf is the unit of order that a broker gives a client's message.
func UnitOf(m *message.Message) string {
	group, _ := m.Properties.Get("JMSXGroupID")
	return cmp.Or(m.UnitOfOrder, message.Text(group))
}
