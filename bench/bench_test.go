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
)

var (
	messages = flag.Int("messages", 100_000, "how many messages a run moves")
	size     = flag.Int("size", 1024, "the bytes in a body")
	rounds   = flag.Int("rounds", 3, "how often each program runs")
	window   = flag.Int("window", 4000, "how many messages the bare relay has on their way")
)

// numberSize is the start of a body, which holds its number.
const numberSize = 8

// route is a full source and an empty target.
type route struct {
	from, to string
	// finish reads the target with a plain client, removes both, and says how many
	// messages the source had left.
	finish func(arrived func(body []byte)) (left int)
}

// compare runs the bare relay and Ferry turn about, each on a new route.
func compare(b *testing.B, prepare func(body func(int) []byte) route) {
	if *messages < 1 || *rounds < 1 || *size < numberSize {
		b.Fatalf("-messages and -rounds must be at least 1, and -size at least %d", numberSize)
	}
	relay, ferry := build(b, "./relay"), build(b, "../cmd/ferry")
	var relayRuns, ferryRuns []run
	for b.Loop() {
		for range *rounds {
			relayRuns = append(relayRuns, move(b, prepare, relay, "--count", strconv.Itoa(*messages), "--window", strconv.Itoa(*window)))
			ferryRuns = append(ferryRuns, move(b, prepare, ferry, "run", "--until-empty"))
		}
	}
	fmt.Printf("\n%s: %d messages of %d bytes\n", b.Name(), *messages, *size)
	fmt.Printf("%-12s%12s%14s%10s  %s\n", "", "MEDIAN MSG/S", "CPU µs/MSG", "PEAK MiB", "EACH ROUND'S MSG/S")
	relayRate, ferryRate := report("bare relay", relayRuns), report("ferry", ferryRuns)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ferryRate, "msg/s")
	b.ReportMetric(ferryRate/relayRate, "ferry/relay")
}

// move runs a program on a new route, and checks its work.
func move(b *testing.B, prepare func(func(int) []byte) route, program string, args ...string) run {
	filler := make([]byte, *size-numberSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // it never fails
	body := func(i int) []byte { return append(binary.BigEndian.AppendUint64(nil, uint64(i)), filler...) }
	r := prepare(body)

	result := measure(b, program, append(args, "--from", r.from, "--to", r.to)...)

	arrived := 0
	left := r.finish(func(got []byte) {
		if !bytes.Equal(got, body(arrived)) {
			b.Fatalf("message %d is out of place or altered", arrived)
		}
		arrived++
	})
	if arrived != *messages || left > 0 {
		b.Fatalf("%d of %d messages arrived, and %d are left at the source", arrived, *messages, left)
	}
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
