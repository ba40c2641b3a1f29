package saf

import (
	"context"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/inner"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/storage"
)

// Inner is for Ferry's own packages. No other module can call it.
func Inner(inner.Pass) door { return door{} } //nolint:revive // so that its methods are no part of the API

// door leads to what a cluster needs, and embedders do not.
type door struct{}

// NewAgent also takes a cluster's brokers.
func (door) NewAgent(s *storage.Store, b hub.Broker, engine *bridge.Engine) (*Agent, error) {
	a := &Agent{db: (*store.DB)(s), broker: b, engine: engine, destinations: map[string]*destination{}}
	return a, a.survey(func(string) bool { return true })
}

// Move leaves what has arrived in the destination's queue after the extent, unless that is nil.
// It asks approve once the journal takes no more.
func (door) Move(ctx context.Context, a *Agent, name string, to broker.Destination, evenInDoubt bool, within effect.Extent, approve func() error) (int64, error) {
	return a.move(ctx, name, to, evenInDoubt, within, approve)
}

func (door) Survey(a *Agent, mine func(bridge string) bool) error { return a.survey(mine) }
