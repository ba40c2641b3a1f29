//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkBacklog fills a queue over HTTP, kills Ferry, starts it and drains the queue.
func BenchmarkBacklog(b *testing.B) {
	program := build(b, "../cmd/ferry")
	for b.Loop() {
		f := runFerry(b, program, ordersConfig)
		b.ReportMetric(rateOf(func() { f.fill(*messages) }), "sent/s")
		filling := f.peak()
		b.ReportMetric(float64(f.diskBytes())/mebibyte, "full-disk-MiB")
		b.ReportMetric(f.restart(ordersConfig).Seconds(), "restart-s")
		b.ReportMetric(rateOf(func() { checkExact(b, "the queue", f.drain, *messages) }), "received/s")
		time.Sleep(3 * time.Second) // a quiet store gives back the last of its room
		b.ReportMetric(float64(f.diskBytes())/mebibyte, "drained-disk-MiB")
		b.ReportMetric(max(filling, f.peak()), "peak-MiB")
		f.remove()
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkOutage fills an imported destination whose target is away, kills Ferry,
// and starts first the target and then Ferry.
func BenchmarkOutage(b *testing.B) {
	program := build(b, "../cmd/ferry")
	for b.Loop() {
		office := runFerry(b, program, ordersConfig)
		office.kill()
		config := fmt.Sprintf("saf: {orders: {target: 'ferry://%s?queue=orders'}}", office.address)
		shop := runFerry(b, program, config)
		shop.fill(*messages)
		filling := shop.peak()
		shop.kill()
		office.restart(ordersConfig)
		b.ReportMetric(shop.restart(config).Seconds(), "restart-s")
		b.ReportMetric(rateOf(func() { await(b, "the backlog", func() bool { return office.backlog() >= *messages }) }), "forwarded/s")
		checkExact(b, "the link", office.drain, *messages)
		b.ReportMetric(max(filling, shop.peak()), "sender-peak-MiB")
		b.ReportMetric(office.peak(), "target-peak-MiB")
		shop.remove()
		office.remove()
	}
	b.ReportMetric(0, "ns/op")
}

func rateOf(work func()) float64 {
	began := time.Now()
	work()
	return float64(*messages) / time.Since(began).Seconds()
}
