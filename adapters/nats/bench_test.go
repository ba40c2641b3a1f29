package nats

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

var kibibyte = make([]byte, 1<<10)

func BenchmarkPlainClientPublish(b *testing.B) {
	stream := natspeer.Start(b, natspeer.Options{}).NewStream(b, jetstream.StreamConfig{})
	b.ResetTimer()
	stream.Publish(b, b.N, func(int) []byte { return kibibyte })
}

func BenchmarkTarget(b *testing.B) {
	for name, config := range map[string]jetstream.StreamConfig{"default": {}, "atomic": {AllowAtomicPublish: true}} {
		b.Run(name, func(b *testing.B) {
			br := newBridge(b, natspeer.Start(b, natspeer.Options{}).NewStream(b, config).URL())
			target, _ := br.openTarget()
			items := br.items(1, b.N)
			for i := range items {
				items[i].Message = &message.Message{Body: kibibyte}
			}
			b.ResetTimer()
			var waits []func() adapters.Report
			for len(items)+len(waits) > 0 {
				if n := min(len(items), roomy.Messages); n > 0 && len(waits) < 3 {
					waits, items = append(waits, target.Send(b.Context(), items[:n])), items[n:]
				} else {
					must(b, waits[0]().Err)
					waits = waits[1:]
				}
			}
		})
	}
}

func BenchmarkSource(b *testing.B) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
		b.Run(retention.String(), func(b *testing.B) {
			stream := natspeer.Start(b, natspeer.Options{}).NewStream(b, jetstream.StreamConfig{Retention: retention})
			stream.Publish(b, b.N, func(int) []byte { return kibibyte })
			source, _ := newBridge(b, stream.URL()).openSource()
			b.ResetTimer()
			for taken := 0; taken < b.N; {
				delivery, err := source.Receive(b.Context(), roomy)
				must(b, err)
				must(b, delivery.Ack(b.Context(), adapters.Mark{}))
				taken += len(delivery.Messages)
			}
		})
	}
}
