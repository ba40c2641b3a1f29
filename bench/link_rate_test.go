//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testnet"
)

// BenchmarkLink drains a backlog from one Ferry to another with default settings,
// through a proxy that adds nothing and then 100 ms a round trip.
func BenchmarkLink(b *testing.B) {
	program := build(b, "../cmd/ferry")
	for _, way := range []string{"pushed", "pulled"} {
		b.Run(way, func(b *testing.B) {
			var near, distant []float64
			for b.Loop() {
				for range *rounds {
					near = append(near, drainOverLink(b, program, way == "pushed", 0))
					distant = append(distant, drainOverLink(b, program, way == "pushed", 100*time.Millisecond))
				}
			}
			fmt.Printf("\n%s: %d messages of %d bytes; msg/s with no delay %.0f, with 100 ms %.0f\n", b.Name(), *messages, *size, near, distant)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(distant), "msg/s")
			b.ReportMetric(median(distant)/median(near), "delayed/undelayed")
		})
	}
}

// drainOverLink gives the rate from when the line comes up until all has arrived.
func drainOverLink(b *testing.B, program string, pushed bool, roundTrip time.Duration) float64 {
	port := testnet.Ports(b)
	line, config := testnet.Address(port), "saf: {orders: {target: 'ferry://%s?queue=orders', retry: {base: 20ms, max: 20ms}}}"
	if !pushed {
		config = "bridges: {orders: {source: 'ferry://%s?queue=orders', target: 'queue:orders', reconnect: {min: 20ms, max: 20ms}}}"
	}
	far := runFerry(b, program, testnet.Address(port+1), "queues: {orders: {}}")
	defer far.remove()
	near := runFerry(b, program, testnet.Address(port+2), fmt.Sprintf(config, line))
	defer near.remove()
	from, to := near, far
	if !pushed {
		from, to = far, near
	}
	from.fill(*messages)

	defer delayLine(b, line, far.address, roundTrip)() //nolint:errcheck // it only closes a listener
	rate := rateOf(func() { to.awaitBacklog(*messages) })
	to.drain(*messages)
	return rate
}
