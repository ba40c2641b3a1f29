package httpserver

import (
	"time"

	"github.com/ferry/ferry/internal/client"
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
	client.Limits
	// receives bounds those in progress, most of which wait.
	receives int64
	// holding bounds what one user has not settled, so that others can go on.
	holding holding
	// stall is the longest pause in a body, and its head start on minRate.
	stall time.Duration
	// linger is how long a subscription that is not durable outlives a receive.
	linger time.Duration
	// turn is how long a search waits for its turn, and then for memory.
	turn time.Duration
}

// copies is how often a message is in memory while it is turned from JSON or into it.
const copies = 4

func statedLimits() limits {
	l := limits{
		Limits: client.DefaultLimits(), receives: 10_000, holding: holding{receipts: 10_000, messages: 200_000},
		stall: 10 * time.Second, linger: time.Minute, turn: 4 * time.Second,
	}
	l.Copies = copies
	return l
}

// minRate is the fewest bytes a second at which a body may arrive.
const minRate = 1 << 10
