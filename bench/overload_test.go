//go:build linux

package bench

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// second is what happened in one.
type second struct{ offered, accepted, consumed, backlog, memory float64 }

// BenchmarkOverload has producers offer a queue ten times what its consumer takes,
// for a minute. They keep offering at that rate, whatever they are answered.
func BenchmarkOverload(b *testing.B) {
	const (
		seconds, quota, batch = 60, 200_000, 100
		// The consumer works this long on each batch, so the broker's delays show in its rate.
		work = 100 * time.Millisecond
	)
	program := build(b, "../cmd/ferry")
	for b.Loop() {
		f := runFerry(b, program, fmt.Sprintf("queues: {orders: {quota: {messages: %d}}}", quota))
		ctx, stop := context.WithCancel(b.Context())
		var clients sync.WaitGroup
		var offered, accepted, consumed atomic.Int64
		send := slices.Repeat([]textMessage{{strings.Repeat("x", *size)}}, batch)
		clients.Go(func() {
			for tick := time.Tick(work / 10); ctx.Err() == nil; <-tick {
				offered.Add(batch)
				clients.Go(func() {
					if status, _ := f.try("POST", ordersPath+"/messages", send, &struct{}{}); status == http.StatusOK {
						accepted.Add(batch)
					} else if status != http.StatusTooManyRequests {
						b.Errorf("a send got status %d", status)
					}
				})
			}
		})
		clients.Go(func() {
			for ctx.Err() == nil {
				var page received
				_, _ = f.try("POST", fmt.Sprintf("%s/receive?max=%d&wait=1s", ordersPath, batch), nil, &page) // a failure shows in the rate
				time.Sleep(work)
				if status, _ := f.try("POST", "/v1/receipts/"+page.Receipt+"/ack", nil, &struct{}{}); status == http.StatusOK {
					consumed.Add(int64(len(page.Messages)))
				}
			}
		})
		var all []second
		for tick := time.Tick(time.Second); len(all) < seconds; {
			<-tick
			all = append(all, second{
				float64(offered.Swap(0)), float64(accepted.Swap(0)), float64(consumed.Swap(0)),
				float64(f.backlog()), f.memory("VmRSS"),
			})
		}
		stop()
		clients.Wait()
		f.remove()
		reportOverload(b, all, quota)
	}
}

func reportOverload(b *testing.B, all []second, quota float64) {
	consumed, resident := func(s second) float64 { return s.consumed }, func(s second) float64 { return s.memory }
	full := slices.IndexFunc(all, func(s second) bool { return s.backlog >= 0.99*quota })
	if full < 2 {
		b.Fatalf("the queue was full after %d seconds", full)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(column(all[:full], consumed)), "consumed/s-filling")
	b.ReportMetric(median(column(all[full:], consumed)), "consumed/s-full")
	b.ReportMetric(slices.Min(column(all[1:], consumed)), "consumed/s-least")
	b.ReportMetric(median(column(all[:full], resident)), "MiB-filling")
	b.ReportMetric(median(column(all[full:], resident)), "MiB-full")
	b.ReportMetric(slices.Max(column(all, resident)), "MiB-most")
	writePlot(b, plot([]panel{
		{"messages a second", 12_000, []line{
			{"offered", "#8a8f98", column(all, func(s second) float64 { return s.offered })},
			{"accepted", "#c77700", column(all, func(s second) float64 { return s.accepted })},
			{"consumed", "#1f6feb", column(all, consumed)},
		}},
		{"messages in the queue", 1.2 * quota, []line{{"backlog", "#c77700", column(all, func(s second) float64 { return s.backlog })}}},
		{"Ferry's memory, MiB", 120, []line{{"resident", "#1a7f37", column(all, resident)}}},
	}))
}
