//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

var queued = flag.Int("queued", 1_000_000, "how many messages wait in BenchmarkStatus")

// BenchmarkStatus times the views of a large instance. Each bridge runs between two
// queues of its own, and the messages are spread over their targets.
func BenchmarkStatus(b *testing.B) {
	program, config := build(b, "../cmd/ferry"), "bridges:\n"
	for i := range *bridges {
		config += fmt.Sprintf("  b%d: {source: 'queue:in%[1]d', target: 'queue:out%[1]d'}\n", i)
	}
	f := runFerry(b, program, config)
	batch := slices.Repeat([]textMessage{{strings.Repeat("x", *size)}}, max(1, min(500, mebibyte/max(1, *size), *queued / *bridges)))
	for i, sent := 0, 0; sent < *queued; i, sent = i+1, sent+len(batch) {
		f.call("POST", fmt.Sprintf("/v1/queues/in%d/messages", i%*bridges), batch[:min(len(batch), *queued-sent)], &struct{}{})
	}
	await(b, "the bridges", func() bool { return f.forwarded() == *queued })

	views := map[string]func() error{
		"command": func() error { return exec.Command(program, "status", "--server", "http://"+f.address).Run() },
		"api":     func() error { return f.download("/v1/status") },
		"metrics": func() error { return f.download("/metrics") },
	}
	times := map[string][]float64{}
	for b.Loop() {
		for name, view := range views {
			began := time.Now()
			if err := view(); err != nil {
				b.Fatalf("%s: %v", name, err)
			}
			times[name] = append(times[name], time.Since(began).Seconds()*1000)
		}
	}
	for name, all := range times {
		b.ReportMetric(median(all), name+"-median-ms")
		b.ReportMetric(slices.Max(all), name+"-worst-ms")
	}
	b.ReportMetric(0, "ns/op")
}

func (f *running) forwarded() (count int) {
	var status struct{ Bridges []struct{ Forwarded int } }
	f.call("GET", "/v1/status", nil, &status)
	for _, b := range status.Bridges {
		count += b.Forwarded
	}
	return count
}
