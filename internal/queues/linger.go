package queues

import "time"

// Producers that wait for each answer come back a moment after a commit. If the writer waits for them, they and
// their consumers share one sync, where they would otherwise take turns in small groups.
const (
	// The wait is at most the time of a few commits. It is also within maxLinger, and eachLinger for each further producer.
	lingerCommits         = 4
	maxLinger, eachLinger = time.Millisecond, 100 * time.Microsecond
	// fullGroup is as many sends as are worth a wait. A batch counts as that many.
	fullGroup = 32
	// After a wait in vain the next are left out, and more of them each time: the producers may be
	// waiting for a delivery, as for a reply.
	fewestSkips, mostSkips = 4, 64
)

// lingering is the writer's. Broker.mu guards sends and awaited.
type lingering struct {
	// sends are those in the writer's queue. The writer is not woken before there are awaited.
	sends, awaited int
	// skips are left, of the last skipped.
	skips, skipped int
}

// sends is the change's share of a fullGroup.
func (c *change) sends() int {
	if len(c.arrivals) > 1 {
		return fullGroup
	}
	return len(c.arrivals)
}

// linger follows a commit that has answered so many producers.
func (b *Broker) linger(answered int, commitTook time.Duration) {
	w := &b.writer
	if w.skips > 0 {
		w.skips--
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	w.awaited = min(w.sends+answered, fullGroup)
	timeout := time.NewTimer(min(lingerCommits*commitTook, maxLinger+time.Duration(w.awaited-1)*eachLinger))
	defer timeout.Stop()
	for late := false; w.isAwaiting() && !late; b.mu.Lock() {
		b.mu.Unlock()
		select {
		case <-w.wake:
		case <-timeout.C:
			late = true
		}
	}
	// One producer in four may be late.
	if w.isAwaiting() && 4*w.sends < 3*w.awaited {
		w.skipped = min(max(2*w.skipped, fewestSkips), mostSkips)
	} else {
		w.skipped = 0
	}
	w.skips, w.awaited = w.skipped, 0
}

// isAwaiting needs Broker.mu. Large messages fill a commit by themselves.
func (w *writer) isAwaiting() bool { return w.sends < w.awaited && w.bytes < groupBytes/16 }
