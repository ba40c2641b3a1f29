// Package saf is the store-and-forward agent. An imported destination is a queue that clients can
// only send to, joined to a bridge that forwards it. docs/saf.md describes it.
//
// List each one's Queue settings in broker.Options, give the engine the local adapter, and Add it here.
package saf

import (
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/storage"
)

type (
	// Agent runs the imported destinations of one store, until its engine stops. It has Add, Remove,
	// Status, Statuses, Bridge, Pause, Resume, Browse, Move and Delete.
	Agent = saf.Agent
	// Config defines an imported destination. Start from Defaults.
	Config = saf.Config
	// Status is an imported destination at one moment.
	Status = saf.Status
)

// NewAgent makes an agent with no destinations.
func NewAgent(s *storage.Store, b *broker.Broker, e *bridge.Engine) (*Agent, error) {
	return saf.NewAgent((*store.DB)(s), provider.Of((*queues.Broker)(b)), (*engine.Engine)(e))
}

// Defaults is an imported destination with no name and no target.
func Defaults() Config { return saf.Defaults() }

// The kinds of failure, for errors.Is.
var (
	ErrNotFound = saf.ErrNotFound
	ErrRefused  = saf.ErrRefused
)
