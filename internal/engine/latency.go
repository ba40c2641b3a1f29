package engine

import "github.com/ferry/ferry/internal/engine/journal"

// Latencies has each bridge's since it was added, by name.
func (e *Engine) Latencies() map[string]journal.Latency {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := make(map[string]journal.Latency, len(e.bridges))
	for name, b := range e.bridges {
		for _, l := range b.lanes {
			all[name] = all[name].Plus(l.latency.Read())
		}
	}
	return all
}
