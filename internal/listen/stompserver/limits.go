package stompserver

import (
	"time"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/wire/stomp"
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
)

const slowestRate = 16 << 10

// limits are the bounds that tests lower. docs/stomp.md states them.
type limits struct {
	client.Limits
	connections int
	// transactions is for each connection.
	transactions int
	// A frame has frameTime, and a second more for each slowestRate bytes that come.
	connectTime, frameTime time.Duration
	// writeTime is how long a client may read nothing of what waits for it.
	writeTime time.Duration
}

var defaultLimits = limits{
	Limits: client.DefaultLimits(), connections: 2000, transactions: 100,
	connectTime: 10 * time.Second, frameTime: 30 * time.Second, writeTime: 2 * time.Minute,
}
