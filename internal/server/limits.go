package server

import (
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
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

// memory counts what the requests in progress hold.
type memory struct {
	mu   sync.Mutex
	used int64
}

func (m *memory) take(n, limit int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	fits := m.used+n <= limit
	if fits {
		m.used += n
	}
	return fits
}

func (m *memory) add(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used += n
}

// hold counts n more bytes against the memory until the request ends.
func (c *call) hold(n int) error {
	limit, total := c.limits.memory, c.held+int64(n)
	if total > max(smallRequest, c.turn) {
		limit = c.limits.largeMemory()
	}
	switch {
	case total > limit:
		return refuse(http.StatusRequestEntityTooLarge, "the request takes more than %s once it is read; send less at a time", humanize.IBytes(uint64(limit)))
	case !c.memory.take(int64(n), limit):
		return refuse(http.StatusServiceUnavailable, "the requests in progress hold all the %s that they may; try again", humanize.IBytes(uint64(limit)))
	}
	c.held = total
	return nil
}

// answerRoom gives the bytes of messages that an answer may gather. It reserves
// nothing, since a receive may wait long; the answer counts once it is made.
func (c *call) answerRoom() (int, error) {
	if c.memory.take(0, c.limits.memory/2) {
		return pageBytes, nil
	}
	return smallRequest, c.hold(0)
}
