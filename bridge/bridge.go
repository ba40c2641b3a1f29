package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/selector"
	"github.com/ferry/ferry/qos"
)

// Bridge is one bridge of an engine. It is safe for concurrent use.
type Bridge struct {
	engine   *Engine
	config   Config
	selector *selector.Selector
	log      *slog.Logger
	rate     *rateLimiter
	// own is set if the source is in the same store.
	own imported.Source
	// subscriber is set if the source misses what is sent before it has subscribed.
	subscriber *subscriber
	// targetSeen keeps a bridge without a buffer from taking anything for a target
	// that may be mistyped.
	targetSeen atomic.Bool
	// draining is set by a stop that waits for the instance's own queue to empty.
	draining atomic.Bool
	// reviving counts the replays that wait for the source to be left alone.
	reviving atomic.Int32
	// Dead letters and expiry are logged now and then, not one by one.
	logDead, logExpired rate.Sometimes

	// A stop goes in steps: take no more, send no more, break off.
	stopTaking, stopSending, breakOff context.CancelFunc
	alive, taking                     context.Context
	done                              chan struct{}

	mu sync.Mutex // guards the fields below; change them through update
	// journal is nil while the bridge is stopped or the store fails.
	journal    *journal.Journal
	storeFault error
	// noRoom says why the source is left alone, if the store is the cause.
	noRoom         error
	source, target side
	sourceCaps     adapters.SourceCaps
	targetCaps     adapters.TargetCaps
	agreement      qos.Agreement
	// mayTake keeps the source alone until the target has been tried, and while
	// another instance has the target. Only a first subscription does not wait for it.
	mayTake bool
	hold    *hold
	backlog int64
	// counted is set once the source's present session has given the backlog.
	counted bool
	stopped bool
	// emptying is set by Drain, and confirming once that has only a question for the source.
	emptying, confirming bool
	lastError            string
	shown                condition
	since                time.Time
	changed              chan struct{}
}

func newBridge(e *Engine, config Config) (*Bridge, error) {
	if err := config.validate(e.options.Adapters); err != nil {
		return nil, err
	}
	b := &Bridge{
		engine: e, config: config, log: e.options.Logger.With("bridge", config.Name), rate: newRateLimiter(config.RateLimit),
		source: side{name: forSource, endpoint: config.Source}, target: side{name: forTarget, endpoint: config.Target},
		logDead: rate.Sometimes{Interval: time.Minute}, logExpired: rate.Sometimes{Interval: time.Minute},
		done: make(chan struct{}), changed: make(chan struct{}),
	}
	b.own, _ = e.options.Adapters[config.Source.Scheme].(imported.Source)
	b.subscriber = e.newSubscriber(config)
	var selectorErr, sourceErr, targetErr error
	b.selector, selectorErr = selector.Parse(config.Selector)
	b.sourceCaps, sourceErr = config.describeSource(e.options.Adapters)
	b.targetCaps, targetErr = config.describeTarget(e.options.Adapters)
	return b, errors.Join(selectorErr, sourceErr, targetErr)
}

// Done closes when the bridge has stopped.
func (b *Bridge) Done() <-chan struct{} { return b.done }

// update changes what b.mu guards, and logs what that does to the state.
func (b *Bridge) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.show(b.condition())
	close(b.changed)
	b.changed = make(chan struct{})
}

// await returns true once ready, which runs under b.mu, does, and false if the
// context ends first.
func (b *Bridge) await(ctx context.Context, ready func() bool) bool {
	for ctx.Err() == nil {
		b.mu.Lock()
		ok, changed := ready(), b.changed
		b.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// agree negotiates after a connect, once learn has noted what that end can do.
func (b *Bridge) agree(learn func()) (agreement qos.Agreement, err error) {
	b.update(func() {
		learn()
		b.source.roundTrip.Store(int64(b.sourceCaps.RoundTrip))
		b.target.roundTrip.Store(int64(b.targetCaps.RoundTrip))
		b.agreement, err = b.config.negotiate(b.sourceCaps, b.targetCaps)
		agreement = b.agreement
	})
	if err != nil {
		return agreement, adapters.UnfitError{Err: mismatchError{err}}
	}
	return agreement, nil
}

// mismatchError says that the two ends together cannot do what the config asks.
type mismatchError struct{ error }

func (b *Bridge) link(s *side, j *journal.Journal) adapters.Link {
	link := b.config.link(s.endpoint, b.engine.db.Name())
	link.Warn = func(text string) { b.warn(j, text) }
	link.Lasting = func(text string) func() { return b.warnWhile(s, text) }
	return link
}
