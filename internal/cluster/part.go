package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// part is the broker of one assignment. That of a member's own assignment has its temporary queues,
// and an empty copy of every destination, which answers what the config alone decides.
type part struct {
	*queues.Broker
	member *Member
	keys   *partKeys
	// life ends when it closes.
	life     context.Context
	end      context.CancelFunc
	carriers sync.WaitGroup

	mu sync.Mutex // held while it is configured
	// transits has the destinations that it has messages for, or may have.
	transits map[queues.Destination]bool
}

func (m *Member) openPart(name assignment.Name, t *tenure) (err error) {
	p := &part{member: m, transits: map[queues.Destination]bool{}}
	p.keys = &partKeys{Store: m.database, assignment: name, failed: func() { await.Signal(m.wake) }}
	options, _ := p.options()
	if p.Broker, err = queues.Open(m.db.Part(string(name), p.keys), options); err != nil {
		return err
	}
	p.life, p.end = context.WithCancel(context.Background())
	m.mu.Lock()
	t.part = p
	m.mu.Unlock()
	if name == assignment.OfMember(m.Name) {
		m.lastOwn.Store(p)
	}
	var waiting []queues.Destination
	for _, s := range p.Statuses() {
		if to, is := transitOf(s.Destination); is {
			waiting = append(waiting, to)
		}
	}
	return p.configure(waiting...)
}

func (p *part) close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	_ = p.Close() // every send was waited for
	p.carriers.Wait()
}

// transitPrefix begins the name of a queue in which messages wait, for a moment as a rule,
// to be carried to a destination in another part. No user's queue can share a part with it.
const transitPrefix = "on the way to "

func transitFor(to queues.Destination) queues.Destination {
	return queues.Queue(transitPrefix + to.String())
}

func transitOf(d queues.Destination) (to queues.Destination, is bool) {
	text, is := strings.CutPrefix(d.Name, transitPrefix)
	to, err := queues.ParseDestination(text)
	return to, is && err == nil
}

// options gives the part's share of the cluster's, with the transit queues that they need.
func (p *part) options() (options queues.Options, errorQueues []queues.Destination) {
	p.member.mu.Lock()
	all := p.member.options
	p.member.mu.Unlock()
	own, isPart := p.keys.assignment.Part()
	adapt := func(s queues.Settings) queues.Settings {
		switch to := queues.Queue(s.ErrorQueue); {
		case to.Name == "":
		case isPart && to == wholeOf(own):
			s.ErrorQueue = own.Name // the broker does not redirect to where a message is
		default:
			s.ErrorQueue, errorQueues = transitFor(to).Name, append(errorQueues, to)
		}
		return s
	}
	options = queues.Options{AutoCreate: all.AutoCreate, Logger: p.member.Log, Destinations: map[queues.Destination]queues.Settings{}}
	switch settings, declared := all.Destinations[wholeOf(own)]; {
	case !isPart:
		options.Destinations = maps.Clone(all.Destinations)
		options.QueueDefaults, options.TopicDefaults = new(adapt(*all.QueueDefaults)), all.TopicDefaults
	case declared:
		options.Destinations[own] = adapt(settings)
		for _, s := range all.Subscriptions {
			if queues.Topic(s.Topic) == wholeOf(own) {
				s.Topic = own.Name
				options.Subscriptions = append(options.Subscriptions, s)
			}
		}
	case own.Topic:
		options.TopicDefaults = new(adapt(*all.TopicDefaults))
	default:
		options.QueueDefaults = new(adapt(*all.QueueDefaults))
	}
	for _, to := range slices.AppendSeq(slices.Clone(errorQueues), maps.Keys(p.transits)) {
		// It refuses what its destination would. The rest is for that to decide.
		there, transit := settingsOf(all, to), queues.Defaults()
		transit.Quota, transit.MaxMessageSize, transit.SendTimeout = there.Quota, there.MaxMessageSize, there.SendTimeout
		transit.SendOnly, transit.OnExpiry = true, queues.Forward
		options.Destinations[transitFor(to)] = transit
	}
	return options, errorQueues
}

func settingsOf(options queues.Options, d queues.Destination) queues.Settings {
	switch settings, declared := options.Destinations[wholeOf(d)]; {
	case declared:
		return settings
	case d.Topic:
		return *options.TopicDefaults
	}
	return *options.QueueDefaults
}

// configure applies the cluster's options, and adds transit queues for these destinations.
func (p *part) configure(more ...queues.Destination) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return errMoved
	}
	_, errorQueues := p.options()
	var added []queues.Destination
	for _, to := range append(errorQueues, more...) {
		if !p.transits[to] {
			p.transits[to], added = true, append(added, to)
		}
	}
	options, _ := p.options()
	if err := p.Configure(options); err != nil {
		for _, to := range added {
			delete(p.transits, to)
		}
		return err
	}
	for _, to := range added {
		p.carriers.Go(func() { p.carry(to) })
	}
	return nil
}
