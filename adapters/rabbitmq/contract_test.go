package rabbitmq

import (
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestQueueSourceKeepsTheContract(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) { adaptertest.Source(r.T, queueHarness(r.Broker, kind, "")) })
}

func TestQueueTargetKeepsTheContract(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) { adaptertest.Target(r.T, queueHarness(r.Broker, kind, "")) })
}

func TestQueueThatRejectsWhenFullKeepsTheContract(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		adaptertest.Target(r.T, queueHarness(r.Broker, rabbitpeer.Classic, "&rejects_when_full=true"))
	})
}

func TestExchangeSourceKeepsTheContract(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		adaptertest.Source(r.T, adaptertest.Harness{Adapter: renewingEvery(50 * time.Millisecond), New: func(t *testing.T) adaptertest.Fixture {
			exchange := r.Exchange(t, "topic")
			f := fixture(t, r.Broker, exchange, "exchange="+exchange+"&routing_key=orders.*")
			f.Publish = publisher(t, r.Broker, exchange, "orders.eu")
			f.Remove = func() { deleteExchange(t, r.Broker, exchange) }
			return f
		}})
	})
}

func TestExchangeTargetKeepsTheContract(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		adaptertest.Target(r.T, adaptertest.Harness{Adapter: r.adapter, New: func(t *testing.T) adaptertest.Fixture {
			exchange, queue := r.Exchange(t, "direct"), r.Queue(t, kind, nil)
			r.Bind(t, queue, exchange, "")
			f := fixture(t, r.Broker, exchange, "exchange="+exchange+"&rejects_when_full=false&queue_type="+kind)
			f.Read = reader(t, r.Broker, queue)
			f.Remove = func() { deleteExchange(t, r.Broker, exchange) }
			f.Untakable = append(f.Untakable, message.Message{Subject: "unbound"}, message.Message{Subject: strings.Repeat("k", 256)})
			return f
		}})
	})
}

func queueHarness(b *rabbitpeer.Broker, kind, params string) adaptertest.Harness {
	return adaptertest.Harness{Adapter: New(Options{}), New: func(t *testing.T) adaptertest.Fixture {
		queue := b.Queue(t, kind, nil)
		f := fixture(t, b, queue, "queue="+queue+params)
		f.Publish, f.Read = publisher(t, b, "", queue), reader(t, b, queue)
		f.Remove = func() { b.DeleteQueue(t, queue) }
		f.MayDoubt = params != ""
		return f
	}}
}

var (
	hugeProperty = message.Message{Properties: message.Map{{Name: "note", Value: message.String(strings.Repeat("x", 200_000))}}}
	// hugeBody is past the default limit of RabbitMQ 4.
	hugeBody = message.Message{Body: make([]byte, 16<<20+1)}
)

func fixture(t *testing.T, b *rabbitpeer.Broker, name, query string) adaptertest.Fixture {
	f := adaptertest.Fixture{Endpoint: parse(t, b.URL(query)), Name: name, Untakable: []message.Message{hugeProperty}}
	if b.Version == rabbitpeer.V4 {
		f.Untakable = append(f.Untakable, hugeBody)
	}
	f.Bookkeeping = func(link adapters.Link) []string {
		p, _ := parsePlace(link, asEither)
		names := append(bookkeepingQueues(link, p), link.Subscription)
		return slices.DeleteFunc(names, func(name string) bool { return !b.HasQueue(t, name) })
	}
	return f
}

func publisher(t *testing.T, b *rabbitpeer.Broker, exchange, key string) func([]string) {
	return func(bodies []string) {
		b.PublishMany(t, exchange, key, len(bodies), func(i int) amqp.Publishing {
			return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(bodies[i])}
		})
	}
}

func reader(t *testing.T, b *rabbitpeer.Broker, queue string) func() []string {
	return func() []string { return (&rig{T: t, Broker: b}).bodiesIn(queue) }
}

func deleteExchange(t *testing.T, b *rabbitpeer.Broker, name string) {
	b.Do(t, func(ch *amqp.Channel) error { return ch.ExchangeDelete(name, false, false) })
}
