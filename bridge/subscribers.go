package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/journal"
)

// A topic keeps a message only for the subscriptions that it has at the time. So a bridge
// sends to one only when the other bridges from that topic have subscribed.

// subscriber is a bridge whose source misses what is sent before it has subscribed.
type subscriber struct {
	config Config
	topic  string
	since  time.Time
	// subscribed saves asking the store again.
	subscribed atomic.Bool
}

// newSubscriber gives nil for a bridge that nobody need wait for.
func (e *Engine) newSubscriber(config Config) *subscriber {
	caps, err := config.describeSource(e.options.Adapters)
	if err != nil || caps.Topic == "" || !config.Started || config.Draining {
		return nil
	}
	return &subscriber{config: config, topic: caps.Topic, since: time.Now()}
}

// isAlso says whether two definitions of a bridge have the same subscription.
func (s *subscriber) isAlso(other *subscriber) bool {
	return other != nil && s.config.Source.String() == other.config.Source.String() && s.config.Subscription == other.config.Subscription
}

// Expect names bridges that are about to be added, or that another engine runs on the same
// store, in place of those named before. Bridges to their topics wait until they have
// subscribed, as they do for a bridge that has been added.
func (e *Engine) Expect(configs []Config) {
	e.mu.Lock()
	defer e.mu.Unlock()
	expected := map[string]*subscriber{}
	for _, config := range configs {
		s, known := e.newSubscriber(config), e.expected[config.Name]
		switch {
		case s == nil:
		case s.isAlso(known):
			expected[config.Name] = known
		default:
			expected[config.Name] = s
		}
	}
	e.expected = expected
	e.subscribersChanged.Add(1)
}

func (e *Engine) subscribers() []*subscriber {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := slices.Collect(maps.Values(e.expected))
	for _, b := range e.bridges {
		if b.subscriber != nil && b.taking.Err() == nil {
			all = append(all, b.subscriber)
		}
	}
	return all
}

// hasSubscribed asks the bridge if it runs here, and else its journal.
func (e *Engine) hasSubscribed(s *subscriber) bool {
	if !s.subscribed.Load() {
		b := e.Bridge(s.config.Name)
		here := b != nil && s.isAlso(b.subscriber) && b.subscriber.subscribed.Load()
		s.subscribed.Store(here || s.config.Durable && journal.HasRead(e.db, s.config.Name, s.config.Source.String(), s.config.Subscription))
	}
	return s.subscribed.Load()
}

// AwaitSubscriptions returns when each bridge from a topic has subscribed or has failed to,
// or when the context ends.
func (e *Engine) AwaitSubscriptions(ctx context.Context) {
	for _, s := range e.subscribers() {
		if b := e.Bridge(s.config.Name); b != nil && !e.hasSubscribed(s) {
			b.await(ctx, func() bool { return !b.source.tried.IsZero() || b.stopped || b.storeFault != nil })
		}
	}
}

// awaitSubscribers returns false if running ends first.
func (h *handOver) awaitSubscribers(running context.Context) bool {
	e := h.b.engine
	version := e.subscribersChanged.Load()
	if h.topic == "" || version == h.subscribersSeen {
		return true
	}
	for began, told := time.Now(), false; ; {
		all := e.subscribers()
		i := slices.IndexFunc(all, h.waitsFor)
		if i < 0 {
			if h.subscribersSeen = version; told {
				h.b.noteResult(&h.b.target, nil)
			}
			return true
		}
		if time.Since(began) > patience {
			told = true
			h.b.noteResult(&h.b.target, fmt.Errorf("bridge %s has yet to subscribe to %s, and would miss what is sent before it has; "+
				"see its status, or stop it", all[i].config.Name, all[i].topic))
		}
		if !sleep(running, subscriberPoll) {
			return false
		}
	}
}

const subscriberPoll = 50 * time.Millisecond

// waitsFor says whether s may yet come to read what h sends. One that names the same topic at
// the same address certainly will. One that shares only the name or only the address may, since
// a broker has many addresses and routes between its topics; it gets one try while h is connected.
func (h *handOver) waitsFor(s *subscriber) bool {
	e, from, to := h.b.engine, s.config.Source, h.b.config.Target
	sameName, sameBroker := s.topic == h.topic, shareABroker(from, to)
	if s.config.Name == h.b.config.Name || !sameName && (!sameBroker || len(to.Hosts) == 0) || e.hasSubscribed(s) {
		return false
	}
	since, tried := slices.MaxFunc([]time.Time{s.since, h.opened}, time.Time.Compare), false
	if b := e.Bridge(s.config.Name); b != nil {
		tried = b.trySourceAfter(since)
	}
	return sameName && sameBroker && s.config.Durable || !tried && time.Since(since) < s.config.TransactionTimeout
}

func shareABroker(a, b adapters.Endpoint) bool {
	return sameKind(a.String(), b.String()) && a.Path == b.Path &&
		(len(a.Hosts) == 0 || slices.ContainsFunc(a.Hosts, func(host string) bool { return slices.Contains(b.Hosts, host) }))
}

// trySourceAfter says whether a connect to the source that began after this time has
// ended. If none has, it ends the wait for the next.
func (b *Bridge) trySourceAfter(since time.Time) (tried bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if tried = !b.source.tried.Before(since); !tried && b.source.skipDelay != nil {
		b.source.skipDelay()
	}
	return tried
}

// mustSubscribe is true until the source has been reached, where that cannot wait for the target.
func (b *Bridge) mustSubscribe() bool { return b.subscriber != nil && !b.subscriber.subscribed.Load() }
