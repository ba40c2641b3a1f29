package nats

import (
	"cmp"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

func sourceCaps(p place, config jetstream.StreamConfig) adapters.SourceCaps {
	if p.core {
		return adapters.SourceCaps{Caps: coreCaps(p, "plain NATS drops what is published while Ferry is away or too far behind"), Topic: p.topic()}
	}
	caps := streamCaps(p, config)
	caps.Means = "the stream position is stored together with the messages"
	if config.Retention == jetstream.LimitsPolicy {
		caps.OnceLimits = []string{"a source stream cannot tell Ferry from a copy of its store, unless both read at the same moment"}
	} else {
		caps.OnceLimits = []string{"a work-queue or interest source cannot tell two Ferries of one name apart, unless both read at the same moment"}
	}
	caps.Limits = append(caps.Limits, "messages that the source stream's limits remove before Ferry reads them are lost, and reported as a gap")
	interest := config.Retention == jetstream.InterestPolicy
	source := adapters.SourceCaps{Caps: caps, Destructive: config.Retention == jetstream.WorkQueuePolicy, Subscribed: interest, FromStart: !p.startNew}
	if interest || p.startNew {
		source.Topic = p.topic()
	}
	return source
}

func targetCaps(p place, config jetstream.StreamConfig, v version) adapters.TargetCaps {
	if p.core {
		return adapters.TargetCaps{Caps: coreCaps(p, "plain NATS drops a message that nobody is listening for"), Topic: p.topic()}
	}
	caps := streamCaps(p, config)
	caps.Means = "each message has an id, which Ferry looks for in the stream after a failure"
	if config.Retention == jetstream.LimitsPolicy {
		caps.OnceLimits = []string{"unconfirmed messages are in doubt if the target stream is purged, re-created or drops them before Ferry is back"}
	} else {
		caps.OnceLimits = []string{
			"a work-queue or interest target forgets what is consumed, so unconfirmed messages are in doubt after an outage longer than its duplicate window (" +
				config.Duplicates.String() + ") or a NATS restart",
			"a work-queue or interest target cannot tell two Ferries of one name apart once their messages are consumed",
		}
	}
	caps.OnceLimits = append(caps.OnceLimits,
		"if the login may not publish to its own inbox, then beside busy writers or republishing, a publish that is delayed beyond the duplicate window can arrive twice")
	switch {
	case p.republishes(config):
		caps.Limits = append(caps.Limits, "stream "+config.Name+" republishes, so Ferry sends one message at a time")
	case config.AllowAtomicPublish:
	case !chains(config, v):
		caps.OnceLimits = append(caps.OnceLimits,
			"to keep the order, Ferry sends to stream "+config.Name+" one message at a time; for full speed allow atomic publish on it, which takes NATS 2.12")
	}
	if config.PersistMode == jetstream.AsyncPersistMode {
		caps.Best = qos.AtMostOnce
		caps.Obstacle = "with persist_mode async, the stream confirms messages before it writes them; send to one with the default persist_mode"
	}
	if config.Retention == jetstream.InterestPolicy {
		caps.Limits = append(caps.Limits, "an interest stream drops a message that no consumer wants")
	}
	return adapters.TargetCaps{Caps: caps, Topic: cmp.Or(config.Name, p.topic()), IsLog: config.Retention != jetstream.InterestPolicy}
}

func streamCaps(p place, config jetstream.StreamConfig) qos.Caps {
	caps := qos.Caps{Name: "JetStream stream " + p.stream, Best: qos.ExactlyOnce}
	if p.stream == "" {
		caps.Name = "JetStream subject " + p.subject
	}
	switch {
	case config.Storage == jetstream.MemoryStorage:
		caps.Limits = []string{"stream " + config.Name + " is kept in memory, and loses its messages when its servers stop"}
	case config.PersistMode == jetstream.AsyncPersistMode:
		caps.Limits = []string{"stream " + config.Name + " confirms messages before it writes them, so a NATS crash can lose them"}
	default:
		caps.Limits = []string{"NATS syncs to disk every 2 minutes unless its sync_interval is always, so a power failure there can lose confirmed messages"}
	}
	return caps
}

func coreCaps(p place, limit string) qos.Caps {
	return qos.Caps{
		Name: "NATS subject " + p.subject, Best: qos.AtMostOnce, Limits: []string{limit},
		Obstacle: "plain NATS neither stores nor confirms messages; capture the subject in a stream and remove core=true",
	}
}

// identity knows a stream by the nanosecond of its creation.
func (s *stream) identity() adapters.Place {
	if s.created.IsZero() {
		return adapters.Place{}
	}
	id := "jetstream " + s.config.Name + " " + strconv.FormatInt(s.created.UnixNano(), 10)
	return adapters.Place{ID: id, BySubject: true, Subject: s.place.subject}
}

// serverIdentity knows a plain subject by its server. Each account there has
// subjects of its own, and only the login hints at the account.
func (c *conn) serverIdentity() adapters.Place {
	e := c.link.Endpoint
	id := c.nc.ConnectedServerId()
	if id == "" || e.Login.Credentials.IsSet() || e.TLS.Cert != "" {
		return adapters.Place{}
	}
	if e.Login.Password.IsSet() {
		id += " " + e.Login.User
	}
	return adapters.Place{ID: "nats " + id, BySubject: true, Subject: c.place.subject}
}
