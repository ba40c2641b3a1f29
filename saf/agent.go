// Package saf is the store-and-forward agent. An imported destination is a queue
// that clients can only send to, joined to a bridge that forwards it.
//
// List each one's Queue settings in broker.Options, give the engine the local
// adapter, and Add it here.
package saf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/storage"
)

// Agent runs the imported destinations of one store, until its engine stops. It is
// safe for concurrent use.
type Agent struct {
	db     *store.DB
	broker *broker.Broker
	engine *bridge.Engine
	log    *slog.Logger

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

	mu   sync.Mutex
	held store.Usage
}

// NewAgent makes an agent with no destinations. A nil logger is slog's default.
func NewAgent(s *storage.Store, b *broker.Broker, engine *bridge.Engine, logger *slog.Logger) (*Agent, error) {
	a := &Agent{db: (*store.DB)(s), broker: b, engine: engine, log: cmp.Or(logger, slog.Default()), destinations: map[string]*destination{}}
	names, err := journal.Names(a.db, imported.Prefix)
	for _, name := range names {
		a.addOrphan(name[len(imported.Prefix):])
	}
	return a, err
}

// Add begins to forward an imported destination, unless that has been paused.
func (a *Agent) Add(config Config) error {
	status, err := a.broker.Status(broker.Queue(config.Name))
	if err != nil || !status.SendOnly {
		return fmt.Errorf("imported destination %s: list its Queue settings, which are SendOnly, in broker.Options", config.Name)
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
	a.broker.SetCarried(name, 0, 0)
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
	config := a.bridgeFor(d)
	if config.Started = !status.Paused.Outgoing; !config.Started {
		summary, _ := journal.Peek(a.db, config.Name) // the bridge's status reports damage
		config.Imported.Held(summary.Held)
	}
	_, err = a.engine.Add(config)
	return err
}

func (a *Agent) bridgeFor(d *destination) bridge.Config {
	config := d.config.Bridge()
	config.Imported.Expire = func(key string, m *message.Message) imported.Fate { return a.expire(d, key, m) }
	config.Imported.Held = func(held store.Usage) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if held != d.held {
			d.held = held
			a.broker.SetCarried(d.config.Name, held.Messages, held.Bytes)
		}
	}
	return config
}

func (d *destination) queue() broker.Destination { return broker.Queue(d.config.Name) }
func (d *destination) bridge() string            { return imported.Prefix + d.config.Name }

func (a *Agent) expire(d *destination, key string, m *message.Message) imported.Fate {
	switch d.config.Queue.OnExpiry {
	case broker.Forward:
		return imported.Forward
	case broker.Log:
		a.log.Warn("expired", "queue", d.config.Name, "id", m.ID, "correlation_id", m.CorrelationID, "type", m.Type)
		return imported.Discard
	case broker.Discard:
		return imported.Discard
	case broker.Redirect:
		if err := a.redirect(d, key, *m); err == nil || errors.Is(err, broker.ErrRepeated) {
			return imported.Discard
		}
	}
	return imported.DeadLetter
}

func (a *Agent) redirect(d *destination, key string, m message.Message) error {
	s, err := a.broker.NewSession(broker.SessionOptions{Relay: true})
	if err != nil {
		return err
	}
	defer s.Close()
	// As in the queue, a full error destination is not waited for.
	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	wait, err := s.Submit(ctx, broker.Transaction{Key: key, Sends: []broker.Send{{
		To: broker.Queue(d.config.Queue.ErrorQueue), Message: deadletter.Redirected(m, deadletter.Expired, d.queue().String()),
	}}})
	if err != nil {
		return err
	}
	return wait()
}

// ErrNotFound is wrapped by errors about an imported destination that does not exist.
var ErrNotFound = errors.New("there is no imported destination")

func (a *Agent) find(name string) (*destination, error) {
	d := a.get(name)
	if d == nil || d.orphaned && a.status(d).Pending == 0 {
		return nil, fmt.Errorf("%w called %.200q", ErrNotFound, name)
	}
	return d, nil
}

// Bridge gives the bridge that forwards a destination, for its Doubt and Resolve, or nil.
func (a *Agent) Bridge(name string) *bridge.Bridge { return a.engine.Bridge(imported.Prefix + name) }
