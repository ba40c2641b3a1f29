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
