//go:build linux

package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// BenchmarkMemory sends messages of 16 MB with the default memory, and gives the peak as a share of that.
func BenchmarkMemory(b *testing.B) {
	const budget = 256
	program, large := cmp.Or(*against, build(b, "../cmd/ferry")), []map[string]string{{"body": strings.Repeat("x", 16_000_000)}}
	send := func(f *running, to string, count int) {
		for range count {
			if status, err := f.try("POST", "/v1/"+to+"/messages", large, new(any)); status != http.StatusOK {
				f.b.Fatal(status, err)
			}
		}
	}
	holds := func(f *running, queue string, count int) func() bool {
		return func() bool {
			var q struct{ Messages int }
			_, _ = f.try("GET", "/v1/queues/"+queue, nil, &q)
			return q.Messages == count
		}
	}
	bridges := func(f *running, target func(i int) string, more string) {
		config := "bridges:\n"
		for i := range 60 {
			config += fmt.Sprintf("  b%d: {source: 'topic:t', target: %q%s}\n", i, target(i), more)
		}
		f.restart(config)
	}
	deaf := func(f *running, destination string) {
		for range 100 {
			conn := must(net.Dial("tcp", f.stomp))
			f.b.Cleanup(func() { _ = conn.Close() })
			fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\n\n\x00SUBSCRIBE\nid:s\ndestination:%s\nack:client\nreceipt:r\n\n\x00", destination)
			for in, frames := bufio.NewReader(conn), 0; frames < 2; frames++ {
				must(in.ReadString(0))
			}
		}
	}
	for _, load := range []struct {
		name string
		run  func(*running)
	}{
		{"60-bridges-from-a-topic", func(f *running) {
			bridges(f, func(i int) string { return fmt.Sprint("queue:q", i) }, "")
			send(f, "topics/t", 1)
			for i := range 60 {
				await(f.b, "the bridges", holds(f, fmt.Sprint("q", i), 1))
			}
		}},
		{"60-bridges-restart-with-their-target-away", func(f *running) {
			away := "ferry://" + testnet.Address(testnet.Ports(f.b)) + "?queue=q"
			bridges(f, func(int) string { return away }, ", buffer: {bytes: 1GiB}")
			send(f, "topics/t", 1)
			await(f.b, "the journals", func() bool {
				var all struct{ Bridges []struct{ Pending int } }
				_, _ = f.try("GET", "/v1/bridges", nil, &all)
				return len(all.Bridges) > 0 && !slices.Contains(all.Bridges, struct{ Pending int }{})
			})
			bridges(f, func(int) string { return away }, ", buffer: {bytes: 1GiB}")
			time.Sleep(3 * time.Second)
		}},
		{"100-subscribers-that-do-not-read", func(f *running) {
			deaf(f, "/topic/t")
			send(f, "topics/t", 1)
			time.Sleep(3 * time.Second)
		}},
		{"100-consumers-that-do-not-read-40-messages", func(f *running) {
			deaf(f, "/queue/q")
			send(f, "queues/q", 40)
			time.Sleep(3 * time.Second)
		}},
		{"40-senders-at-once", func(f *running) {
			var senders sync.WaitGroup
			for range 40 {
				senders.Go(func() { send(f, "queues/q", 1) })
			}
			senders.Wait()
		}},
	} {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				f := runFerry(b, program, "auto_create: true")
				load.run(f)
				b.ReportMetric(f.peak(), "peak-MiB")
				b.ReportMetric(f.peak()/budget, "of-memory")
				f.remove()
			}
		})
	}
}
