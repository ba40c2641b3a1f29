// Package roster decides which bridges and imported destinations run. It joins the
// config file with what operators have defined and ordered, which the store keeps.
//
// Every change takes the same way: make a plan, save its records, stop what differs
// from the present plan, and start its successors.
package roster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
)

// Roster is safe for concurrent use.
type Roster struct {
	Parts
	db       *store.DB
	byScheme map[string]adapters.Adapter
	log      *slog.Logger
	// present is replaced whole, so that a status never waits for an operation.
	present atomic.Pointer[plan]
	// life ends at Interrupt.
	life     context.Context
	end      context.CancelFunc
	watchers sync.WaitGroup
	// searches has a *search for each bridge that is looking for matches.
	searches sync.Map

	operating sync.Mutex // held through an operation; guards the fields below
	// saved is each record as the store has it.
	saved map[string]string
	// unstarted are the entries of the present plan that have failed to start.
	unstarted map[string]bool
}

// Parts are what a roster operates.
type Parts struct {
	Broker provider.Broker
	Engine *engine.Engine
	Agent  *saf.Agent
	// Edited is nil outside a cluster. It is called after a write of records.
	Edited func()
}

// Open makes the first plan, so that the broker can open with all its destinations.
// The adapters are for checks, to which a local queue need not exist yet.
func Open(s *store.DB, c config.Config, byScheme map[string]adapters.Adapter, log *slog.Logger) (*Roster, error) {
	r := &Roster{byScheme: byScheme, db: s, log: log, saved: map[string]string{}, unstarted: map[string]bool{}}
	records, err := r.readRecords()
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored bridges: %w", err)
	}
	r.life, r.end = context.WithCancel(context.Background())
	var held map[assignment.Name]bool
	if c.Cluster != nil {
		held = map[assignment.Name]bool{}
	}
	r.present.Store(r.withFirstSubscriptions(r.plan(c, records, everything, held)))
	return r, nil
}

// Destinations are the options to open the broker with.
func (r *Roster) Destinations() queues.Options { return r.present.Load().broker }

// Start runs the first plan.
func (r *Roster) Start(parts Parts) error {
	r.operating.Lock()
	defer r.operating.Unlock()
	r.Parts = parts
	first := r.present.Load()
	r.saveOrWarn(first)
	defer r.awaitSubscriptions()
	return r.reconcile(&plan{}, first)
}

// Interrupt cuts the present operation short, and refuses all later ones.
func (r *Roster) Interrupt() { r.end() }

// Close returns when nothing more will be done. The bridges are the engine's to stop.
func (r *Roster) Close() {
	r.Interrupt()
	_ = r.operate(nil) // waits for the present one
	r.watchers.Wait()
}

func (r *Roster) operate(work func(present *plan) error) error {
	r.operating.Lock()
	defer r.operating.Unlock()
	if err := r.life.Err(); err != nil {
		return err
	}
	if held := r.present.Load().held; held != nil {
		if err := r.follow(held); err != nil {
			return err
		}
	}
	return work(r.present.Load())
}

// The kinds of refusal.
var (
	ErrNotFound = errors.New("there is no such bridge")
	ErrRefused  = errors.New("it does not fit the bridge as it stands")
)

func refuse(format string, args ...any) error { return failure.Of(ErrRefused, format, args...) }
