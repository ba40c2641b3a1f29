package engine

import (
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/store"
)

// A hop's window is how many batches it has on their way at once. A long line needs
// more of them to stay full.
const (
	minWindow, maxWindow = 3, 12
	tripPerBatch         = 12 * time.Millisecond
)

func (s *hop) window() int64 {
	return min(minWindow+s.roundTrip.Load()/int64(tripPerBatch), maxWindow)
}

// journalBatches is what a bridge holds in its journal, in memory, and without a
// buffer no more than that: the target's window, and one batch that is ready to follow.
// On a long line, more wait for their acks. The source holds its window besides.
func (l *lane) journalBatches() int64 { return l.target.window() + 1 + l.source.window() - minWindow }

// batchLimit is a batch of at most size messages that fits the memory budget.
func (l *lane) batchLimit(size int) adapters.Limit {
	return adapters.Limit{Messages: size, Bytes: min(l.config.Batch.Bytes, l.affordableBytes())}
}

// batches is the amount in n full batches.
func (l *lane) batches(n int64) store.Usage {
	limit := l.batchLimit(l.config.Batch.Size)
	return store.Usage{Messages: n * int64(limit.Messages), Bytes: n * int64(limit.Bytes)}
}

// usualBytes is the most that a batch has without a loan: all that it may, and a last message as large.
func (l *lane) usualBytes() int { return 2 * l.affordableBytes() }

// affordableBytes is how large the lane's share of the memory lets a batch be.
func (l *lane) affordableBytes() int {
	// Three more are for encoding, and for the store's and the target's copies.
	return int(max(1, l.engine.memoryShare()/(l.journalBatches()+3+l.source.window())))
}
