package rabbitmq

import (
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
func sourceCaps(p place, durable bool, queueType string) adapters.SourceCaps {
	caps := adapters.SourceCaps{TwoPhase: true, Destructive: !p.isExchange(), Subscribed: p.isExchange(), Topic: p.exchange, Caps: qos.Caps{
		Name:  p.title(),
		Means: "acks and a marker in one transaction",
		OnceLimits: []string{
			"a crash or a restart of RabbitMQ itself can repeat or reorder the messages in flight, or make dead letters of them, because it does not write two queues in one step",
			"Ferry must be the only consumer of the RabbitMQ source queue",
			"while RabbitMQ has a memory or disk alarm, Ferry cannot write its marker and takes nothing",
		},
	}}
	if !p.isExchange() && queueType != classicQueue || p.isExchange() && p.queueType == quorumQueue {
		caps.Limits = []string{
			"a quorum queue counts each lost connection as a delivery of the messages in flight, and drops or dead-letters them past its delivery limit (20 by default in RabbitMQ 4)",
			"a quorum queue can reorder messages if the link breaks twice in a row and the second connection took fewer of them, as after a time-out",
		}
	}
	if p.isExchange() && !durable {
		caps.Best, caps.Means, caps.OnceLimits = qos.AtMostOnce, "", nil
		caps.Obstacle = "a subscription that is not durable ends with its connection; set durable: true"
	}
	return caps
}
