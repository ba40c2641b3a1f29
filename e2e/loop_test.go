//go:build linux

package e2e

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestTopicsJoinedBothWaysSeeEachMessageOnce(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) (a, b *end){
		"streams": func(t *testing.T) (a, b *end) {
			peer := natspeer.Start(t, natspeer.Options{})
			return streamOn(t, peer, jetstream.StreamConfig{}), streamOn(t, peer, jetstream.StreamConfig{})
		},
		"kafka": func(t *testing.T) (a, b *end) {
			c := newCluster(t)
			a, _ = c.open(1)
			b, _ = c.open(1)
			return a, b
		},
		"exchanges":          func(t *testing.T) (a, b *end) { return exchange.open(t), exchange.open(t) },
		"activemq":           func(t *testing.T) (a, b *end) { return activeMQTopic.open(t), activeMQTopic.open(t) },
		"kafka_and_activemq": func(t *testing.T) (a, b *end) { return kafka.open(t), activeMQTopic.open(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := open(t)
			joinBothWays(t, a, b)
		})
	}
}

func joinBothWays(t *testing.T, a, b *end) {
	const n = 100
	both := []*ferry{startFerry(t, a, b), startFerry(t, b.byName(), a.byName())}
	for _, f := range both {
		f.awaitState("forwarding")
	}
	// One side at a time, so that both topics have the same order.
	all := numbered(0, 2*n, small)
	for i, side := range []*end{a, b} {
		side.publishBodies(all[i*n:][:n])
		for _, f := range both {
			f.awaitSettled((i + 1) * n)
		}
	}
	for _, f := range both {
		if s := f.status(); s.Received != 2*n || s.Forwarded != n || s.Looped != n {
			t.Errorf("want %d forwarded and as many looped, got %+v", n, s)
		}
		f.stop()
	}
	a.expect(all)
	b.expect(all)
}

func TestBridgeFromAnEndpointToItselfFails(t *testing.T) {
	t.Parallel()
	for _, k := range []kind{classic, exchange, limits, kafka, activeMQ, activeMQTopic, artemis, activeMQ6Topic} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			e := k.open(t)
			e.publish(10)
			f := startFerry(t, e, e.byName())
			if s := f.awaitState("failed", "the same", e.name); s.Received > 0 {
				t.Errorf("it took %d messages", s.Received)
			}
			f.stop()
			e.expect(e.published)
		})
	}
}
