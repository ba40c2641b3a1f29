// Package engine moves messages from a source to a target, with the guarantee
// that the two can keep.
//
// A bridge is a set of lanes. A lane is two hops with a journal between them: one takes from
// the source, the other hands over to the target. Each hop connects, recovers and pumps by
// itself, so any source works with any target.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Options are what an engine's bridges share.
type Options struct {
	// Adapters are by URL scheme.
	Adapters map[string]adapters.Adapter
	// Budget is for all messages in flight. Nil is one of the default size.
	Budget *budget.Budget
	// Workers is how many bridges may be sending at the same moment, each one
	// batch. Zero is no limit.
	Workers int
	// Logger is told of changes of state. Nil is slog's default.
	Logger *slog.Logger
	// Tracer makes a span for each message that has a sampled traceparent. Nil makes none.
	Tracer trace.Tracer
}

// Engine runs the bridges of one store.
type Engine struct {
	db      *store.DB
	options Options
	workers *semaphore.Weighted
	// memory lends for messages that are larger than a batch.
	memory  *budget.Party
	running atomic.Int64
	// subscribersChanged counts the changes that may have added a subscriber.
	subscribersChanged atomic.Int64
	// claiming is held while a bridge claims a queue that another may want.
	claiming sync.Mutex

	mu      sync.Mutex // guards the fields below
	bridges map[string]*Bridge
	// lanes are those of all bridges, by their journals' names.
	lanes map[string]*lane
	// crossings are by the names of bridges with routes.
	crossings map[string]*crossing
	// idle are the store's journals that no bridge has claimed.
	idle map[string]bool
	// defined are the bridges that Expect has named, and expected the subscribers among them, by name.
	defined  []Config
	expected map[string]*subscriber
	stopped  bool
}

// NewEngine makes an engine with no bridges. A store has one engine at a time.
func NewEngine(db *store.DB, options Options) (*Engine, error) {
	options.Budget = cmp.Or(options.Budget, budget.New(budget.Default))
	options.Logger = cmp.Or(options.Logger, slog.Default())
	e := &Engine{
		db: db, options: options, memory: options.Budget.NewParty(),
		bridges: map[string]*Bridge{}, lanes: map[string]*lane{}, crossings: map[string]*crossing{}, idle: map[string]bool{},
		workers: semaphore.NewWeighted(int64(cmp.Or(options.Workers, math.MaxInt))),
	}
	e.options.Adapters = maps.Collect(maps.All(options.Adapters))
	e.options.Adapters[routesScheme], e.options.Adapters[bridgeScheme] = junction{e}, junction{e}
	if err := e.Survey(func(string) bool { return true }); err != nil {
		return nil, err
	}
	return e, nil
}

// Survey says which of the journals without a bridge are this engine's, where several
// share a store.
func (e *Engine) Survey(mine func(name string) bool) error {
	names, err := journal.Survey(e.db, func(name string) bool { return mine(name) && e.lane(name) == nil })
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.idle)
	for _, name := range names {
		if e.lanes[name] == nil {
			e.idle[name] = true
		}
	}
	return err
}

// Add defines a bridge of one lane and, if it is Started, runs it until Stop. Trouble with
// its brokers shows in its Status. Add the bridges from a topic before those to it,
// or name them to Expect.
func (e *Engine) Add(config Config) (*Bridge, error) { return e.AddLanes(config.Name, config) }

