package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// Remove stops a bridge once its batches in flight are settled, and frees its name
// for Add. When the context ends first it breaks off, which loses nothing. The
// journals stay, and show as Orphaned while they hold messages.
func (e *Engine) Remove(ctx context.Context, name string) {
	b := e.Bridge(name)
	if b == nil {
		return
	}
	b.stop(ctx, drainNothing)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.bridges[name] != b {
		return
	}
	delete(e.bridges, name)
	for _, l := range b.lanes {
		delete(e.lanes, l.config.Name)
		e.idle[l.config.Name] = true
		l.carry(store.Usage{})
	}
}

// Subscribed counts the messages that Forget would discard with a bridge's
// subscription. Only a bridge that is connected to its source knows them.
func (e *Engine) Subscribed(ctx context.Context, config Config) (messages int64, known bool) {
	if l := e.lane(config.Name); l != nil {
		l.mu.Lock()
		if known = l.source.up && l.counted; known && l.sourceCaps.Subscribed {
			messages = l.backlog
		}
		l.mu.Unlock()
	}
	caps, err := config.DescribeSource(e.options.Adapters)
	if known || err != nil || caps.Destructive || !config.Durable {
		return messages, true
	}
	if !caps.Subscribed {
		// Only its broker can say how a stream keeps messages.
		adapter := e.options.Adapters[config.Source.Scheme]
		caps, err = probe(ctx, config, forSource, config.link(config.Source, e.db.Name()), adapter.OpenSource, adapters.Source.Caps)
	}
	return 0, err == nil && !caps.Subscribed
}

// Forget removes the subscription and the bookkeeping that a bridge has on its
// brokers. Remove it first.
func (e *Engine) Forget(ctx context.Context, config Config) error {
	forget := func(side string, endpoint adapters.Endpoint) error {
		adapter, err := adapterFor(endpoint, e.options.Adapters)
		if err == nil {
			err = config.timed(ctx, func(ctx context.Context) error { return adapter.Forget(ctx, config.link(endpoint, e.db.Name())) })
		}
		if err != nil {
			return endError{side, endpoint, err}
		}
		return nil
	}
	return errors.Join(forget(forSource, config.Source), forget(forTarget, config.adapterTarget()))
}

// Discard deletes the journal of a bridge that has been removed, with the messages in it.
func (e *Engine) Discard(name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lanes[name] != nil {
		return fmt.Errorf("bridge %s is defined; remove it first", name)
	}
	if !e.idle[name] {
		return nil
	}
	return journal.Discard(e.db, name)
}

// retry ends the lane's wait for its next try, if it is in one.
func (l *lane) retry() {
	l.update(func() {
		for _, s := range []*hop{&l.source, &l.target} {
			if s.skipDelay != nil {
				s.skipDelay()
			}
		}
	})
}

// Replay puts dead letters at the end of the journal that they came from, whether or
// not its bridge runs.
func (e *Engine) Replay(ctx context.Context, letters deadletter.Replay) error {
	l := e.lane(letters.Origin)
	if l == nil {
		return fmt.Errorf("bridge %s is no longer defined; define it again, or replay to a queue", letters.Origin)
	}
	l.replaying.Add(1)
	defer l.replaying.Add(-1)
	// Long enough for the batches on their way to be confirmed.
	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for {
		err := l.withJournal(func(j *journal.Journal) error { return j.Replay(letters) })
		if !errors.Is(err, journal.ErrPrepared) || !await.Sleep(waiting, 10*time.Millisecond) {
			return err
		}
	}
}

// withJournal opens the journal of a stopped lane for as long as use takes.
func (l *lane) withJournal(use func(*journal.Journal) error) error {
	l.mu.Lock()
	j, stopped := l.journal, l.phase.hasStopped()
	l.mu.Unlock()
	if j != nil {
		return use(j)
	}
	if !stopped {
		return fmt.Errorf("the journal of bridge %s is not open; see its status, and try again", l.config.Name)
	}
	j, err := journal.Open(l.engine.db, l.config.Name, func() store.Usage { return store.Usage{} })
	if err != nil {
		return err
	}
	return errors.Join(use(j), j.Close())
}
