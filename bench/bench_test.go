//go:build linux

package bench

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testpeer/rabbitpeer"
)

var (
	messages = flag.Int("messages", 100_000, "how many messages a run moves")
	size     = flag.Int("size", 1024, "the bytes in a body")
	rounds   = flag.Int("rounds", 3, "how often each program runs")
	window   = flag.Int("window", 4000, "how many messages the bare relay has on their way")
)

// numberSize is the start of a body, which holds its number.
const numberSize = 8

func TestMain(m *testing.M) {
	defer rabbitpeer.Stop()
	m.Run()
}

func BenchmarkRabbitMQToJetStream(b *testing.B) {
	if *messages < 1 || *rounds < 1 || *size < numberSize {
		b.Fatalf("-messages and -rounds must be at least 1, and -size at least %d", numberSize)
	}
	rabbit, server := rabbitpeer.Shared(b, rabbitpeer.V3), natspeer.Start(b, natspeer.Options{})
	relay, ferry := build(b, "./relay"), build(b, "../cmd/ferry")
	var relayRuns, ferryRuns []run
	for b.Loop() {
		for range *rounds {
			relayRuns = append(relayRuns, move(b, rabbit, server, func(queue string, stream *natspeer.Stream) run {
				return measure(b, relay, "-rabbitmq", "amqp://"+rabbit.Address, "-queue", queue, "-nats", server.Addresses[0],
					"-subject", stream.Subject, "-count", strconv.Itoa(*messages), "-window", strconv.Itoa(*window))
			}))
			ferryRuns = append(ferryRuns, move(b, rabbit, server, func(queue string, stream *natspeer.Stream) run {
				return measure(b, ferry, "run", "--from", rabbit.URL("queue="+queue), "--to", stream.URL(), "--until-empty")
			}))
		}
	}
	fmt.Printf("\n%d messages of %d bytes, from a classic queue of RabbitMQ %s to a stream\n", *messages, *size, rabbit.Version)
	fmt.Printf("%-12s%12s%14s%10s  %s\n", "", "MEDIAN MSG/S", "CPU µs/MSG", "PEAK MiB", "EACH ROUND'S MSG/S")
	relayRate, ferryRate := report("bare relay", relayRuns), report("ferry", ferryRuns)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ferryRate, "msg/s")
	b.ReportMetric(ferryRate/relayRate, "ferry/relay")
}

// move gives a program a full queue and an empty stream, and checks its work.
func move(b *testing.B, rabbit *rabbitpeer.Broker, server *natspeer.Peer, program func(string, *natspeer.Stream) run) run {
	queue, stream := rabbit.Queue(b, rabbitpeer.Classic, nil), server.NewStream(b, jetstream.StreamConfig{})
	filler := make([]byte, *size-numberSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // it never fails
	body := func(i int) []byte { return append(binary.BigEndian.AppendUint64(nil, uint64(i)), filler...) }
	rabbit.PublishMany(b, "", queue, *messages, func(i int) amqp.Publishing {
		return amqp.Publishing{Body: body(i), DeliveryMode: amqp.Persistent}
	})

	result := program(queue, stream)

	arrived := 0
	stream.Each(b, func(m *nats.Msg) {
		if !bytes.Equal(m.Data, body(arrived)) {
			b.Fatalf("message %d is out of place or altered", arrived)
		}
		arrived++
	})
	if left := rabbit.Count(b, queue); arrived != *messages || left > 0 {
		b.Fatalf("%d of %d messages arrived, and %d are left in the queue", arrived, *messages, left)
	}
	rabbit.DeleteQueue(b, queue)
	stream.Delete(b)
	return result
}

// report prints a program's line, and gives its median rate.
func report(name string, runs []run) float64 {
	var rates, cpu []float64
	var peak int64
	for _, r := range runs {
		rates = append(rates, float64(*messages)/r.elapsed.Seconds())
		cpu = append(cpu, float64(r.cpu.Microseconds())/float64(*messages))
		peak = max(peak, r.peakMemory)
	}
	fmt.Printf("%-12s%12.0f%14.1f%10.1f  %.0f\n", name, median(rates), median(cpu), float64(peak)/(1<<20), rates)
	return median(rates)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
