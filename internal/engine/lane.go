package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/wire/selector"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
)

// lane is a journal with its two hops: one takes from the source, the other hands over to
// the target. Its messages keep their order. It is safe for concurrent use.
type lane struct {
	engine *Engine
	// config has the journal's name.
	config   Config
	selector *selector.Selector
	branches []branch
	// logged are the paths of log_messages.
	logged []transform.Path
	log    *slog.Logger
	rate   *rateLimiter
	// own is set if the source is in the same store.
	own LocalSource
	// subscriber is set if the source misses what is sent before it has subscribed.
	subscriber *subscriber
	// replaying counts the replays that wait for the source to be left alone.
	replaying atomic.Int32
	// Dead letters and expiry are logged now and then, not one by one.
	logDead, logExpired rate.Sometimes
	lifetime
	latency journal.LatencyMeter

	mu sync.Mutex // guards the fields below; change them through update
	state
	lastError string
	shown     condition
	since     time.Time
	changed   chan struct{}
}

func newLane(e *Engine, config Config) (*lane, error) {
	if err := config.validate(e.options.Adapters); err != nil {
		return nil, err
	}
	l := &lane{
		engine: e, config: config, log: e.options.Logger.With("bridge", config.Name), rate: newRateLimiter(config.RateLimit),
		state:   state{source: hop{name: forSource, endpoint: config.Source}, target: hop{name: forTarget, endpoint: config.Target}},
		logDead: rate.Sometimes{Interval: time.Minute}, logExpired: rate.Sometimes{Interval: time.Minute},
		lifetime: newLifetime(), changed: make(chan struct{}),
	}
	l.own, _ = e.options.Adapters[config.Source.Scheme].(LocalSource)
	l.subscriber = e.newSubscriber(config)
	// validate has checked these.
	l.logged, _ = config.loggedPaths()
	l.branches, _ = config.branches()
	var selectorErr, sourceErr, targetErr error
	l.selector, selectorErr = selector.Parse(config.Selector)
	l.sourceCaps, sourceErr = config.DescribeSource(e.options.Adapters)
	l.targetCaps, targetErr = config.describeTarget(e.options.Adapters)
	return l, errors.Join(selectorErr, sourceErr, targetErr)
}

// update changes what l.mu guards, and logs what that does to the state.
func (l *lane) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.show(l.condition(l.config))
	close(l.changed)
	l.changed = make(chan struct{})
}

// await returns true once ready, which runs under l.mu, does, and false if the
// context ends first.
func (l *lane) await(ctx context.Context, ready func() bool) bool {
	for ctx.Err() == nil {
		l.mu.Lock()
		ok, changed := ready(), l.changed
		l.mu.Unlock()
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
func (l *lane) agree(learn func()) (agreement qos.Agreement, err error) {
	l.update(func() {
		learn()
		l.source.roundTrip.Store(int64(l.sourceCaps.RoundTrip))
		l.target.roundTrip.Store(int64(l.targetCaps.RoundTrip))
		l.agreement, err = l.config.negotiate(l.sourceCaps, l.targetCaps)
		agreement = l.agreement
	})
	if err != nil {
		return agreement, adapters.UnfitError{Err: mismatchError{err}}
	}
	return agreement, nil
}

// mismatchError says that the two ends together cannot do what the config asks.
type mismatchError struct{ error }

func (l *lane) link(s *hop, j *journal.Journal) adapters.Link {
	link := l.config.link(s.endpoint, l.engine.db.Name())
	if s == &l.target {
		link.Endpoint = l.config.adapterTarget()
	}
	link.Warn = func(text string) { l.warn(j, text) }
	link.Lasting = func(text string) func() { return l.warnWhile(s, text) }
	return link
}

// look reads the state under l.mu.
func look[T any](l *lane, read func(*state) T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return read(&l.state)
}
