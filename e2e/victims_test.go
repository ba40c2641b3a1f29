//go:build linux

package e2e

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// victim is a server that one test has to itself.
type victim struct {
	faults []serverFault
	// prepare, which may be nil, comes before each round.
	prepare func(round int)
	routes  []*route
}

// route is a bridge that depends on the victim, in a Ferry of its own.
type route struct {
	name           string
	source, target *end
	// watched is the end whose link tells how far a round has come.
	watched *end
	ferry   *ferry
	// mayDoubt names the faults after which no client could know what has arrived.
	mayDoubt []string
	// compared counts the source's messages of earlier rounds.
	compared int
	// lastLetter is the id of the newest dead letter that has been counted.
	lastLetter string
}

var victims = map[string]func(*testing.T) victim{
	"rabbitmq-4.2":      rabbitVictim(rabbitpeer.V4),
	"rabbitmq-one-of-3": rabbitClusterVictim,
	"nats":              natsVictim(1),
	"nats-one-of-3":     natsVictim(3),
	"kafka":             kafkaVictim,
	"activemq":          activeMQVictim,
	"activemq-6-amqp":   amqp10Victim(activemqpeer.Own6),
	"artemis":           amqp10Victim(activemqpeer.OwnArtemis),
	"postgresql":        postgresVictim,
	"postgresql-pair":   postgresPairVictim,
}

// soakVictims are too slow for CI.
var soakVictims = map[string]func(*testing.T) victim{
	"rabbitmq-3.10": rabbitVictim(rabbitpeer.V3),
}

// impatient has a pause outlast a batch's time.
const impatient = "transaction_timeout: 3s"

// outAndIn is a route from one new endpoint and a route to another. Their far ends come to no harm.
func outAndIn(t *testing.T, name string, open func() *end) []*route {
	return outAndInWith(t, name, open, impatient)
}

func outAndInWith(t *testing.T, name string, open func() *end, setting string) []*route {
	from, to := open(), open()
	routes := []*route{
		{name: name + " source", source: from, target: limits.open(t), watched: from},
		{name: name + " target", source: limits.open(t), target: to, watched: to},
	}
	for _, r := range routes {
		r.ferry = startFerry(t, r.source, r.target, setting)
	}
	return routes
}

func natsVictim(replicas int) func(*testing.T) victim {
	return func(t *testing.T) victim {
		peer := natspeer.Start(t, natspeer.Options{Apart: true, Cluster: replicas > 1})
		open := func(retention jetstream.RetentionPolicy) func() *end {
			return func() *end {
				e := streamOn(t, peer, jetstream.StreamConfig{Replicas: replicas, Retention: retention})
				sendBurst := e.send
				e.send = func(bodies []string, headers map[string]string) {
					if len(bodies) > 1 {
						sendBurst(bodies, headers)
						return
					}
					// The message that follows a fault meets the server's return.
					peer.Stream(e.name).PublishThroughElection(t, bodies[0])
				}
				return e
			}
		}
		return victim{faults: singleFaults(peer.Process, func() { peer.Resume(t) }), routes: append(
			outAndIn(t, "limits", open(jetstream.LimitsPolicy)), outAndIn(t, "work-queue", open(jetstream.WorkQueuePolicy))...)}
	}
}

func activeMQVictim(t *testing.T) victim {
	b := activemqpeer.Own(t)
	return victim{faults: singleFaults(b.Process, func() { b.Crash(t) }), routes: outAndIn(t, "queue", func() *end { return activeMQQueueOn(t, b) })}
}
