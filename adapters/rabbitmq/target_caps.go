package rabbitmq

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// targetCaps leaves out what the broker's version or the queue's type rules out.
func targetCaps(p place, beforeV4 bool, queueType string) adapters.TargetCaps {
	caps := qos.Caps{Name: p.title(), OnceLimits: []string{
		"a crash or a restart of RabbitMQ itself leaves the messages in flight in doubt, because it does not write two queues in one step; in a cluster, that of a node without Ferry's own queues can lose them",
	}}
	switch {
	case p.isExchange() && !p.neverRejects:
		caps.Best, caps.OnceLimits = qos.DuplicateOkay, nil
		caps.Obstacle = "a transaction does not show which bound queue was full and refused a message; if none of them refuses publishes, add rejects_when_full=false"
	case p.isExchange():
		caps.Means = "messages and a marker in one transaction"
		caps.OnceLimits = append(caps.OnceLimits,
			"no queue bound to the exchange may refuse publishes when full, as rejects_when_full=false says; one that does can lose messages unnoticed",
			"a message that the exchange cannot route is dropped, and is no dead letter, if a crash or a broken link loses RabbitMQ's answer")
		if beforeV4 {
			caps.OnceLimits = append(caps.OnceLimits,
				"before RabbitMQ 4, a crash or a broken link can lose messages unnoticed in a quorum queue that is bound to the exchange; send to the queue itself, or use RabbitMQ 4")
		}
	case p.rejects:
		caps.Means = "confirms one message at a time, with a copy in a witness queue"
		caps.OnceLimits = append(caps.OnceLimits, "the queue can refuse publishes, so a crash or a broken link can leave one message in doubt")
	default:
		caps.Means = "confirms, with a copy of each message in a witness queue"
		caps.OnceLimits = append(caps.OnceLimits,
			"the queue is taken not to refuse publishes when full (overflow reject-publish); if it does, add rejects_when_full=true, or a crash at its first refusal can lose messages")
		if beforeV4 && queueType != classicQueue {
			caps.OnceLimits = append(caps.OnceLimits,
				"before RabbitMQ 4, a quorum queue can drop a broken channel's last messages, so Ferry sends each on a channel of its own, which is slow, "+
					"and a change of the queue's leader can swap two of them; RabbitMQ 4 lifts this")
		}
	}
	if !p.isExchange() {
		caps.OnceLimits = append(caps.OnceLimits, "a message that expires before RabbitMQ's answer is known can leave itself and those before it in doubt")
	}
	if !p.rejects && !p.neverRejects {
		caps.Limits = []string{"the first time that a full RabbitMQ queue refuses a message, later ones can overtake it, unless rejects_when_full=true"}
	}
	return adapters.TargetCaps{Caps: caps}
}
