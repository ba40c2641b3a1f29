package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/store"
)

// Remove stops a bridge once its batches in flight are settled, and frees its name
// for Add. When the context ends first it breaks off, which loses nothing. The
// journal stays, and shows as Orphaned while it holds messages.
func (e *Engine) Remove(ctx context.Context, name string) {
	b := e.Bridge(name)
	if b == nil {
		return
	}
	b.stop(ctx, drainNothing)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.bridges[name] == b {
		delete(e.bridges, name)
		e.idle[name] = true
		b.carry(store.Usage{})
	}
}

// Subscribed counts the messages that Forget would discard with a bridge's
// subscription. Only a bridge that is connected to its source knows them.
func (e *Engine) Subscribed(ctx context.Context, config Config) (messages int64, known bool) {
	if b := e.Bridge(config.Name); b != nil {
		b.mu.Lock()
		if known = b.source.up && b.counted; known && b.sourceCaps.Subscribed {
			messages = b.backlog
		}
		b.mu.Unlock()
	}
	caps, err := config.describeSource(e.options.Adapters)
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
	return errors.Join(forget(forSource, config.Source), forget(forTarget, config.Target))
}

// Discard deletes the journal of a bridge that has been removed, with the messages in it.
func (e *Engine) Discard(name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.bridges[name] != nil {
		return fmt.Errorf("bridge %s is defined; remove it first", name)
	}
	if !e.idle[name] {
		return nil
	}
	return journal.Discard(e.db, name)
}

// Retry ends the bridge's wait for its next try, if it is in one.
func (b *Bridge) Retry() {
	b.update(func() {
		for _, s := range []*side{&b.source, &b.target} {
			if s.skipDelay != nil {
				s.skipDelay()
			}
		}
	})
}

// Drain has the bridge take no more, and stop once its journal is empty. Done tells when.
func (b *Bridge) Drain() {
	b.update(func() { b.emptying = true })
	b.stopTaking()
	go func() {
		b.await(b.alive, func() bool { return b.source.finished })
		for sleep(b.alive, roomPoll) {
			b.mu.Lock()
			j := b.journal
			b.mu.Unlock()
			if j != nil && j.Err() == nil && j.Summary().Books.Pending == 0 {
				b.stopSending()
			}
		}
	}()
}

// confirmForDrain asks the source about batches that a crash has left unconfirmed, and
// takes nothing. If the source has given them up, only the journal has them.
func (b *Bridge) confirmForDrain(alive, sending context.Context, j *journal.Journal) {
	summary, needed := j.Summary(), false
	b.update(func() {
		needed = b.emptying && summary.Held.Messages > summary.Books.Pending
		b.confirming = needed
	})
	if !needed {
		return
	}
	b.runHop(alive, sending, j, &b.source, func(ctx context.Context, j *journal.Journal) (session, error) {
		session, err := b.openTake(ctx, j)
		if err != nil {
			return nil, err
		}
		session.close()
		return nil, errExhausted
	})
}

// revive puts dead letters at the end of the journal that they came from, whether or
// not its bridge runs.
func (e *Engine) revive(ctx context.Context, revival deadletter.Revival) error {
	b := e.Bridge(revival.Origin)
	if b == nil {
		return fmt.Errorf("bridge %s is no longer defined; define it again, or replay to a queue", revival.Origin)
	}
	b.reviving.Add(1)
	defer b.reviving.Add(-1)
	// Long enough for the batches on their way to be confirmed.
	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for {
		err := b.revive(revival)
		if !errors.Is(err, journal.ErrPrepared) || !sleep(waiting, 10*time.Millisecond) {
			return err
		}
	}
}

func (b *Bridge) revive(revival deadletter.Revival) error {
	b.mu.Lock()
	j, stopped := b.journal, b.stopped
	b.mu.Unlock()
	if j != nil {
		return j.Revive(revival)
	}
	if !stopped {
		return fmt.Errorf("the journal of bridge %s is not open; see its status, and try again", b.config.Name)
	}
	j, err := journal.Open(b.engine.db, b.config.Name, func() store.Usage { return store.Usage{} })
	if err != nil {
		return err
	}
	return errors.Join(j.Revive(revival), j.Close())
}
