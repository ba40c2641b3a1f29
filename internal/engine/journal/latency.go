package journal

import (
	"slices"
	"sync"
	"time"
)

// LatencyBounds are the upper bounds of a Latency's buckets. They reach from one sync to a long outage.
var LatencyBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second,
	10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour,
}

// Latency is a histogram of how long messages took from their taking to the target's confirmation.
type Latency struct {
	// Buckets has each message once, at the first bound that it is within. The last is for those beyond all.
	Buckets [len(LatencyBounds) + 1]uint64
	Seconds float64
}

// Plus sums two.
func (a Latency) Plus(b Latency) Latency {
	for i, n := range b.Buckets {
		a.Buckets[i] += n
	}
	a.Seconds += b.Seconds
	return a
}

// LatencyMeter keeps a Latency over any number of openings. It is safe for concurrent use.
type LatencyMeter struct {
	mu  sync.Mutex // guards sum
	sum Latency
}

// Read gives all that has been observed.
func (m *LatencyMeter) Read() Latency {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sum
}

// Measure has the journal tell meter of what is forwarded. Call it before the journal is used.
func (j *Journal) Measure(meter *LatencyMeter) { j.meter = meter }

// observe finds a bucket once for each row, whose entries were all taken at one moment.
func (m *LatencyMeter) observe(verdicts []Verdict) {
	if m == nil {
		return
	}
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := 0; i < len(verdicts); {
		r, forwarded := verdicts[i].Entry.row, uint64(0)
		for ; i < len(verdicts) && verdicts[i].Entry.row == r; i++ {
			if verdicts[i].Fate == Forwarded {
				forwarded++
			}
		}
		took := max(0, now.Sub(r.taken)) // the clock may have been set back since the row was stored
		bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
		m.sum.Buckets[bucket] += forwarded
		m.sum.Seconds += took.Seconds() * float64(forwarded)
	}
}
