package queues

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/failure"
)

// Options say which destinations a broker has.
type Options struct {
	// Destinations are declared. One that holds messages and is not listed here is
	// orphaned: it can be drained, and takes no more.
	Destinations map[Destination]Settings
	// Subscriptions are made where a declared topic lacks them, so that they miss
	// nothing that it is sent. One that leaves this list stays.
	Subscriptions []Subscription
	// AutoCreate has a client's first use make a destination, which then lasts.
	AutoCreate bool
	// QueueDefaults and TopicDefaults are for destinations that are not listed.
	// Nil is Defaults.
	QueueDefaults, TopicDefaults *Settings
	// Logger is told of congestion, and of messages that are dropped. Nil is
	// slog's default.
	Logger *slog.Logger
}

// Subscription is a durable one.
type Subscription struct {
	Topic, Name, Selector string
}

// checked gives a copy that shares nothing with o.
func (o Options) checked() (Options, error) {
	o.Destinations, o.Subscriptions = maps.Clone(o.Destinations), slices.Clone(o.Subscriptions)
	o.QueueDefaults = new(*cmp.Or(o.QueueDefaults, new(Defaults())))
	o.TopicDefaults = new(*cmp.Or(o.TopicDefaults, new(Defaults())))
	var faults []error
	report := func(of string, mistakes []Mistake) {
		for _, m := range mistakes {
			faults = append(faults, failure.Of(ErrInvalid, "%s: %s", strings.TrimSpace(of+" "+m.Key), m.Problem))
		}
	}
	report("QueueDefaults", o.QueueDefaults.Mistakes(Queue("any")))
	report("TopicDefaults", o.TopicDefaults.Mistakes(Topic("any")))
	for d, settings := range o.Destinations {
		report(d.inWords(), settings.Mistakes(d))
	}
	return o, errors.Join(faults...)
}

// Configure replaces the options, apart from the Logger, while clients carry on. It
// discards no message. With an error it changes nothing.
func (b *Broker) Configure(options Options) error {
	options, err := options.checked()
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.options = options
	b.applyOptions()
	b.admitWaiting()
	return nil
}

// applyOptions needs b.mu.
func (b *Broker) applyOptions() {
	declared := map[Destination]bool{Queue(b.options.QueueDefaults.ErrorQueue): true, Queue(b.options.TopicDefaults.ErrorQueue): true}
	for name, settings := range b.options.Destinations {
		declared[name], declared[Queue(settings.ErrorQueue)] = true, true
	}
	delete(declared, Queue(""))
	for name := range declared {
		b.destination(name)
	}
	for name, d := range b.destinations {
		d.declared = declared[name]
		b.furnish(d)
		for _, q := range d.queues {
			q.watchThresholds(time.Now())
		}
	}
	for _, s := range b.options.Subscriptions {
		if declared[Topic(s.Topic)] {
			b.declare(b.destinations[Topic(s.Topic)], s)
		}
	}
}

// declare makes a subscription, or gives one with no consumer its selector. The definition is
// stored with the next message. It needs b.mu.
func (b *Broker) declare(d *destination, s Subscription) {
	def := definition{Destination: d.Destination, Subscription: s.Name, Selector: strings.TrimSpace(s.Selector)}
	filter, err := parseSelector(def.Selector)
	switch q := d.queues[s.Name]; {
	case err != nil || checkName("subscription", s.Name) != nil: // its consumer hears of that
	case q == nil:
		b.newQueue(d, "", def, counts{}).filter = filter
	case q.consumers == 0 && !q.definition.NonDurable:
		q.definition, q.filter = def, filter
	}
}

func (b *Broker) defaultsFor(name Destination) *Settings {
	if name.Topic {
		return b.options.TopicDefaults
	}
	return b.options.QueueDefaults
}

// furnish gives a destination its settings, and a queue its place for messages. It
// needs b.mu.
func (b *Broker) furnish(d *destination) {
	settings, listed := b.options.Destinations[d.Destination]
	switch {
	case listed:
	case d.orphaned():
		// Its rules are unknown, so its messages wait, expired or not, for a config that has them.
		settings = Defaults()
		settings.OnExpiry = Forward
	default:
		settings = *b.defaultsFor(d.Destination)
	}
	if d.owner != nil {
		settings.OnExpiry = Discard
	}
	d.current.Store(&settings)
	if !d.Topic && len(d.queues) == 0 {
		b.newQueue(d, "", definition{Destination: d.Destination, NonDurable: d.owner != nil}, counts{})
	}
}
