package stompserver

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/ferry/ferry/internal/stomp"
)

// maxBody is ActiveMQ's. A destination's max_message_size is usually lower.
const maxBody = 100 << 20

var (
	greetingLimits = stomp.Limits{Headers: 100, HeaderBytes: 16 << 10, Body: 1 << 10}
	frameLimits    = stomp.Limits{Headers: 1000, HeaderBytes: 256 << 10, Body: maxBody}
)

const (
	bufferSize = 16 << 10
	// maxName bounds the names that a client makes up and a connection remembers.
	maxName = 1 << 10
	// maxReplies is how far a client may send ahead of the disk. Then it waits.
	maxReplies = 1024
	// ownMemory is what a connection may hold without asking the others, so that
	// small messages pass whatever they do.
	ownMemory = 64 << 10
)

// limits are the bounds that tests lower. docs/stomp.md states them.
type limits struct {
	connections int
	// These are for each connection.
	subscriptions, transactions, temporaryQueues int
	// memory is for the incoming frames and open transactions of all connections.
	memory, connectionMemory int
	memoryWait               time.Duration
	// A frame has frameTime, and a second more for each slowestRate bytes that come.
	connectTime, frameTime time.Duration
	// writeTime is how long a client may read nothing of what waits for it.
	writeTime time.Duration
}

const slowestRate = 16 << 10

var defaultLimits = limits{
	connections: 2000, subscriptions: 1000, transactions: 100, temporaryQueues: 1000,
	memory: 256 << 20, connectionMemory: maxBody + 4<<20, memoryWait: 2 * time.Second,
	connectTime: 10 * time.Second, frameTime: 30 * time.Second, writeTime: 2 * time.Minute,
}

// account is one connection's part of the memory. Only its reader uses it.
type account struct {
	limits *limits
	shared *semaphore.Weighted
	held   int
}

func borrowed(held int) int64 { return int64(max(0, held-ownMemory)) }

// take waits a moment for memory that others hold.
func (a *account) take(ctx context.Context, bytes int) error {
	if a.held+bytes > a.limits.connectionMemory {
		return fmt.Errorf("a connection's frame and open transactions may hold %s; commit less at a time",
			humanize.IBytes(uint64(a.limits.connectionMemory)))
	}
	if more := borrowed(a.held+bytes) - borrowed(a.held); more > 0 && !a.shared.TryAcquire(more) {
		ctx, cancel := context.WithTimeout(ctx, a.limits.memoryWait)
		defer cancel()
		if a.shared.Acquire(ctx, more) != nil {
			return fmt.Errorf("the %s for all connections' frames and open transactions are in use; try again later",
				humanize.IBytes(uint64(a.limits.memory)))
		}
	}
	a.held += bytes
	return nil
}

func (a *account) give(bytes int) {
	if less := borrowed(a.held) - borrowed(a.held-bytes); less > 0 {
		a.shared.Release(less)
	}
	a.held -= bytes
}
