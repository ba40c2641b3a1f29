package server

import (
	"time"

	"golang.org/x/sync/semaphore"
)

// Past each of these a request is refused. docs/http.md states them.
const (
	// maxBody holds a message of 16 MiB in base64.
	maxBody = 32 << 20
	// maxParams bounds a body of parameters, as maxHeader bounds them in a URL.
	maxParams = 64 << 10
	// maxBatch bounds the messages of one send, transaction or receive, and the
	// receipts of a transaction.
	maxBatch = 10_000
	maxKey   = 1024
	maxWait  = 5 * time.Minute

	defaultReceiptTimeout = 30 * time.Second
	minReceiptTimeout     = 100 * time.Millisecond
	maxReceiptTimeout     = 12 * time.Hour
)

// limits are those that a test must lower to reach quickly.
type limits struct {
	// memory is for the bodies and answers of all requests in progress.
	memory int64
	// receives bounds those in progress, most of which wait.
	receives int64
	// holding bounds what one user has not settled, so that others can go on.
	holding holding
	// stall is the longest pause in a body, and its head start on minRate.
	stall time.Duration
	// turn is the longest that a large body or a backup waits for others.
	turn time.Duration
	// linger is how long a subscription that is not durable outlives a receive.
	linger time.Duration
}

var statedLimits = limits{
	memory: 64 << 20, receives: 10_000, holding: holding{receipts: 10_000, messages: 200_000},
	stall: 10 * time.Second, turn: 30 * time.Second, linger: time.Minute,
}

func (l limits) largeMemory() int64 { return l.memory - l.memory/4 }

func (s *Server) setLimits(l limits) {
	s.limits, s.turns = l, semaphore.NewWeighted(l.largeMemory())
}

const (
	// minRate is the fewest bytes a second at which a body may arrive.
	minRate = 1 << 10
	// smallRequest is the most that a request may hold and still use the last
	// quarter of the memory. Large requests so never shut out small ones.
	smallRequest = 256 << 10
)