// AddLanes is Add for a bridge of one lane or more. Each has the journal of its own Name.
func (e *Engine) AddLanes(name string, lanes ...Config) (*Bridge, error) {
	b := &Bridge{name: name, done: make(chan struct{})}
	for _, config := range lanes {
		if config.HasSources() {
			return nil, fmt.Errorf("bridge %s has several sources; add a Match for each", name)
		}
		l, err := newLane(e, config)
		if err != nil {
			return nil, fmt.Errorf("bridge %s: %w", name, err)
		}
		b.lanes = append(b.lanes, l)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return nil, errors.New("the engine has been stopped")
	}
	if e.bridges[name] != nil || slices.ContainsFunc(lanes, func(c Config) bool { return e.lanes[c.Name] != nil }) {
		return nil, fmt.Errorf("there is already a bridge called %s", name)
	}
	e.bridges[name] = b
	for _, l := range b.lanes {
		e.lanes[l.config.Name] = l
		delete(e.idle, l.config.Name)
		if l.subscriber != nil {
			e.subscribersChanged.Add(1)
		}
	}
	b.start()
	return b, nil
}

func (e *Engine) lane(journal string) *lane {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.lanes[journal]
}

// Bridge gives the bridge with this name, or nil.
func (e *Engine) Bridge(name string) *Bridge {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bridges[name]
}

// Statuses describes every bridge, by name. A journal that holds messages and has
// no bridge shows as Orphaned. Those with reserved names are left to their owners.
func (e *Engine) Statuses() []Status {
	e.mu.Lock()
	bridges, idle := slices.Collect(maps.Values(e.bridges)), slices.Collect(maps.Keys(e.idle))
	e.mu.Unlock()
	statuses := []Status{}
	for _, b := range bridges {
		if schema.Reserved(b.name) == "" {
			statuses = append(statuses, b.Status())
		}
	}
	for _, name := range idle {
		if schema.Reserved(name) != "" {
			continue
		}
		if status, holds := e.orphan(name); holds {
			statuses = append(statuses, status)
		}
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

// Stored is the status of a journal that no lane has open, with no state.
func (e *Engine) Stored(name string) Status {
	status, _ := e.orphan(name)
	status.State, status.WaitingFor, status.Detail = "", "", ""
	return status
}

func (e *Engine) orphan(name string) (status Status, holds bool) {
	summary, err := journal.Peek(e.db, name)
	status = Status{
		Name: name, State: Orphaned, Source: summary.Source, Target: summary.Target, WaitingFor: forOperator,
		Detail: "its journal holds messages; define a bridge with this name again to forward them", SourceBacklogUnknown: true,
	}
	status.fill(summary, err)
	return status, err != nil || summary.Held.Messages > 0 || summary.Suspects > 0
}

// formerReaders names the journals without a bridge that took from this source.
func (e *Engine) formerReaders(source string) []string {
	e.mu.Lock()
	idle := slices.Sorted(maps.Keys(e.idle))
	e.mu.Unlock()
	return slices.DeleteFunc(idle, func(name string) bool {
		summary, _ := journal.Peek(e.db, name) // a damaged one has no source
		return summary.Source != source
	})
}

// Drain is how much a stop waits for.
type Drain int

// What a stop can wait for.
const (
	// DrainInFlight settles the batches at hand. The journal keeps the rest.
	DrainInFlight Drain = iota
	// DrainAll also waits until the journal is empty, and a source that is a
	// queue or topic of the same store.
	DrainAll
	// drainNothing sends no further batch.
	drainNothing
)

// Stop stops every bridge: they take no more, and settle what they have. When
// the context ends they break off, which loses nothing, and Stop returns within
// about a second.
func (e *Engine) Stop(ctx context.Context, drain Drain) {
	e.mu.Lock()
	e.stopped = true
	bridges := slices.Collect(maps.Values(e.bridges))
	e.mu.Unlock()
	await.Each(bridges, func(b *Bridge) {
		// A route's bridge can empty only while the route takes.
		if bridge := e.Bridge(schema.BridgeOf(b.name)); bridge != nil && bridge != b {
			await.For(ctx, bridge.done)
		}
		b.stop(ctx, drain)
	})
}

// memoryShare is what one lane's usual batches may take. Shares are equal, so that a stalled
// lane cannot starve the others.
func (e *Engine) memoryShare() int64 { return e.options.Budget.ForBatches() / max(1, e.running.Load()) }
