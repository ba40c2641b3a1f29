// Package control is the operator's service: typed operations that discard, move or repeat
// messages, on one instance or a cluster. Each passes an effect.Gate before it changes
// anything. Those that define or delete a bridge are the roster's, and do the same.
//
// An operation that fails part of the way still says how many messages it has affected.
package control

import (
	"context"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/inner"
	"github.com/ferry/ferry/internal/roster"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/saf"
)

// Service is safe for concurrent use.
type Service struct {
	DB     *store.DB
	Broker hub.Broker
	Agent  *saf.Agent
	Roster *roster.Roster
	Office *deadletter.Office
	// ReviveBridge puts dead letters back in their bridge's journal, wherever that runs.
	ReviveBridge func(context.Context, deadletter.Revival) error
}

// Resolve settles a bridge's doubt. b is nil for an orphan.
func (Service) Resolve(b *bridge.Bridge, decision bridge.Decision, gate *effect.Gate) (settled int64, err error) {
	if b == nil {
		return 0, bridge.ErrNoDoubt
	}
	n, err := bridge.Inner(inner.Pass{}).Resolve(b, decision, gate)
	return int64(n), err
}
