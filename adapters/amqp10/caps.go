package amqp10

import (
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

func sourceCaps(p place, b broker) adapters.SourceCaps {
	caps := b.caps(p, "acks and a marker in one transaction")
	switch {
	case !p.keeps():
		caps.Best, caps.Means, caps.OnceLimits = qos.AtMostOnce, "", nil
		caps.Obstacle = "a subscription that is not durable ends with its connection; set durable: true"
	case b.product == artemis:
		caps.Limits = append(caps.Limits, "Artemis moves a message to its dead-letter address once max-delivery-attempts connections in a row have broken while Ferry held it")
	case b.product == activeMQ:
		caps.Limits = append(caps.Limits, "ActiveMQ lets persistent messages overtake the others",
			"ActiveMQ passes over a message that it fails to convert to AMQP, such as an OpenWire stream message with a byte array; that stays on the broker, and only the broker's log tells")
	}
	exact := caps.Best == qos.ExactlyOnce
	return adapters.SourceCaps{
		Caps: caps, TwoPhase: exact, Atomic: exact, Destructive: !p.isTopic(), Subscribed: p.isTopic(), Topic: p.topic(),
		// A broker empties a durable subscription, without a word, when its selector changes. So there the engine selects.
		Selects: !p.durable && b.product != rabbitMQ, Uncounted: true,
	}
}

func targetCaps(p place, b broker) adapters.TargetCaps {
	caps := b.caps(p, "messages and a marker in one transaction")
	if p.isTopic() {
		caps.Limits = append(caps.Limits, "a topic keeps a message only for the subscriptions that it has at the time")
	}
	if b.product == activeMQ {
		caps.Limits = append(caps.Limits, "ActiveMQ shows a message from AMQP to its OpenWire and STOMP clients as encoded bytes, unless its AMQP connector has transport.transformer=jms")
	}
	return adapters.TargetCaps{Caps: caps, Topic: p.topic()}
}

func (b broker) caps(p place, means string) qos.Caps {
	caps := qos.Caps{Name: fmt.Sprint(b.product, " ", p), Best: qos.DuplicateOkay}
	if b.createsQueues() {
		caps.Limits = []string{fmt.Sprint(b.product, " by default creates a queue or topic of any name, so a misspelt one is no error")}
	}
	switch {
	case b.keepsProof():
		caps.Best, caps.Means = qos.ExactlyOnce, means
		caps.OnceLimits = []string{
			"the broker must sync its store, as Artemis and ActiveMQ do by default",
			"nobody else may read, purge or expire Ferry's marker queue, or the batch in flight is in doubt",
		}
	case b.product == rabbitMQ:
		caps.Obstacle = "RabbitMQ has no transactions over AMQP 1.0; use amqp://"
	case b.product == ferry:
		caps.Obstacle = "this is a Ferry's AMQP listener, which keeps no proof; use ferry:// with that Ferry's HTTP port"
	case !b.hasTransactions:
		caps.Obstacle = "the broker has no transactions over AMQP 1.0"
	default:
		caps.Obstacle = "the broker cannot keep a container id to one connection, so Ferry could not shut out an earlier one"
	}
	return caps
}
