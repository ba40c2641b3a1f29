package config

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

// settingsKeys are those that queues, topics and imported destinations share. They
// check only the form of each value. Package queues checks the ranges.
func settingsKeys(onExpiry ...queues.Expiry) []key[queues.Settings] {
	type settings = queues.Settings
	onExpiry = append([]queues.Expiry{queues.DeadLetter, queues.Discard, queues.Log, queues.Redirect}, onExpiry...)
	return []key[settings]{
		group("quota",
			field("messages", count[int64](1), func(s *settings) *int64 { return &s.Quota.Messages }),
			field("bytes", size[int64](1), func(s *settings) *int64 { return &s.Quota.Bytes }),
		),
		field("send_timeout", duration(0), func(s *settings) *time.Duration { return &s.SendTimeout }),
		group("thresholds",
			field("high", percentage, func(s *settings) *float64 { return &s.Thresholds.High }),
			field("low", percentage, func(s *settings) *float64 { return &s.Thresholds.Low }),
		),
		{"flow_control", reader[settings]{flowKeys.form, readFlowControl}},
		field("max_message_size", size[int](0), func(s *settings) *int { return &s.MaxMessageSize }),
		field("ttl", duration(0), func(s *settings) *time.Duration { return &s.TTL }),
		group("override",
			field("priority", optional(priority), func(s *settings) **uint8 { return &s.Override.Priority }),
			field("ttl", optional(duration(0)), func(s *settings) **time.Duration { return &s.Override.TTL }),
			field("delay", optional(duration(0)), func(s *settings) **time.Duration { return &s.Override.Delay }),
			field("persistent", optional(boolean), func(s *settings) **bool { return &s.Override.Persistent }),
		),
		field("on_expiry", oneOf(onExpiry...), func(s *settings) *queues.Expiry { return &s.OnExpiry }),
		group("redelivery",
			field("delay", duration(0), func(s *settings) *time.Duration { return &s.Redelivery.Delay }),
			field("limit", optional(count[int](0)), func(s *settings) **int { return &s.Redelivery.Limit }),
		),
		field("error_destination", unlessBlank(reader[string]{form{about: "a queue, such as queue:errors"}, (*loader).readErrorQueue}),
			func(s *settings) *string { return &s.ErrorQueue }),
	}
}

// destinationDraft is a queue or topic.
type destinationDraft struct {
	settings  queues.Settings
	placement assignment.Placement
}

func destinationKeys(own ...key[queues.Settings]) reader[destinationDraft] {
	return section(append(
		fields(append(settingsKeys(), own...), func(d *destinationDraft) *queues.Settings { return &d.settings }),
		fields(placementKeys(distribution), func(d *destinationDraft) *assignment.Placement { return &d.placement })...,
	)...)
}

var (
	queueKeys = destinationKeys()
	topicKeys = destinationKeys(
		field("on_full", choice([]string{"block", "drop-oldest"}, false, true), func(s *queues.Settings) *bool { return &s.DropOldest }),
		field("subscription_expiry", duration(0), func(s *queues.Settings) *time.Duration { return &s.SubscriptionExpiry }),
	)
	flowKeys = section(
		field("min", count[int](1), func(s *queues.Settings) *int { return &s.FlowControl.Min }),
		field("max", count[int](0), func(s *queues.Settings) *int { return &s.FlowControl.Max }),
		field("interval", duration(0), func(s *queues.Settings) *time.Duration { return &s.FlowControl.Interval }),
		field("steps", count[int](0), func(s *queues.Settings) *int { return &s.FlowControl.Steps }),
	)
)

// readFlowControl turns flow control on, whichever of its keys are given.
func readFlowControl(l *loader, n *node, s *queues.Settings) {
	if n.kind == mapNode {
		s.FlowControl.Max = 500
	}
	flowKeys.read(l, n, s)
}

var percentage = parsed("a percentage, such as 80%", func(s string) (float64, error) {
	digits, marked := strings.CutSuffix(s, "%")
	percent, err := units.ParseDecimal(strings.TrimSpace(digits))
	if err != nil || !marked {
		return 0, errors.New("is not a percentage; write it like 80%")
	}
	return percent / 100, nil
})

