package main

import "time"

// delivery is a message. Its ack covers all before it.
type delivery struct {
	body []byte
	ack  func() error
}

// target publishes without waiting. Nothing need leave before flush.
type target struct {
	publish func(body []byte) (confirmed func())
	flush   func()
}

var (
	sources = map[string]func(job) <-chan delivery{"amqp": fromRabbitMQ, "nats": fromJetStream}
	targets = map[string]func(job) target{"amqp": toRabbitMQ, "nats": toJetStream}
)

// pipe keeps a window of messages on their way, and acknowledges an eighth at a time.
func pipe(deliveries <-chan delivery, to target, window int) {
	type flight struct {
		confirmed func()
		ack       func() error
	}
	flights := make(chan flight, window)
	go func() {
		for d := range deliveries {
			f := flight{to.publish(d.body), d.ack}
			if len(deliveries) == 0 || len(flights) == window {
				to.flush()
			}
			flights <- f
		}
	}()
	var last flight
	unacked, tick := 0, time.Tick(50*time.Millisecond)
	for {
		select {
		case last = <-flights:
			last.confirmed()
			if unacked++; unacked < window/8 {
				continue
			}
		case <-tick:
		}
		if unacked > 0 {
			check(last.ack())
			unacked = 0
		}
	}
}
