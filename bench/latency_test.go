//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// spread is the median and the 99th percentile of some times, in milliseconds.
type spread struct{ p50, p99 float64 }

func spreadOf(times []time.Duration) spread {
	slices.Sort(times)
	return spread{times[len(times)/2].Seconds() * 1000, times[len(times)*99/100].Seconds() * 1000}
}

// latencies has the relay and Ferry take turns, and prints and gives their medians.
func (l *lab) latencies(b *testing.B, r race) (relay, ferry, oneSync spread) {
	var relays, ferries, syncs []spread
	for range *rounds {
		relays = append(relays, l.newJob(b, []race{r}, 0).latency(bareRelay))
		ferries = append(ferries, l.newJob(b, []race{r}, 0).latency(exactlyOnce))
		syncs = append(syncs, timeSyncs(b))
	}
	fmt.Printf("\n%s: 1,000 messages a second\n%-24s%8s%8s  %s\n", r.name, "", "P50 ms", "P99 ms", "EACH ROUND'S P99")
	report := func(name string, all []spread) spread {
		worst := column(all, func(s spread) float64 { return s.p99 })
		m := spread{median(column(all, func(s spread) float64 { return s.p50 })), median(worst)}
		fmt.Printf("%-24s%8.2f%8.2f  %.2f\n", name, m.p50, m.p99, worst)
		return m
	}
	return report(bareRelay.name, relays), report(exactlyOnce.name, ferries), report("one sync", syncs)
}

// latency times each message from when it is sent to the source until the target's
// consumer has it.
func (j job) latency(c contender) spread {
	const warmUp, count = 300, 5300
	defer j.remove()
	var mu sync.Mutex
	var sent []time.Time
	var times []time.Duration
	from, to := j.routes[0].from, j.routes[0].to
	to.watch(func(got []byte) {
		mu.Lock()
		defer mu.Unlock()
		if len(times) == len(sent) || !bytes.Equal(got, body(len(times))) {
			j.b.Errorf("message %d is out of place or altered", len(times))
			return
		}
		times = append(times, time.Since(sent[len(times)]))
	})
	allArrived := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(times) == len(sent) || j.b.Failed()
	}
	defer c.start(j).stop()
	var began time.Time
	for i := range count {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Millisecond)))
		mu.Lock()
		sent = append(sent, time.Now())
		mu.Unlock()
		if err := from.send(body(i)); err != nil {
			j.b.Fatal(err)
		}
		if i == 0 {
			await(j.b, "the first message", allArrived)
			began = time.Now()
		}
	}
	if await(j.b, "the last message", allArrived); j.b.Failed() {
		j.b.FailNow()
	}
	return spreadOf(times[warmUp:])
}

// timeSyncs overwrites a page of a file and syncs it, on the disk that Ferry's store is on.
func timeSyncs(b *testing.B) spread {
	file := must(os.Create(filepath.Join(b.TempDir(), "page")))
	defer file.Close()
	page, times := make([]byte, 16<<10), make([]time.Duration, 200)
	for i := range times {
		began := time.Now()
		must(file.WriteAt(page, 0))
		if err := file.Sync(); err != nil {
			b.Fatal(err)
		}
		times[i] = time.Since(began)
	}
	return spreadOf(times)
}
