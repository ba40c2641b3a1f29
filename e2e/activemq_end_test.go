//go:build linux

package e2e

import (
	"net/url"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
)

func activeMQQueue(t *testing.T) *end { return activeMQQueueOn(t, activemqpeer.Shared(t)) }

func activeMQQueueOn(t *testing.T, b *activemqpeer.Broker) *end {
	e := activeMQEnd(t, b, "queue")
	e.destructive = true
	// Ferry waits for an answer before it commits, so that one has to pass.
	e.holdAnswers = func() { e.wire.stopAt(t, "COMMIT\ntransaction", e.proxy.HoldAnswers).release() }
	e.count = func() int { return b.Count(t, e.name) }
	e.take = func() []string { return b.Bodies(t, e.name) }
	return e
}

// jmsTopic keeps messages for Ferry once it has connected. Its take publishes a
// message to find the end, so Ferry must have stopped.
func jmsTopic(t *testing.T) *end {
	b := activemqpeer.Shared(t)
	e := activeMQEnd(t, b, "topic")
	e.take = b.Subscribe(t, e.name)
	return e
}

func activeMQEnd(t *testing.T, b *activemqpeer.Broker, queueOrTopic string) *end {
	name := activemqpeer.Name("orders")
	return newEnd(t, b.Address, end{
		name: name, query: queueOrTopic + "=" + name,
		prefix: "stomp://" + url.UserPassword(activemqpeer.User, activemqpeer.Password).String() + "@",
		send: func(bodies []string, headers map[string]string) {
			b.PublishMany(t, "/"+queueOrTopic+"/"+name, len(bodies), func(i int) activemqpeer.Message {
				return activemqpeer.Message{Body: bodies[i], Headers: headers}
			})
		},
	})
}
