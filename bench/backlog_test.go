//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testnet"
)

const mebibyte = 1 << 20

// BenchmarkBacklog fills a queue over HTTP, kills Ferry, starts it and drains the queue.
func BenchmarkBacklog(b *testing.B) {
	program := build(b, "../cmd/ferry")
	for b.Loop() {
		f := runFerry(b, program, testnet.Address(testnet.Ports(b)), "queues: {orders: {}}")
		b.ReportMetric(rateOf(func() { f.fill(*messages) }), "sent/s")
		f.kill()
		b.ReportMetric(float64(f.diskBytes())/mebibyte, "full-disk-MiB")
		b.ReportMetric(f.start().Seconds(), "restart-s")
		b.ReportMetric(rateOf(func() { f.drain(*messages) }), "received/s")
		time.Sleep(3 * time.Second) // a quiet store gives back the last of its room
		b.ReportMetric(float64(f.diskBytes())/mebibyte, "drained-disk-MiB")
		f.remove()
		b.ReportMetric(float64(f.peak)/mebibyte, "peak-MiB")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkOutage fills an imported destination whose target is away, kills Ferry,
// and starts first the target and then Ferry.
func BenchmarkOutage(b *testing.B) {
	program := build(b, "../cmd/ferry")
	for b.Loop() {
		port := testnet.Ports(b)
		shop := runFerry(b, program, testnet.Address(port), fmt.Sprintf("saf: {orders: {target: 'ferry://%s?queue=orders'}}", testnet.Address(port+1)))
		shop.fill(*messages)
		shop.kill()
		office := runFerry(b, program, testnet.Address(port+1), "queues: {orders: {}}")
		b.ReportMetric(shop.start().Seconds(), "restart-s")
		b.ReportMetric(rateOf(func() { office.awaitBacklog(*messages) }), "forwarded/s")
		office.drain(*messages)
		shop.remove()
		office.remove()
		b.ReportMetric(float64(shop.peak)/mebibyte, "sender-peak-MiB")
		b.ReportMetric(float64(office.peak)/mebibyte, "target-peak-MiB")
	}
	b.ReportMetric(0, "ns/op")
}

func rateOf(work func()) float64 {
	began := time.Now()
	work()
	return float64(*messages) / time.Since(began).Seconds()
}
