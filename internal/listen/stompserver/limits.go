package stompserver

import (
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/listen/socket"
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

// limits are the bounds that tests lower. docs/stomp.md states them.
type limits struct {
	client.Limits
	socket socket.Limits
	// transactions is for each connection.
	transactions int
}

var defaultLimits = limits{Limits: client.DefaultLimits(), socket: socket.DefaultLimits(), transactions: 100}
