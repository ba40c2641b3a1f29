//go:build linux

package bench

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/internal/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testpeer/rabbitpeer"
)

func TestMain(m *testing.M) {
	defer rabbitpeer.Stop()
	defer activemqpeer.Stop()
	m.Run()
}

func BenchmarkRabbitMQToJetStream(b *testing.B) {
	rabbit, server := rabbitpeer.Shared(b, rabbitpeer.V3), natspeer.Start(b, natspeer.Options{})
	compare(b, func(body func(int) []byte) route {
		queue, stream := rabbit.Queue(b, rabbitpeer.Classic, nil), server.NewStream(b, jetstream.StreamConfig{})
		rabbit.PublishMany(b, "", queue, *messages, func(i int) amqp.Publishing {
			return amqp.Publishing{Body: body(i), DeliveryMode: amqp.Persistent}
		})
		return route{from: rabbit.URL("queue=" + queue), to: stream.URL(), finish: func(arrived func([]byte)) int {
			defer rabbit.DeleteQueue(b, queue)
			defer stream.Delete(b)
			stream.Each(b, func(m *nats.Msg) { arrived(m.Data) })
			return rabbit.Count(b, queue)
		}}
	})
}

func BenchmarkKafkaToKafka(b *testing.B) {
	cluster := kafkapeer.Start(b, kafkapeer.Options{})
	compare(b, func(body func(int) []byte) route {
		from, to := cluster.NewTopic(b, 1), cluster.NewTopic(b, 1)
		from.Publish(b, *messages, body)
		return route{from: from.URL(), to: to.URL(), finish: func(arrived func([]byte)) int {
			defer from.Delete(b)
			defer to.Delete(b)
			to.Each(b, func(r *kgo.Record) { arrived(r.Value) })
			return 0
		}}
	})
}

func BenchmarkActiveMQToActiveMQ(b *testing.B) {
	broker := activemqpeer.Shared(b)
	compare(b, func(body func(int) []byte) route {
		from, to := activemqpeer.Name("from"), activemqpeer.Name("to")
		broker.PublishMany(b, "/queue/"+from, *messages, func(i int) activemqpeer.Message { return activemqpeer.Message{Body: string(body(i))} })
		return route{from: broker.URL("queue=" + from), to: broker.URL("queue=" + to), finish: func(arrived func([]byte)) int {
			broker.ReadEach(b, to, broker.Count(b, to), func(m activemqpeer.Message) { arrived([]byte(m.Body)) })
			return broker.Count(b, from)
		}}
	})
}
