package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ferry/ferry/internal/engine/journal"
)

func (s subject) latency(l journal.Latency) {
	const help = "Time from the taking of a message to the target's confirmation."
	var count uint64
	within := make(map[float64]uint64, len(journal.LatencyBounds))
	for i, n := range l.Buckets {
		if count += n; i < len(journal.LatencyBounds) {
			within[journal.LatencyBounds[i].Seconds()] = count
		}
	}
	s.out <- prometheus.MustNewConstHistogram(prometheus.NewDesc(s.prefix+"_latency_seconds", help, s.names, nil), count, l.Seconds, within, s.values...)
}
