package rabbitmq

import (
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

func (p place) title() string {
	if p.isExchange() {
		return "RabbitMQ exchange " + p.exchange
	}
	return "RabbitMQ queue " + p.queue
}

// sourceCaps takes a queue of unknown type for a quorum queue.
func sourceCaps(p place, durable bool, queueType string, deliveryLimit int) adapters.SourceCaps {
	caps := adapters.SourceCaps{TwoPhase: true, Destructive: !p.isExchange(), Subscribed: p.isExchange(), Topic: p.exchange, Caps: qos.Caps{
		Name:  p.title(),
		Means: "acks and a marker in one transaction",
		OnceLimits: []string{
			"a crash of RabbitMQ itself can make dead letters of the messages in flight, and of those that come again without a message-id, because it confirms acks before it stores them",
			"while RabbitMQ has a memory or disk alarm, Ferry cannot write its marker and takes nothing",
		},
	}}
	if !p.isExchange() && queueType != classicQueue {
		caps.Limits = []string{
			"a quorum queue counts each lost connection against the delivery limit of the messages in flight; Ferry spares the default of 20, but cannot see a lower one that a policy sets",
		}
	}
	if deliveryLimit < leastDeliveryLimit {
		caps.Best, caps.Means, caps.OnceLimits = qos.AtMostOnce, "", nil
		caps.Obstacle = fmt.Sprintf("its %s is %d, so a broken link or two would make it drop the messages in flight; declare it with at least %d", deliveryLimitArg, deliveryLimit, leastDeliveryLimit)
	}
	if p.isExchange() && !durable {
		caps.Best, caps.Means, caps.OnceLimits = qos.AtMostOnce, "", nil
		caps.Obstacle = "a subscription that is not durable ends with its connection; set durable: true"
	}
	return caps
}

// targetCaps leaves out what the broker's version or the queue's type rules out. old is before RabbitMQ 3.13.
func targetCaps(p place, old bool, queueType string) adapters.TargetCaps {
	caps := qos.Caps{Name: p.title(), OnceLimits: []string{
		"the failure of a RabbitMQ node can leave the messages in flight in doubt, because it does not write two queues in one step",
		"in a cluster, they can be lost if the link breaks within seconds of another node's failure, or a policy takes Ferry's queues off its node",
	}}
	switch {
	case queueType == streamQueue:
		caps.Best, caps.OnceLimits = qos.DuplicateOkay, nil
		caps.Obstacle = "it is a stream, which confirms messages before they are on disk; send to a classic or quorum queue"
		return adapters.TargetCaps{Caps: caps}
	case p.isExchange() && !p.neverRejects:
		caps.Best, caps.OnceLimits = qos.DuplicateOkay, nil
		caps.Obstacle = "a transaction does not show which bound queue was full and refused a message; if none of them refuses publishes, add rejects_when_full=false"
	case p.isExchange():
		caps.Means = "messages and a marker in one transaction"
		caps.OnceLimits = append(caps.OnceLimits,
			"no queue bound to the exchange may refuse publishes when full, as rejects_when_full=false says; one that does can lose messages unnoticed",
			"if a crash or a broken link loses RabbitMQ's answer, messages whose routing key is new or was once unroutable are in doubt")
	case p.rejects:
		caps.Means = "confirms one message at a time, with a copy in a witness queue"
		caps.OnceLimits = append(caps.OnceLimits, "the queue can refuse publishes, so a crash or a broken link can leave one message in doubt")
	default:
		caps.Means = "confirms, with a copy of each message in a witness queue"
		caps.OnceLimits = append(caps.OnceLimits,
			"no client can see a policy with overflow reject-publish; if the queue has one, add rejects_when_full=true, or a crash at its first refusal can lose messages while it has consumers")
	}
	if old && queueType != classicQueue && caps.Obstacle == "" && (p.isExchange() || !p.rejects) {
		caps.OnceLimits = append(caps.OnceLimits,
			"before RabbitMQ 3.13, a quorum queue can drop a broken channel's last messages, so Ferry sends each on a channel of its own, which is slow")
	}
	if !p.isExchange() {
		caps.OnceLimits = append(caps.OnceLimits, "a message that expires before RabbitMQ's answer is known can leave itself and those before it in doubt")
	}
	if !p.rejects && !p.neverRejects {
		caps.Limits = []string{"the first time that a policy makes a full RabbitMQ queue refuse a message, later ones can overtake it, unless rejects_when_full=true"}
	}
	return adapters.TargetCaps{Caps: caps, Topic: p.exchange}
}
