package bridge

import (
	"context"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/inner"
	"github.com/ferry/ferry/internal/journal"
)

// Inner is for Ferry's own packages. No other module can call it.
func Inner(inner.Pass) door { return door{} } //nolint:revive // so that its methods are no part of the API

// door leads to what imported destinations and instances need, and embedders do not.
type door struct{}

// Imported makes c the bridge of an imported destination.
func (door) Imported(c Config, rules imported.Rules) Config {
	c.imported = &rules
	return c
}

// HasSubscribed says whether a journal's source shows the bridge's subscription.
func (door) HasSubscribed(c Config, source journal.End, instance string) bool {
	return c.hasSubscribed(source, instance)
}

// Resolve says how many messages it has settled.
func (door) Resolve(b *Bridge, decision Decision, gate *effect.Gate) (int, error) {
	return b.resolve(decision, gate)
}

// DescribeSource says what can be known of a bridge's source without connecting.
func (door) DescribeSource(c Config, byScheme map[string]adapters.Adapter) (adapters.SourceCaps, error) {
	return c.describeSource(byScheme)
}

// Stored is the status of a journal that no bridge has open, with no state.
func (door) Stored(e *Engine, name string) Status {
	status, _ := e.orphan(name)
	status.State, status.WaitingFor, status.Detail = "", "", ""
	return status
}

func (door) Survey(e *Engine, mine func(name string) bool) error { return e.survey(mine) }

func (door) Revive(ctx context.Context, e *Engine, revival deadletter.Revival) error {
	return e.revive(ctx, revival)
}
