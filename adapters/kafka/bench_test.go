package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// Run these with -benchtime 200000x: each round is one record of 1 KiB. The
// adapter works at exactly-once, and the plain client is franz-go.

var kibibyte = make([]byte, 1<<10)

func fill(b *testing.B, topic *kafkapeer.Topic) {
	topic.Publish(b, b.N, func(int) []byte { return kibibyte })
}

// fillInTransactions commits as often as the adapter does.
func fillInTransactions(b *testing.B, topic *kafkapeer.Topic) {
	client := topic.NewClient(b, kgo.TransactionalID(topic.Name))
	for n := b.N; n > 0; n -= 1000 {
		must(b, client.BeginTransaction())
		topic.PublishWith(b, client, min(n, 1000), func(int) *kgo.Record { return &kgo.Record{Value: kibibyte} })
		must(b, client.EndTransaction(b.Context(), kgo.TryCommit))
	}
}

func measure(b *testing.B, name string, full bool, work func(*testing.B, *kafkapeer.Topic)) {
	b.Run(name, func(b *testing.B) {
		topic := kafkapeer.Start(b, kafkapeer.Options{}).NewTopic(b, 1)
		if full {
			fill(b, topic)
		}
		b.ResetTimer()
		work(b, topic)
		b.StopTimer()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
		equal(b, "records", b.N, topic.Count(b))
	})
}

func BenchmarkSend(b *testing.B) {
	measure(b, "plain", false, fill)
	measure(b, "plain-transactions", false, fillInTransactions)
	measure(b, "ferry", false, sendWith(time.Now().Truncate(time.Millisecond)))
	// Kafka adds a timestamp, so each of these needs a carry header to say that it had none.
	measure(b, "ferry-carry", false, sendWith(time.Time{}))
}

func sendWith(timestamp time.Time) func(*testing.B, *kafkapeer.Topic) {
	return func(b *testing.B, topic *kafkapeer.Topic) {
		s := newSender(b, topic.URL())
		s.connect()
		wait := func() adapters.Report { return adapters.Report{} }
		for n := b.N; n > 0; n -= 1000 {
			batch := make([]message.Message, min(n, 1000))
			for i := range batch {
				batch[i] = message.Message{Timestamp: timestamp, Hops: "1x2y3z.4a5b6c7d8e9f0", Body: kibibyte}
				if err := s.target.Screen(&batch[i]); err != nil {
					b.Fatal(err)
				}
			}
			next := s.target.Send(b.Context(), s.items(batch...))
			must(b, wait().Err)
			wait = next
		}
		must(b, wait().Err)
	}
}

func BenchmarkTake(b *testing.B) {
	measure(b, "plain", true, func(b *testing.B, topic *kafkapeer.Topic) { topic.Each(b, func(*kgo.Record) {}) })
	measure(b, "ferry", true, func(b *testing.B, topic *kafkapeer.Topic) {
		k := newTaker(b, topic.URL())
		k.connect()
		for n := b.N; n > 0; {
			d, err := k.source.Receive(b.Context(), adapters.Limit{Messages: 1000, Bytes: 4 << 20, Ahead: 2})
			must(b, err)
			must(b, d.Ack(b.Context(), adapters.Mark{}))
			n -= len(d.Messages)
		}
	})
}