var priority = parsed("a priority from 0 to 9", func(s string) (uint8, error) {
	n, err := strconv.ParseUint(s, 10, 8)
	if err != nil {
		return 0, errors.New("is not a priority; write one from 0 to 9")
	}
	return uint8(n), nil
})

func (l *loader) readErrorQueue(n *node, name *string) {
	e := l.endpoint(n)
	switch {
	case e.failed:
		n.failed = true
	case e.Scheme != "queue":
		l.report(n, "must be a queue of this instance; write it like queue:errors, and let a bridge take from that")
	default:
		*name = e.Path
		l.mention(n, e.Endpoint)
	}
}

func (l *loader) addQueue(n *node) {
	l.addDestination(n.over(l.document.queueDefaults), queueKeys, queues.Queue(n.name))
}

func (l *loader) addTopic(n *node) {
	l.addDestination(n.over(l.document.topicDefaults), topicKeys, queues.Topic(n.name))
}

func (l *loader) addDestination(n *node, keys reader[destinationDraft], d queues.Destination) {
	settings, placement := l.settings(n, keys, d)
	l.document.declare(d, *settings)
	l.document.placements[assignment.Of(d)] = placement
	if err := l.document.Cluster.checkName(d); err != nil {
		l.refuse(n, "", nil, err.Error())
	}
}

func (l *loader) settings(n *node, keys reader[destinationDraft], of queues.Destination) (*queues.Settings, assignment.Placement) {
	d := destinationDraft{settings: queues.Defaults()}
	keys.read(l, n, &d)
	for _, mistake := range d.settings.Mistakes(of) {
		l.refuse(n, mistake.Key, nil, mistake.Problem)
	}
	l.checkPlacement(n, d.placement)
	return &d.settings, d.placement
}

func (d *document) declare(name queues.Destination, s queues.Settings) {
	if d.Broker.Destinations == nil {
		d.Broker.Destinations = map[queues.Destination]queues.Settings{}
	}
	d.Broker.Destinations[name] = s
}

// Local gives the queue or topic of this instance that e is, if it is one.
func Local(e adapters.Endpoint) (queues.Destination, bool) {
	d, err := queues.ParseDestination(e.Scheme + ":" + e.Path)
	return d, err == nil
}

// CheckLocal refuses a queue or topic that can be named but not declared.
func CheckLocal(e adapters.Endpoint) error {
	if d, isLocal := Local(e); isLocal {
		if mistakes := queues.Defaults().Mistakes(d); mistakes != nil {
			return errors.New(mistakes[0].Problem)
		}
	}
	return nil
}

// mention notes a queue or topic that an endpoint names, so that it exists without being declared.
func (l *loader) mention(n *node, e adapters.Endpoint) {
	d, isLocal := Local(e)
	if !isLocal {
		return
	}
	if err := cmp.Or(CheckLocal(e), l.document.Cluster.checkName(d)); err != nil {
		l.report(n, "%v", err)
	} else {
		l.document.mentioned = append(l.document.mentioned, d)
	}
}

// declareMentioned comes last, when all that is declared is known.
func (l *loader) declareMentioned() {
	d := l.document
	if d.queueDefaults != nil {
		d.Broker.QueueDefaults, d.queuePlacement = l.settings(d.queueDefaults, queueKeys, queues.Queue("any"))
	}
	if d.topicDefaults != nil {
		d.Broker.TopicDefaults, d.topicPlacement = l.settings(d.topicDefaults, topicKeys, queues.Topic("any"))
	}
	d.declareUndeclared()
}

// declareUndeclared gives the default settings to each destination that is only mentioned.
func (d *document) declareUndeclared() {
	for _, name := range d.mentioned {
		defaults := d.Broker.QueueDefaults
		if name.Topic {
			defaults = d.Broker.TopicDefaults
		}
		if _, declared := d.Broker.Destinations[name]; !declared {
			d.declare(name, *cmp.Or(defaults, new(queues.Defaults())))
		}
	}
}
