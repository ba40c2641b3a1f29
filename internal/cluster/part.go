package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/storage"
)

// part is the broker of one post. That of a member's own post has its temporary queues,
// and an empty copy of every destination, which answers what the config alone decides.
type part struct {
	hub.Destinations
	broker *broker.Broker
	member *Member
	keys   *partKeys
	// life ends when it closes.
	life     context.Context
	end      context.CancelFunc
	carriers sync.WaitGroup

	mu sync.Mutex // held while it is configured
	// outboxes has the destinations that it has messages for, or may have.
	outboxes map[broker.Destination]bool
}

func (m *Member) openPart(name post.Name, t *tenure) (err error) {
	p := &part{member: m, outboxes: map[broker.Destination]bool{}}
	p.keys = &partKeys{Store: m.database, post: name, failed: func() { signal(m.wake) }}
	options, _ := p.options()
	if p.broker, err = broker.Open((*storage.Store)(m.db.Part(string(name), p.keys)), options); err != nil {
		return err
	}
	p.Destinations = hub.Of(p.broker)
	p.life, p.end = context.WithCancel(context.Background())
	m.mu.Lock()
	t.part = p
	m.mu.Unlock()
	if name == post.OfMember(m.Name) {
		m.lastOwn.Store(p)
	}
	var waiting []broker.Destination
	for _, s := range p.Statuses() {
		if to, is := outboxOf(s.Destination); is {
			waiting = append(waiting, to)
		}
	}
	return p.configure(waiting...)
}

func (p *part) close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	_ = p.broker.Close() // every send was waited for
	p.carriers.Wait()
}

// outboxPrefix begins the name of a queue in which messages wait, for a moment as a rule,
// to be carried to a destination in another part. No user's queue can share a part with it.
const outboxPrefix = "on the way to "

func outboxFor(to broker.Destination) broker.Destination {
	return broker.Queue(outboxPrefix + to.String())
}

func outboxOf(d broker.Destination) (to broker.Destination, is bool) {
	text, is := strings.CutPrefix(d.Name, outboxPrefix)
	to, err := broker.ParseDestination(text)
	return to, is && err == nil
}

// options gives the part's share of the cluster's, with the outboxes that they need.
func (p *part) options() (options broker.Options, errorQueues []broker.Destination) {
	p.member.mu.Lock()
	all := p.member.options
	p.member.mu.Unlock()
	own, isPart := p.keys.post.Part()
	adapt := func(s broker.Settings) broker.Settings {
		switch to := broker.Queue(s.ErrorQueue); {
		case to.Name == "":
		case isPart && to == wholeOf(own):
			s.ErrorQueue = own.Name // the broker does not redirect to where a message is
		default:
			s.ErrorQueue, errorQueues = outboxFor(to).Name, append(errorQueues, to)
		}
		return s
	}
	options = broker.Options{AutoCreate: all.AutoCreate, Logger: p.member.Log, Destinations: map[broker.Destination]broker.Settings{}}
	switch settings, declared := all.Destinations[wholeOf(own)]; {
	case !isPart:
		options.Destinations = maps.Clone(all.Destinations)
		options.QueueDefaults, options.TopicDefaults = new(adapt(*all.QueueDefaults)), all.TopicDefaults
	case declared:
		options.Destinations[own] = adapt(settings)
		for _, s := range all.Subscriptions {
			if broker.Topic(s.Topic) == wholeOf(own) {
				s.Topic = own.Name
				options.Subscriptions = append(options.Subscriptions, s)
			}
		}
	case own.Topic:
		options.TopicDefaults = new(adapt(*all.TopicDefaults))
	default:
		options.QueueDefaults = new(adapt(*all.QueueDefaults))
	}
	for _, to := range slices.AppendSeq(slices.Clone(errorQueues), maps.Keys(p.outboxes)) {
		// It refuses what its destination would. The rest is for that to decide.
		there, outbox := settingsOf(all, to), broker.Defaults()
		outbox.Quota, outbox.MaxMessageSize, outbox.SendTimeout = there.Quota, there.MaxMessageSize, there.SendTimeout
		outbox.SendOnly, outbox.OnExpiry = true, broker.Forward
		options.Destinations[outboxFor(to)] = outbox
	}
	return options, errorQueues
}

func settingsOf(options broker.Options, d broker.Destination) broker.Settings {
	switch settings, declared := options.Destinations[wholeOf(d)]; {
	case declared:
		return settings
	case d.Topic:
		return *options.TopicDefaults
	}
	return *options.QueueDefaults
}

// configure applies the cluster's options, and adds outboxes for these destinations.
func (p *part) configure(more ...broker.Destination) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return errMoved
	}
	_, errorQueues := p.options()
	var added []broker.Destination
	for _, to := range append(errorQueues, more...) {
		if !p.outboxes[to] {
			p.outboxes[to], added = true, append(added, to)
		}
	}
	options, _ := p.options()
	if err := p.Configure(options); err != nil {
		for _, to := range added {
			delete(p.outboxes, to)
		}
		return err
	}
	for _, to := range added {
		p.carriers.Go(func() { p.carry(to) })
	}
	return nil
}
