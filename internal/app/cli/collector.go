package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// overhead is what the Go runtime and the connections need beside messages.
	overhead = 18 << 20
	// One busy bridge holds a few MiB and replaces them a hundred times a second. At Go's own
	// pace, collecting would take a third of its time, so a small heap may grow further.
	smallHeap = 18 << 20
	// leastGrowth and mostGrowth are percentages of what is live.
	leastGrowth, mostGrowth = 30, 400
)

// paceCollector keeps Go's memory near what is live, and within the budget.
func paceCollector(budget int64) {
	switch {
	case os.Getenv("GOMEMLIMIT") != "":
	case os.Getenv("GOGC") != "":
		debug.SetMemoryLimit(budget + overhead)
	default:
		debug.SetGCPercent(mostGrowth)
		followLiveHeap(budget + overhead)
	}
}

// followLiveHeap sets Go's limit anew after each collection. It hears of one late, and a
// percentage that was meant for a small heap would meanwhile let a growing one overshoot.
func followLiveHeap(most int64) {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	besideHeap := read("/memory/classes/total:bytes") - read("/memory/classes/heap/released:bytes") -
		read("/memory/classes/heap/free:bytes") - read("/memory/classes/heap/objects:bytes")
	heap := max(smallHeap, read("/gc/heap/live:bytes")*(100+leastGrowth)/100)
	debug.SetMemoryLimit(min(most, besideHeap+heap))
	runtime.AddCleanup(new(*int), followLiveHeap, most)
}
