// Package queues has queues and topics that behave as those of JMS do, kept in
// Ferry's store.
//
// Open a Broker, and give each client a Session. A send that returns no error is
// on disk, unless the message is Transient. Memory does not grow with a backlog.
package queues

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/store"
)

// Broker is the queues and topics of one store. It is safe for concurrent use.
type Broker struct {
	clientIDs ClientIDs
	db        *store.DB
	log       *slog.Logger
	writer    writer
	janitor   janitor
	// postponing is set while some queue may have doomed messages that wait for the disk.
	postponing atomic.Bool

	mu           sync.Mutex // guards the fields below
	options      Options
	destinations map[Destination]*destination
	// queues has them by id, the dropped ones too.
	queues   map[string]*queue
	dropped  []*queue
	sessions map[*Session]bool
	// links has the session that has claimed each name.
	links   map[string]*Session
	waiting waitList
	// used is what counts against the instance's quota.
	used   store.Usage
	closed bool
}

// Open starts the broker. A store has one at a time.
func Open(s *store.DB, options Options) (*Broker, error) {
	options, err := options.checked()
	if err != nil {
		return nil, err
	}
	b := &Broker{
		db: s, options: options, log: cmp.Or(options.Logger, slog.Default()),
		destinations: map[Destination]*destination{}, queues: map[string]*queue{},
		sessions: map[*Session]bool{}, links: map[string]*Session{},
	}
	b.writer.worker, b.janitor.worker = newWorker(), newWorker()
	if err := b.load(); err != nil {
		return nil, err
	}
	b.applyOptions()
	b.writer.start(b.write)
	b.janitor.start(b.tidy)
	return b, nil
}

// ID tells this broker's store from any other that is not a copy of it.
func (b *Broker) ID() string { return b.db.ID() }

// Close closes every session, and returns once all that was sent is stored. Close
// the store after it.
func (b *Broker) Close() error {
	b.mu.Lock()
	sessions := slices.Collect(maps.Keys(b.sessions))
	b.closed = true
	b.mu.Unlock()
	await.Each(sessions, (*Session).Close) // so that their writes share a sync
	b.janitor.stop()
	b.writer.stop()
	if err := b.writer.unheard; err != nil {
		return fmt.Errorf("non-persistent messages were lost: %w", err)
	}
	return nil
}

// use counts more, or less, against the instance's quota. It needs b.mu.
func (b *Broker) use(more store.Usage) {
	b.used = b.used.Plus(more)
	b.db.SetUsage("/broker", b.used) // no bridge has this name
	b.db.SetLetters("/broker", b.writer.state.DeadLetters)
}

// worker is a goroutine that sleeps until it is woken.
type worker struct {
	wake, stopping, stopped chan struct{}
	stop                    func()
}

func newWorker() worker {
	w := worker{wake: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{})}
	w.stop = sync.OnceFunc(func() {
		close(w.stopping)
		<-w.stopped
	})
	return w
}

func (w worker) start(run func()) {
	go func() {
		defer close(w.stopped)
		run()
	}()
}
