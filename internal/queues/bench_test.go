package queues

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// BenchmarkBatches sends b.N messages of 1 KiB in batches, and then receives and
// acknowledges them.
func BenchmarkBatches(b *testing.B) {
	for name, unit := range map[string]func(int) string{
		"plain":       func(int) string { return "" },
		"one unit":    func(int) string { return "u" },
		"a unit each": func(i int) string { return fmt.Sprint(i) },
	} {
		b.Run(name, func(b *testing.B) {
			r := onDisk(b)
			c, body := r.consumer(ClientAck, orders, ConsumerOptions{}), make([]byte, 1<<10)
			b.ResetTimer()
			for sent := 0; sent < b.N; {
				batch := make([]message.Message, min(1000, b.N-sent))
				for i := range batch {
					batch[i], sent = message.Message{Body: body, UnitOfOrder: unit(sent)}, sent+1
				}
				r.must(c.session.Send(r.ctx, orders, batch...))
			}
			sending := b.Elapsed()
			for left := b.N; left > 0; {
				batch := r.take(c, 1000)
				r.must(c.session.Acknowledge(batch...))
				left -= len(batch)
			}
			b.ReportMetric(float64(b.N)/sending.Seconds(), "sent/s")
			b.ReportMetric(float64(b.N)/(b.Elapsed()-sending).Seconds(), "received/s")
		})
	}
}

// BenchmarkLoneSends sends one message at a time, and waits for each.
func BenchmarkLoneSends(b *testing.B) {
	s, m := onDisk(b).session(AutoAck), message.Message{Body: make([]byte, 1<<10)}
	for b.Loop() {
		if err := s.Send(b.Context(), orders, m); err != nil {
			b.Fatal(err)
		}
	}
}

func onDisk(b *testing.B) *rig {
	r := &rig{t: b, ctx: b.Context()}
	disk, err := sqlite.OpenDB(b.TempDir(), sqlite.Options{})
	r.must(err)
	r.Broker, err = Open(disk, Options{AutoCreate: true, Logger: slog.New(slog.DiscardHandler)})
	r.must(err)
	b.Cleanup(func() { _, _ = r.Close(), disk.Close() })
	return r
}
