//go:build linux

package bench

import (
	"os"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// lab has the programs and the brokers that all contenders share.
type lab struct {
	relay, ferry string
	nats         *natspeer.Peer
	// body fills RabbitMQ's queues and JetStream's streams.
	body func(number int) []byte
}

func newLab(b *testing.B) *lab {
	roomy := func(o *server.Options) { o.MaxPayload = int32(*size + mebibyte) }
	return &lab{body: body, relay: build(b, "./relay"), ferry: build(b, "../cmd/ferry"), nats: natspeer.Start(b, natspeer.Options{Configure: roomy})}
}

// end is a new queue, stream or topic, as a plain client sees it.
type end struct {
	name, url string
	// pid is the broker's process, if its CPU time is to be counted.
	pid int
	// isLog is set if it keeps what has been read.
	isLog  bool
	fill   func(count int)
	count  func() int
	read   func(visit func(body []byte))
	remove func()

	// For latency: send does not wait, and visit is called as messages arrive.
	send  func(body []byte) error
	watch func(visit func(body []byte))
	// host is the Ferry whose queue it is.
	host *running
}

// kind makes ends.
type kind func(*lab, *testing.B) end

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func rabbitMQ(l *lab, b *testing.B) end {
	broker := rabbitpeer.Shared(b, rabbitpeer.V3)
	queue := broker.Queue(b, rabbitpeer.Classic, nil)
	persistent := func(body []byte) amqp.Publishing { return amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent} }
	channel := sync.OnceValue(func() *amqp.Channel {
		conn := must(amqp.Dial("amqp://" + broker.Address))
		b.Cleanup(func() { _ = conn.Close() })
		return must(conn.Channel())
	})
	return end{
		name: queue, url: broker.URL("queue=" + queue), pid: broker.Pid(),
		fill: func(count int) {
			broker.PublishMany(b, "", queue, count, func(i int) amqp.Publishing { return persistent(l.body(i)) })
		},
		count: func() int { return broker.Count(b, queue) },
		read: func(visit func([]byte)) {
			broker.ReadEach(b, queue, broker.Count(b, queue), func(d amqp.Delivery) { visit(d.Body) })
		},
		remove: func() { broker.DeleteQueue(b, queue) },
		send:   func(body []byte) error { return channel().Publish("", queue, false, false, persistent(body)) },
		watch: func(visit func([]byte)) {
			deliveries := must(channel().Consume(queue, "", true, false, false, false, nil))
			go func() {
				for d := range deliveries {
					visit(d.Body)
				}
			}()
		},
	}
}

func jetStream(l *lab, b *testing.B) end {
	stream := l.nats.NewStream(b, jetstream.StreamConfig{})
	return end{
		name: stream.Name, url: stream.URL(), pid: os.Getpid(), isLog: true,
		fill:   func(count int) { stream.Publish(b, count, l.body) },
		count:  func() int { return stream.Count(b) },
		read:   func(visit func([]byte)) { stream.Each(b, func(m *nats.Msg) { visit(m.Data) }) },
		remove: func() { stream.Delete(b) },
		send:   func(body []byte) error { return l.nats.Conn.Publish(stream.Subject, body) },
		watch: func(visit func([]byte)) {
			consumer := must(stream.Handle(b).CreateConsumer(b.Context(), jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy}))
			b.Cleanup(must(consumer.Consume(func(m jetstream.Msg) { visit(m.Data()) })).Stop)
		},
	}
}

func ferryQueue(l *lab, b *testing.B) end {
	f := runFerry(b, l.ferry, ordersConfig)
	return end{url: "queue:orders", fill: f.fill, count: f.backlog, read: f.drain, remove: f.remove, host: f}
}

func kafka(_ *lab, b *testing.B) end {
	topic := kafkapeer.Start(b, kafkapeer.Options{}).NewTopic(b, 1)
	return end{
		url: topic.URL(), pid: os.Getpid(), isLog: true,
		fill: func(count int) { topic.Publish(b, count, body) },
		// Each transaction adds one, so the clock can stop a batch early.
		count:  func() int { return int(topic.Ends(b)[0]) },
		read:   func(visit func([]byte)) { topic.Each(b, func(r *kgo.Record) { visit(r.Value) }) },
		remove: func() { topic.Delete(b) },
	}
}

func activeMQ(_ *lab, b *testing.B) end {
	broker, queue := activemqpeer.Shared(b), activemqpeer.Name("bench")
	return end{
		url: broker.URL("queue=" + queue),
		fill: func(count int) {
			broker.PublishMany(b, "/queue/"+queue, count, func(i int) activemqpeer.Message { return activemqpeer.Message{Body: string(body(i))} })
		},
		count: func() int { return broker.Count(b, queue) },
		read: func(visit func([]byte)) {
			broker.ReadEach(b, queue, broker.Count(b, queue), func(m activemqpeer.Message) { visit([]byte(m.Body)) })
		},
		remove: func() {}, // it is empty by then
	}
}
