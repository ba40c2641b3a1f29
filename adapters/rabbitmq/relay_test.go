package rabbitmq

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

// BenchmarkRelay moves persistent 1 KiB messages between two classic queues: with
// the two ends alone, and with the plain client. Use -benchtime 100000x.
func BenchmarkRelay(b *testing.B) {
	relays := []struct {
		name string
		run  func(b *testing.B, broker *rabbitpeer.Broker, from, to string)
	}{
		{"bare", bareRelay},
		{"exactly-once", adapterRelay(qos.ExactlyOnce)},
		{"duplicate-okay", adapterRelay(qos.DuplicateOkay)},
	}
	for _, version := range rabbitpeer.Versions {
		for _, relay := range relays {
			b.Run(string(version)+"/"+relay.name, func(b *testing.B) {
				broker := rabbitpeer.Shared(b, version)
				from, to := broker.Queue(b, rabbitpeer.Classic, nil), broker.Queue(b, rabbitpeer.Classic, nil)
				m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 1024)}
				broker.PublishMany(b, "", from, b.N, func(int) amqp.Publishing { return m })
				b.ResetTimer()
				relay.run(b, broker, from, to)
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
				if got := broker.Count(b, to); got != b.N {
					b.Errorf("%d of %d arrived", got, b.N)
				}
			})
		}
	}
}

func succeed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// settler runs functions in order, up to three behind the caller.
func settler() (later chan<- func(), finish func()) {
	queue, done := make(chan func(), 2), make(chan struct{})
	go func() {
		defer close(done)
		for settle := range queue {
			settle()
		}
	}()
	return queue, func() { close(queue); <-done }
}

func adapterRelay(level qos.Level) func(*testing.B, *rabbitpeer.Broker, string, string) {
	return func(b *testing.B, broker *rabbitpeer.Broker, from, to string) {
		ctx, a := b.Context(), New(Options{})
		link := func(queue string) adapters.Link {
			return adapters.Link{Endpoint: parse(b, broker.URL("queue="+queue)), Name: "ferry.bench", Warn: func(text string) { b.Error(text) }}
		}
		source, target := succeed(a.OpenSource(ctx, link(from))), succeed(a.OpenTarget(ctx, link(to)))
		defer source.Close()
		defer target.Close()
		succeed(source.Recover(ctx, adapters.Checkpoint{Level: level}))
		succeed(target.Recover(ctx, adapters.Checkpoint{Level: level}))
		later, finish := settler()
		defer finish()
		for number := uint64(0); number < uint64(b.N); {
			d := succeed(source.Receive(ctx, adapters.Limit{Messages: 1000, Bytes: 4 << 20, Ahead: 3}))
			items := make([]adapters.Item, len(d.Messages))
			for i := range items {
				number++
				d.Messages[i].Hops = "1fjz0q3.2x9k0d8s7a6f5.3k1j2h3g4f5d6"
				items[i] = adapters.Item{Mark: adapters.Mark{Run: 1, Number: number}, Message: &d.Messages[i]}
			}
			wait := target.Send(ctx, items)
			later <- func() {
				succeed(0, wait().Err)
				succeed(0, d.Ack(ctx, items[0].Mark))
			}
		}
	}
}

func bareRelay(b *testing.B, broker *rabbitpeer.Broker, from, to string) {
	source, target := succeed(amqp.Dial("amqp://"+broker.Address)), succeed(amqp.Dial("amqp://"+broker.Address))
	defer source.Close()
	defer target.Close()
	in, out := succeed(source.Channel()), succeed(target.Channel())
	succeed(0, in.Qos(4000, 0, false))
	succeed(0, out.Confirm(false))
	deliveries := succeed(in.Consume(from, "", false, false, false, false, nil))
	later, finish := settler()
	defer finish()
	for n := 1; n <= b.N; n++ {
		d := <-deliveries
		confirm := succeed(out.PublishWithDeferredConfirm("", to, false, false, amqp.Publishing{DeliveryMode: d.DeliveryMode, Body: d.Body}))
		if n%1000 == 0 || n == b.N {
			later <- func() {
				confirm.Wait()
				succeed(0, d.Ack(true))
			}
		}
	}
}
