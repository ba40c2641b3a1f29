// Package bridge moves messages from a source to a target, with the guarantee that the two can keep.
// Any source works with any target. docs/adapters.md has an example, and docs/config.md says what each
// field of a Config means.
package bridge

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/storage"
)

// Options are what an engine's bridges share.
type Options struct {
	// Adapters are by URL scheme.
	Adapters map[string]adapters.Adapter
	// Memory is the budget for all messages in flight. Zero is 256 MiB.
	Memory int64
	// Workers is how many bridges may be sending at the same moment. Zero is no limit.
	Workers int
	// Logger is told of changes of state. Nil is slog's default.
	Logger *slog.Logger
}

// Engine runs the bridges of one store.
type Engine engine.Engine

// NewEngine makes an engine with no bridges. A store has one engine at a time.
func NewEngine(s *storage.Store, o Options) (*Engine, error) {
	e, err := engine.NewEngine((*store.DB)(s), engine.Options{
		Adapters: o.Adapters, Budget: budget.New(cmp.Or(o.Memory, budget.Default)), Workers: o.Workers, Logger: o.Logger,
	})
	return (*Engine)(e), err
}

// Add defines a bridge and, if it is Started, runs it until Stop. Trouble with its brokers shows in
// its Status. Add the bridges from a topic before those to it.
func (e *Engine) Add(config Config) (*Bridge, error) { return (*engine.Engine)(e).Add(config) }

// Bridge gives the bridge with this name, or nil.
func (e *Engine) Bridge(name string) *Bridge { return (*engine.Engine)(e).Bridge(name) }

// Statuses describes every bridge, by name. A journal that holds messages and has no bridge is Orphaned.
func (e *Engine) Statuses() []Status { return (*engine.Engine)(e).Statuses() }

// Remove stops a bridge, and frees its name for Add. Its journal stays.
func (e *Engine) Remove(ctx context.Context, name string) { (*engine.Engine)(e).Remove(ctx, name) }

// Stop stops every bridge. When the context ends they break off, which loses nothing.
func (e *Engine) Stop(ctx context.Context, drain Drain) { (*engine.Engine)(e).Stop(ctx, drain) }

// Defaults is a bridge with no name and no endpoints.
func Defaults() Config { return engine.Defaults() }

// NewRoute gives a route of c that has c's level, batches, buffer and retries. Give it a Target, and Add it beside its bridge.
func NewRoute(c Config, name string, byScheme map[string]adapters.Adapter) Config {
	return engine.NewRoute(c, name, byScheme)
}

// WithRoutes gives c with these in place of a target.
func WithRoutes(c Config, routes ...Route) Config { return engine.WithRoutes(c, routes...) }

type (
	// Config is a bridge's definition. Its fields are the keys of a bridge in ferry.yaml. Start from Defaults.
	// Mistakes and Plan check a Config without connecting, and Probe with its brokers.
	Config = engine.Config
	// Batch bounds what is sent at once.
	Batch = engine.Batch
	// Reconnect gives the delays between tries.
	Reconnect = engine.Reconnect
	// RateLimit is the most that is sent in a second. Zero is no limit.
	RateLimit = engine.RateLimit
	// Unmatched is what becomes of a message that the selector does not match.
	Unmatched = engine.Unmatched
	// Expiry is what becomes of a message that expires in the journal.
	Expiry = engine.Expiry
	// Decision is what to do with messages that may or may not have arrived.
	Decision = engine.Decision
	// Route is one of several targets; see NewRoute.
	Route = engine.Route
	// Step is one of a Transform.
	Step = transform.Step
	// Value is what a Step sets.
	Value = transform.Value
	// Mistake is one fault in a Config.
	Mistake = engine.Mistake
)

// Bridge has Status, Done, Retry and Drain. While it is InDoubt, Doubt says why and Resolve decides.
type Bridge = engine.Bridge

type (
	// Status is a bridge at one moment.
	Status = engine.Status
	// State is what a bridge is doing, in one word.
	State = engine.State
	// Books count a bridge's messages. Received is the sum of the others.
	Books = engine.Books
	// Warning is something that an operator should know of.
	Warning = engine.Warning
	// Doubt is what a bridge needs decided.
	Doubt = engine.Doubt
	// Drain is how much a stop waits for.
	Drain = engine.Drain
)

// The values of Unmatched, Expiry and Decision.
const (
	Drop           = engine.Drop
	DeadLetter     = engine.DeadLetter
	KeepExpired    = engine.KeepExpired
	DiscardExpired = engine.DiscardExpired
	Hold           = engine.Hold
	Resend         = engine.Resend
	Skip           = engine.Skip
)

// The states. docs/runbook.md says what each means.
const (
	Stopped    = engine.Stopped
	Connecting = engine.Connecting
	Forwarding = engine.Forwarding
	Blocked    = engine.Blocked
	InDoubt    = engine.InDoubt
	Failed     = engine.Failed
	Standby    = engine.Standby
	Orphaned   = engine.Orphaned
)

// A stop waits for the batches at hand, or until the journal is empty.
const (
	DrainInFlight = engine.DrainInFlight
	DrainAll      = engine.DrainAll
)

// ErrNoDoubt answers Resolve on a bridge that is not InDoubt.
var ErrNoDoubt = engine.ErrNoDoubt
