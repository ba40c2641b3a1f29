package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/engine/journal"
)

// A topic keeps a message only for the subscriptions that it has at the time. So a bridge
// sends to one only when the other bridges from that topic have subscribed.

// subscriber is a bridge whose source misses what is sent before it has subscribed.
type subscriber struct {
	config Config
	topic  string
	// readsLog is SourceCaps.FromStart.
	readsLog bool
	since    time.Time
	// subscribed saves asking the store again.
	subscribed atomic.Bool
}

// newSubscriber gives nil for a bridge that nobody need wait for.
func (e *Engine) newSubscriber(config Config) *subscriber {
	caps, err := config.DescribeSource(e.options.Adapters)
	if err != nil || caps.Topic == "" || !config.takes() {
		return nil
	}
	return &subscriber{config: config, topic: caps.Topic, readsLog: caps.FromStart, since: time.Now()}
}

// subscriptionKey changes with whatever makes another subscription of the same source, or a wider one.
func (c Config) subscriptionKey(instance string) string {
	return fmt.Sprintf("%q %t %q", c.link(c.Source, instance).Subscription, c.Durable, c.SourceSelector())
}

// HasSubscribed says whether a journal's source shows c's subscription, as one that lasts.
func (c Config) HasSubscribed(source journal.End, instance string) bool {
	return c.Durable && source.HasSubscribed(c.Source.String(), c.subscriptionKey(instance))
}

// isAlso says whether two definitions of a bridge have the same subscription.
func (s *subscriber) isAlso(other *subscriber) bool {
	return other != nil && s.config.Source.String() == other.config.Source.String() &&
		s.config.subscriptionKey(anyInstance) == other.config.subscriptionKey(anyInstance)
}

// Expect names bridges that are about to be added, or that another engine runs on the same
// store, in place of those named before. Bridges to their topics wait until they have
// subscribed, as they do for a bridge that has been added. For a topic of the same store,
// use the broker's Options.Subscriptions instead.
func (e *Engine) Expect(configs []Config) {
	e.mu.Lock()
	defer e.mu.Unlock()
	expected := map[string]*subscriber{}
	for _, config := range configs {
		s, known := e.newSubscriber(config), e.expected[config.Name]
		switch {
		case s == nil, !config.Durable: // no journal shows a subscription that does not last
		case len(config.Source.Hosts) == 0: // the broker makes it with the topic
		case s.isAlso(known):
			expected[config.Name] = known
		default:
			expected[config.Name] = s
		}
	}
	e.defined, e.expected = configs, expected
	e.subscribersChanged.Add(1)
}

func (e *Engine) subscribers() []*subscriber {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := slices.Collect(maps.Values(e.expected))
	for _, l := range e.lanes {
		if l.subscriber != nil && l.taking.Err() == nil {
			all = append(all, l.subscriber)
		}
	}
	return all
}

// hasSubscribed asks the bridge if it runs here, and else its journal.
func (e *Engine) hasSubscribed(s *subscriber) bool {
	if s.subscribed.Load() {
		return true
	}
	if l := e.lane(s.config.Name); l != nil && s.isAlso(l.subscriber) {
		return l.subscriber.subscribed.Load()
	}
	if s.config.HasSubscribed(journal.PeekSource(e.db, s.config.Name), e.db.Name()) {
		s.subscribed.Store(true)
	}
	return s.subscribed.Load()
}

// AwaitSubscriptions returns when each bridge from a topic has subscribed or has failed to,
// or when the context ends.
func (e *Engine) AwaitSubscriptions(ctx context.Context) {
	for _, s := range e.subscribers() {
		if l := e.lane(s.config.Name); l != nil {
			l.await(ctx, func() bool {
				return !l.mustSubscribe() || !l.source.tried.IsZero() || l.phase.hasStopped() || l.storeFault != nil
			})
		}
	}
}

func (h *handOver) mayWaitForSubscribers() bool {
	return h.topic != "" && h.lane.engine.subscribersChanged.Load() != h.subscribersSeen
}

// awaitSubscribers returns false if running ends first.
func (h *handOver) awaitSubscribers(active context.Context) bool {
	e := h.lane.engine
	version := e.subscribersChanged.Load()
	if !h.mayWaitForSubscribers() {
		return true
	}
	for began, told := time.Now(), false; ; {
		all := e.subscribers()
		i := slices.IndexFunc(all, h.waitsFor)
		if i < 0 {
			if h.subscribersSeen = version; told {
				h.lane.noteResult(&h.lane.target, nil)
			}
			return true
		}
		if time.Since(began) > patience {
			told = true
			h.lane.noteResult(&h.lane.target, fmt.Errorf("bridge %s has yet to subscribe to %s, and would miss what is sent before it has; "+
				"see its status, or stop it", all[i].config.Name, all[i].topic))
		}
		// Ever less often, since a look at another member's bridge costs the store a commit.
		if !await.Sleep(active, min(10*time.Millisecond+time.Since(began)/4, time.Second)) {
			return false
		}
	}
}

// waitsFor says whether s may yet come to read what h sends. One that names the same topic at
// the same address certainly will. One that shares only the name or only the address may, since
// a broker has many addresses and routes between its topics; it gets one try while h is connected.
func (h *handOver) waitsFor(s *subscriber) bool {
	e, from, to := h.lane.engine, s.config.Source, h.lane.config.Target
	sameName, sameBroker := s.topic == h.topic || s.topic == h.spelt, shareABroker(from, to)
	if s.config.Name == h.lane.config.Name || !sameName && (!sameBroker || len(to.Hosts) == 0) || sameName && h.isLog && s.readsLog || e.hasSubscribed(s) {
		return false
	}
	since, tried := slices.MaxFunc([]time.Time{s.since, h.opened}, time.Time.Compare), false
	if l := e.lane(s.config.Name); l != nil {
		tried = l.trySourceAfter(since)
	}
	return sameName && sameBroker && s.config.Durable || !tried && time.Since(since) < s.config.TransactionTimeout
}

func shareABroker(a, b adapters.Endpoint) bool {
	return sameKind(a.Scheme, b.Scheme) && a.Path == b.Path &&
		(len(a.Hosts) == 0 || slices.ContainsFunc(a.Hosts, func(host string) bool { return slices.Contains(b.Hosts, host) }))
}

// trySourceAfter says whether a connect to the source that began after this time has
// ended. If none has, it ends the wait for the next.
func (l *lane) trySourceAfter(since time.Time) (tried bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if tried = !l.source.tried.Before(since); !tried && l.source.skipDelay != nil {
		l.source.skipDelay()
	}
	return tried
}

// mustSubscribe is true until the source has been reached, where that cannot wait for the target.
func (l *lane) mustSubscribe() bool { return l.subscriber != nil && !l.subscriber.subscribed.Load() }
