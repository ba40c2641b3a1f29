// Package saf is the store-and-forward agent. An imported destination is a queue
// that clients can only send to, joined to a bridge that forwards it.
//
// List each one's Queue settings in queues.Options, give the engine the local
// adapter, and Add it here.
package saf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Agent runs the imported destinations of one store, until its engine stops. It is
// safe for concurrent use.
type Agent struct {
	db     *store.DB
	broker provider.Broker
	engine *engine.Engine

	mu           sync.Mutex // guards the map
	destinations map[string]*destination
}

type destination struct {
	config Config
	// orphaned has left the config.
	orphaned bool
	// operating is held while the bridge is out of the way, and guards replaced.
	operating sync.Mutex
	replaced  bool
}

// NewAgent makes an agent with no destinations.
func NewAgent(db *store.DB, b provider.Broker, e *engine.Engine) (*Agent, error) {
	a := &Agent{db: db, broker: b, engine: e, destinations: map[string]*destination{}}
	return a, a.Survey(func(string) bool { return true })
}

// Survey says which of the journals without a destination are this agent's, where several
// share a store.
func (a *Agent) Survey(mine func(bridge string) bool) error {
	a.mu.Lock()
	maps.DeleteFunc(a.destinations, func(_ string, d *destination) bool { return d.orphaned && !mine(d.bridge()) })
	a.mu.Unlock()
	bridges, err := journal.Names(a.db, schema.Imported)
	for _, bridge := range bridges {
		if name := bridge[len(schema.Imported):]; mine(bridge) && a.get(name) == nil {
			a.addOrphan(name)
		}
	}
	return err
}

// Add begins to forward an imported destination, unless that has been paused.
func (a *Agent) Add(config Config) error {
	status, err := a.broker.Status(queues.Queue(config.Name))
	if err != nil || !status.SendOnly {
		return fmt.Errorf("imported destination %s: list its Queue settings, which are SendOnly, in queues.Options", config.Name)
	}
	// An operation on the orphan of this name would take the new bridge for its own.
	before := cmp.Or(a.get(config.Name), &destination{})
	before.operating.Lock()
	defer before.operating.Unlock()
	d := &destination{config: config}
	if err := a.start(d); err != nil {
		return err
	}
	before.replaced = true
	a.mu.Lock()
	defer a.mu.Unlock()
	a.destinations[config.Name] = d
	return nil
}

func (a *Agent) get(name string) *destination {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.destinations[name]
}

// Remove stops forwarding a destination, and frees its name for Add. Until then it
// is an orphan.
func (a *Agent) Remove(name string) {
	d := a.get(name)
	if d == nil || d.orphaned {
		return
	}
	d.operating.Lock()
	defer d.operating.Unlock()
	if d.replaced {
		return
	}
	a.remove(d)
	d.replaced = true
	a.addOrphan(name)
}

func (a *Agent) addOrphan(name string) {
	d := &destination{config: Defaults(), orphaned: true}
	d.config.Name = name
	a.mu.Lock()
	defer a.mu.Unlock()
	a.destinations[name] = d
}

func (a *Agent) start(d *destination) error {
	if d.orphaned {
		return nil
	}
	status, err := a.broker.Status(d.queue())
	if err != nil {
		return err
	}
	config := d.config.Bridge()
	config.Started = !status.Paused.Outgoing
	_, err = a.engine.Add(config)
	return err
}

func (d *destination) queue() queues.Destination { return queues.Queue(d.config.Name) }
func (d *destination) bridge() string            { return schema.Imported + d.config.Name }

// ErrNotFound is wrapped by errors about an imported destination that does not exist.
var ErrNotFound = errors.New("there is no imported destination")

func (a *Agent) find(name string) (*destination, error) {
	d := a.get(name)
	if d == nil || d.orphaned && a.status(d).isEmpty() {
		return nil, fmt.Errorf("%w called %.200q", ErrNotFound, name)
	}
	return d, nil
}

// Bridge gives the bridge that forwards a destination, for its Doubt and Resolve, or nil.
func (a *Agent) Bridge(name string) *engine.Bridge { return a.engine.Bridge(schema.Imported + name) }
