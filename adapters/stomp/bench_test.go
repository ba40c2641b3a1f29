package stomp

import (
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
)

// Run these with -benchtime 20000x: each round is one persistent bytes message of 1 KiB.

var kibibyte = strings.Repeat("x", 1<<10)

func fill(b *testing.B, queue string) {
	activemqpeer.Shared(b).PublishMany(b, "/queue/"+queue, b.N, func(int) activemqpeer.Message { return activemqpeer.Message{Body: kibibyte} })
}

func measure(b *testing.B, name string, full bool, work func(r *rig, queue string, n int)) {
	b.Run(name, func(b *testing.B) {
		r, queue := rigOn(b, activemqpeer.Shared(b)), activemqpeer.Name("q")
		if full {
			fill(b, queue)
		}
		b.ResetTimer()
		work(r, queue, b.N)
		b.StopTimer()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
		r.ReadEach(b, queue, r.Count(b, queue), func(activemqpeer.Message) {})
	})
}

func BenchmarkSend(b *testing.B) {
	measure(b, "plain", false, func(r *rig, queue string, _ int) { fill(r.t.(*testing.B), queue) })
	measure(b, "ferry", false, func(r *rig, queue string, n int) {
		target, _ := r.prove(r.link("detect_text=false&queue="+queue), adapters.Checkpoint{})
		wait := func() adapters.Report { return adapters.Report{} }
		for ; n > 0; n -= ample.Messages {
			batch := make([]message.Message, min(n, ample.Messages))
			for i := range batch {
				batch[i] = message.Message{Subject: "orders", Hops: "1x2y3z.4a5b6c7d8e9f0", Body: []byte(kibibyte)}
				r.must(target.Screen(&batch[i]))
			}
			next := target.Send(r.ctx, r.items(batch...))
			r.must(wait().Err)
			wait = next
		}
		r.must(wait().Err)
	})
}

func BenchmarkTake(b *testing.B) {
	measure(b, "plain", true, func(r *rig, queue string, n int) { r.ReadEach(r.t, queue, n, func(activemqpeer.Message) {}) })
	measure(b, "ferry", true, func(r *rig, queue string, n int) {
		for s := r.source(r.link("queue=" + queue)); n > 0; {
			n -= len(r.take(s, ample, 1))
		}
	})
}
