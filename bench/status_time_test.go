//go:build linux

package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testnet"
)

var (
	bridges = flag.Int("bridges", 500, "how many bridges BenchmarkStatus has")
	queued  = flag.Int("queued", 1_000_000, "how many messages wait in BenchmarkStatus")
)

// BenchmarkStatus times the views of a large instance. Each bridge runs between two
// queues of its own, and the messages are spread over their targets.
func BenchmarkStatus(b *testing.B) {
	if *bridges < 1 {
		b.Fatal("-bridges must be at least 1")
	}
	program, config := build(b, "../cmd/ferry"), "bridges:\n"
	for i := range *bridges {
		config += fmt.Sprintf("  b%d: {source: 'queue:in%[1]d', target: 'queue:out%[1]d'}\n", i)
	}
	f := runFerry(b, program, testnet.Address(testnet.Ports(b)), config)
	defer f.remove()
	batch := slices.Repeat([]textMessage{{strings.Repeat("x", *size)}}, max(1, min(500, mebibyte/max(1, *size), *queued / *bridges)))
	for i, sent := 0, 0; sent < *queued; i, sent = i+1, sent+len(batch) {
		f.call("POST", fmt.Sprintf("/v1/queues/in%d/messages", i%*bridges), batch[:min(len(batch), *queued-sent)], &struct{}{})
	}
	f.awaitForwarded(*queued)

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

func (f *running) awaitForwarded(count int) {
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		var status struct{ Bridges []struct{ Forwarded int } }
		f.call("GET", "/v1/status", nil, &status)
		forwarded := 0
		for _, b := range status.Bridges {
			forwarded += b.Forwarded
		}
		if forwarded == count {
			return
		}
		if time.Since(began) > longestRun {
			f.b.Fatalf("%d of %d messages were forwarded", forwarded, count)
		}
	}
}

func (f *running) download(path string) error {
	response, err := http.Get("http://" + f.address + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("answered %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
