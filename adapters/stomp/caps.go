package stomp

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/qos"
)

const (
	anyNameLimit    = "ActiveMQ creates a queue or topic of any name, so a misspelt one is no error"
	persistentLimit = "ActiveMQ lets persistent messages overtake the others, and loses the others when it restarts"
	syncLimit       = "ActiveMQ must sync its store, as it does by default"
	identityLimit   = "the ActiveMQ login has no rights on the queue " + jms.IdentityQueue + ", so Ferry cannot tell when a message has been here before; only max_hops ends a loop"
)

func sourceCaps(p place) adapters.SourceCaps {
	caps := qos.Caps{
		Name:       p.String(),
		Means:      "message ids are stored with each batch, and repeats are dropped",
		OnceLimits: []string{syncLimit},
		Limits:     []string{anyNameLimit, persistentLimit, bodyLimit(p), "STOMP gives ActiveMQ's properties as text, and does not give JMSXGroupID"},
	}
	if p.queue != "" {
		caps.OnceLimits = append(caps.OnceLimits, "no other consumer may take the bridge's messages from the ActiveMQ queue, even while Ferry is away")
	}
	if p.queue != "" && p.selector != "" {
		caps.Limits = append(caps.Limits,
			"ActiveMQ keeps a queue's unmatched messages in memory, and delivers nothing behind them once that is full; have another consumer take them, or set unmatched")
	}
	if p.selector != "" {
		caps.Limits = append(caps.Limits, "over STOMP, ActiveMQ's selector compares a string property with a number as a number, unlike JMS")
	}
	if p.maps {
		caps.Limits = append(caps.Limits, "with maps=true ActiveMQ deserialises object messages")
	}
	if !p.keeps() {
		caps.Best, caps.Means, caps.OnceLimits = qos.AtMostOnce, "", nil
		caps.Obstacle = "a subscription that is not durable ends with its connection; set durable: true"
	}
	p.server.fit(&caps)
	return adapters.SourceCaps{Caps: caps, Topic: p.topic, Destructive: p.queue != "", Subscribed: p.topic != "", Selects: !p.durable, Uncounted: true}
}

func bodyLimit(p place) string {
	cause := "STOMP does not carry the body of a map, stream or object message, and an empty text from a JMS client looks the same; "
	if p.maps {
		cause = "STOMP does not carry the body of a stream or object message, and an empty text from a JMS client looks the same; "
	}
	switch {
	case p.forwardEmpty:
		return cause + "these are forwarded without it, as empty_bodies=forward says"
	case !p.keeps():
		return cause + "these are dead letters, with their headers only"
	}
	return cause + "these are reported and go whole to ActiveMQ's dead-letter queue, or stay where they are if that would discard them"
}

func targetCaps(p place) adapters.TargetCaps {
	caps := qos.Caps{
		Name:       p.String(),
		Means:      "messages and a marker in one transaction",
		OnceLimits: []string{syncLimit, "nobody else may read, purge or expire Ferry's marker queue on ActiveMQ, or the batch in flight is in doubt"},
		Limits: []string{
			anyNameLimit, persistentLimit,
			"ActiveMQ takes no header over 10 KiB and no message over 100 MiB; such a message is a dead letter",
		},
	}
	if p.topic != "" {
		caps.Limits = append(caps.Limits, "an ActiveMQ topic keeps a message only for the subscriptions that it has at the time")
	}
	if p.maps {
		caps.Limits = append(caps.Limits, "with maps=true ActiveMQ by default keeps a map that holds a byte array as XML text")
	}
	p.server.fit(&caps)
	return adapters.TargetCaps{Caps: caps, Topic: p.topic}
}
