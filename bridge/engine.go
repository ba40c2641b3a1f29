// Package bridge moves messages from a source to a target, with the guarantee
// that the two can keep.
//
// A bridge is two hops with a journal between them: one takes from the source,
// the other hands over to the target. Each hop connects, recovers and pumps by
// itself, so any source works with any target.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/storage"
)

// Options are what an engine's bridges share.
type Options struct {
	// Adapters are by URL scheme.
	Adapters map[string]adapters.Adapter
	// Memory is the budget for all messages in flight. Zero is 256 MiB.
	Memory int64
	// Workers is how many bridges may be sending at the same moment, each one
	// batch. Zero is no limit.
	Workers int
	// Logger is told of changes of state. Nil is slog's default.
	Logger *slog.Logger
}

// Engine runs the bridges of one store.
type Engine struct {
	db      *store.DB
	options Options
	workers *semaphore.Weighted
	running atomic.Int64
	// subscribersChanged counts the changes that may have added a subscriber.
	subscribersChanged atomic.Int64
	// claiming is held while a bridge claims a queue that another may want.
	claiming sync.Mutex

	mu      sync.Mutex // guards the fields below
	bridges map[string]*Bridge
	// idle are the store's journals that no bridge has claimed.
	idle map[string]bool
	// defined are the bridges that Expect has named, and expected the subscribers among them, by name.
	defined  []Config
	expected map[string]*subscriber
	stopped  bool
}

// NewEngine makes an engine with no bridges. A store has one engine at a time.
func NewEngine(s *storage.Store, options Options) (*Engine, error) {
	options.Memory = cmp.Or(options.Memory, 256<<20)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	e := &Engine{
		db: (*store.DB)(s), options: options, bridges: map[string]*Bridge{}, idle: map[string]bool{},
		workers: semaphore.NewWeighted(int64(cmp.Or(options.Workers, math.MaxInt))),
	}
	if err := e.survey(func(string) bool { return true }); err != nil {
		return nil, err
	}
	return e, nil
}

// survey says which of the journals without a bridge are this engine's, where several
// share a store.
func (e *Engine) survey(mine func(name string) bool) error {
	names, err := journal.Survey(e.db, func(name string) bool { return mine(name) && e.Bridge(name) == nil })
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.idle)
	for _, name := range names {
		if e.bridges[name] == nil {
			e.idle[name] = true
		}
	}
	return err
}

// Add defines a bridge and, if it is Started, runs it until Stop. Trouble with
// its brokers shows in its Status. Add the bridges from a topic before those to it,
// or name them to Expect.
func (e *Engine) Add(config Config) (*Bridge, error) {
	b, err := newBridge(e, config)
	if err != nil {
		return nil, fmt.Errorf("bridge %s: %w", config.Name, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return nil, errors.New("the engine has been stopped")
	}
	if e.bridges[config.Name] != nil {
		return nil, fmt.Errorf("there is already a bridge called %s", config.Name)
	}
	e.bridges[config.Name] = b
	delete(e.idle, config.Name)
	b.start()
	if b.subscriber != nil {
		e.subscribersChanged.Add(1)
	}
	return b, nil
}

// Bridge gives the bridge with this name, or nil.
func (e *Engine) Bridge(name string) *Bridge {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bridges[name]
}

// Statuses describes every bridge, by name. A journal that holds messages and has
// no bridge shows as Orphaned. Imported destinations are left to package saf.
func (e *Engine) Statuses() []Status {
	e.mu.Lock()
	bridges, idle := slices.Collect(maps.Values(e.bridges)), slices.Collect(maps.Keys(e.idle))
	e.mu.Unlock()
	statuses := []Status{}
	for _, b := range bridges {
		if b.config.imported == nil {
			statuses = append(statuses, b.Status())
		}
	}
	for _, name := range idle {
		if strings.HasPrefix(name, imported.Prefix) {
			continue
		}
		if status, holds := e.orphan(name); holds {
			statuses = append(statuses, status)
		}
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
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
	var wg sync.WaitGroup
	for _, b := range e.bridges {
		wg.Go(func() { b.stop(ctx, drain) })
	}
	e.mu.Unlock()
	wg.Wait()
}

// memoryShare is what one bridge may hold. Shares are equal, so that a stalled
// bridge cannot starve the others.
func (e *Engine) memoryShare() int64 { return e.options.Memory / max(1, e.running.Load()) }

// takeWorker returns false if the context ends first.
func (e *Engine) takeWorker(ctx context.Context) bool { return e.workers.Acquire(ctx, 1) == nil }
