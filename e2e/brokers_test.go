//go:build linux

package e2e

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// kind is a sort of endpoint. open makes a new, empty one.
type kind struct {
	name string
	open func(*testing.T) *end
}

var (
	classic       = kind{"classic", rabbitQueue(rabbitpeer.V3, rabbitpeer.Classic, nil)}
	quorum        = kind{"quorum", rabbitQueue(rabbitpeer.V3, rabbitpeer.Quorum, nil)}
	classic4      = kind{"classic-4.2", rabbitQueue(rabbitpeer.V4, rabbitpeer.Classic, nil)}
	quorum4       = kind{"quorum-4.2", rabbitQueue(rabbitpeer.V4, rabbitpeer.Quorum, nil)}
	exchange      = kind{"exchange", rabbitExchange}
	subscription  = kind{"subscription", rabbitSubscription}
	limits        = kind{"limits", stream(jetstream.StreamConfig{})}
	workQueue     = kind{"work-queue", stream(jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})}
	interest      = kind{"interest", stream(jetstream.StreamConfig{Retention: jetstream.InterestPolicy})}
	replicated    = kind{"three-replicas", stream(jetstream.StreamConfig{Replicas: 3})}
	kafka         = kind{"kafka", kafkaTopic}
	partitioned   = kind{"kafka-partitioned", partitionedTopic}
	activeMQ      = kind{"activemq", activeMQQueue}
	activeMQTopic = kind{"activemq-topic", jmsTopic}
)

// pair is the two ends of a bridge.
type pair struct{ source, target kind }

// eachPair runs a test on new endpoints of each pair, side by side.
func eachPair(t *testing.T, pairs []pair, test func(t *testing.T, source, target *end)) {
	t.Parallel()
	for _, p := range pairs {
		t.Run(p.source.name+"_to_"+p.target.name, func(t *testing.T) {
			t.Parallel()
			test(t, p.source.open(t), p.target.open(t))
		})
	}
}

// bothWays has each broker once as the source and once as the target.
var bothWays = []pair{{classic, limits}, {workQueue, classic}}

func rabbitQueue(version rabbitpeer.Version, queueType string, args amqp.Table) func(*testing.T) *end {
	return func(t *testing.T) *end { return rabbitQueueOn(t, rabbitpeer.Shared(t, version), queueType, args) }
}

func rabbitQueueOn(t *testing.T, b *rabbitpeer.Broker, queueType string, args amqp.Table) *end {
	name := b.Queue(t, queueType, args)
	return newEnd(t, b.Address, end{
		name: name, prefix: "amqp://guest:guest@", query: "queue=" + name, destructive: true,
		send:   rabbitSender(t, b, "", name),
		count:  func() int { return b.Count(t, name) },
		remove: func() { b.DeleteQueue(t, name) },
		create: func() { b.DeclareQueue(t, name, queueType, args) },
		take: func() (bodies []string) {
			b.ReadEach(t, name, b.Count(t, name), func(d amqp.Delivery) { bodies = append(bodies, string(d.Body)) })
			return bodies
		},
	})
}

// rabbitExchange is read through a queue bound to it.
func rabbitExchange(t *testing.T) *end {
	b := rabbitpeer.Shared(t, rabbitpeer.V3)
	e, name := classic.open(t), b.Exchange(t, "topic")
	b.Bind(t, e.name, name, "#")
	e.query = "exchange=" + name + "&routing_key=orders&rejects_when_full=false&queue_type=classic"
	e.name, e.send = name, rabbitSender(t, b, name, "orders")
	return e
}

// rabbitSubscription is a source, which keeps messages once Ferry has connected.
func rabbitSubscription(t *testing.T) *end {
	b := rabbitpeer.Shared(t, rabbitpeer.V3)
	name := b.Exchange(t, "topic")
	return newEnd(t, b.Address, end{
		name: name, prefix: "amqp://guest:guest@", query: "exchange=" + name, send: rabbitSender(t, b, name, "orders"),
	})
}

func rabbitSender(t *testing.T, b *rabbitpeer.Broker, exchange, key string) func([]string, map[string]string) {
	return func(bodies []string, headers map[string]string) {
		table := amqp.Table{}
		for name, value := range headers {
			table[name] = value
		}
		b.PublishMany(t, exchange, key, len(bodies), func(i int) amqp.Publishing {
			return amqp.Publishing{Body: []byte(bodies[i]), Headers: table, DeliveryMode: amqp.Persistent}
		})
	}
}

// duplicateWindow is shorter than any outage, so it cannot hide a repeat.
const duplicateWindow = 100 * time.Millisecond

func stream(config jetstream.StreamConfig) func(*testing.T) *end {
	return func(t *testing.T) *end {
		peer := natspeer.Start(t, natspeer.Options{Cluster: config.Replicas > 1})
		return streamOn(t, peer, config)
	}
}

func streamOn(t *testing.T, peer *natspeer.Peer, config jetstream.StreamConfig) *end {
	config.Duplicates = duplicateWindow
	s := peer.NewStream(t, config)
	taken := 0
	return newEnd(t, peer.Addresses[0], end{
		name: s.Name, prefix: "nats://", query: s.Query(), destructive: config.Retention != jetstream.LimitsPolicy,
		send: func(bodies []string, headers map[string]string) {
			s.PublishMsgs(t, len(bodies), func(i int) *nats.Msg { return natsMessage(s.Subject, bodies[i], headers) })
		},
		count:  func() int { return s.Count(t) - taken },
		remove: func() { s.Delete(t) },
		create: func() { s.Create(t) },
		take: func() []string {
			bodies := s.BodiesAfter(t, taken)
			taken += len(bodies)
			return bodies
		},
	})
}

// plainNATS is a source, which is heard once Ferry has connected.
func plainNATS(t *testing.T) *end {
	peer := natspeer.Start(t, natspeer.Options{})
	return newEnd(t, peer.Addresses[0], end{
		name: "orders", prefix: "nats://", query: "subject=orders&core=true",
		send: func(bodies []string, headers map[string]string) {
			for _, body := range bodies {
				must(t, peer.Conn.PublishMsg(natsMessage("orders", body, headers)))
			}
			must(t, peer.Conn.Flush())
		},
	})
}

func natsMessage(subject, body string, headers map[string]string) *nats.Msg {
	m := &nats.Msg{Subject: subject, Data: []byte(body), Header: nats.Header{}}
	for name, value := range headers {
		m.Header.Set(name, value)
	}
	return m
}
