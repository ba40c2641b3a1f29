package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// smallHeap is how far the heap may grow whatever is live. One busy bridge holds a few
	// MiB and replaces them a hundred times a second, and collecting so often would take a
	// third of its time. The limit that follows from the memory budget still comes first.
	smallHeap = 20 << 20
	// Go's own least heap grows with the percentage, which is why that has a most.
	leastGrowth, mostGrowth = 30, 400
)

// paceCollector sets, after each collection, by how many percent the heap may grow before the next.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	runtime.AddCleanup(new(*int), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		growth := 100*smallHeap/int64(live[0].Value.Uint64()+1) - 100
		debug.SetGCPercent(int(min(max(growth, leastGrowth), mostGrowth)))
		paceCollector()
	}, struct{}{})
}
