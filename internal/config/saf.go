package config

import (
	"slices"
	"time"

	"github.com/ferry/ferry/internal/base/units"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/wire/transform"
	"github.com/ferry/ferry/qos"
)

// safDraft is an imported destination whose target is yet to be read.
type safDraft struct {
	saf.Config
	target    *node
	placement assignment.Placement
}

var safKeys = section(slices.Concat([]key[safDraft]{
	field("target", later(endpointForm), func(d *safDraft) **node { return &d.target }),
	field("qos", level, func(d *safDraft) *qos.Level { return &d.QoS }),
	field("non_persistent_qos", level, func(d *safDraft) *qos.Level { return &d.NonPersistentQoS }),
	field("allow_degradation", boolean, func(d *safDraft) *bool { return &d.AllowDegradation }),
	group("window",
		field("size", count[int](0), func(d *safDraft) *int { return &d.Window.Size }),
		field("interval", duration(0), func(d *safDraft) *time.Duration { return &d.Window.Interval }),
	),
	group("retry",
		field("base", duration(0), func(d *safDraft) *time.Duration { return &d.Retry.Base }),
		field("multiplier", parsed("a number, such as 1.5", units.ParseDecimal), func(d *safDraft) *float64 { return &d.Retry.Multiplier }),
		field("max", duration(0), func(d *safDraft) *time.Duration { return &d.Retry.Max }),
	),
	field("in_doubt", decision, func(d *safDraft) *engine.Decision { return &d.InDoubt }),
	field("rate_limit", rateKeys, func(d *safDraft) *engine.RateLimit { return &d.RateLimit }),
	field("reply_to", text, func(d *safDraft) *string { return &d.ReplyTo }),
	field("transform", steps, func(d *safDraft) *[]transform.Step { return &d.Transform }),
	field("log_messages", listOf(text), func(d *safDraft) *[]string { return &d.LogMessages }),
	field("notes", text, func(d *safDraft) *string { return &d.Notes }),
}, fields(settingsKeys(queues.Forward), func(d *safDraft) *queues.Settings { return &d.Queue }),
	fields(placementKeys(distribution), func(d *safDraft) *assignment.Placement { return &d.placement }))...)

func (l *loader) addImported(n *node) {
	n = n.over(l.document.safDefaults)
	d := safDraft{Config: saf.Defaults()}
	d.Name = n.name
	if safKeys.read(l, n, &d); n.failed {
		return
	}
	ends := map[string]endpoint{"target": l.end(n, "target", d.target)}
	d.Target = ends["target"].Endpoint
	if d.Target = d.Bridge().WithSourceInTarget().Target; !ends["target"].failed {
		l.mention(d.target, d.Target)
	}
	l.document.secretFiles[d.Bridge().Name] = ends["target"].secretFiles
	queue := queues.Queue(d.Name)
	if _, taken := l.document.Broker.Destinations[queue]; taken {
		l.refuse(n, "name", nil, "a queue has this name too, and clients send to both alike; rename one, or move the queue's keys here")
	}
	l.document.declare(queue, d.Queue)
	l.place(n, assignment.Of(queue), d.placement)
	l.document.Imported = append(l.document.Imported, d.Config)
	for _, mistake := range l.withLevel(d.Bridge(), d.Mistakes(l.checks.Adapters)) {
		l.refuse(n, mistake.Key, ends, mistake.Err.Error())
	}
}
