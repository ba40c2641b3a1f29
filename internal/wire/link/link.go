// Package link is the wire format between two Ferries: the adapter contract as
// plain HTTP requests. docs/link.md describes it. Names here are a promise to
// every released Ferry: add, and never change.
package link

import "time"

// Every request and answer has VersionHeader, which also tells Ferry from a proxy.
const (
	VersionHeader = "Ferry-Link"
	Version       = "1"
	Root          = "/link/v" + Version + "/"
	ContentType   = "application/vnd.ferry.link"
)

// The calls that have no session, at Root + CALL.
const (
	Open   = "open"
	Forget = "forget"
)

// The calls that may come at any time, at Root + SESSION/CALL.
const (
	Hold  = "hold"
	Check = "check"
	Drain = "drain"
	Close = "close"
)

// The numbered calls, at Root + SESSION/CALL/NUMBER. Receive has its own numbers,
// and the others share theirs. Both begin at 1.
const (
	// Part is the start of a frame that the next number goes on with.
	Part    = "part"
	Recover = "recover"
	Send    = "send"
	Ack     = "ack"
	Receive = "receive"
)

const (
	// MaxBody is the most in one request, and passes a proxy that takes 1 MB.
	MaxBody = 1_000_000
	// Window is how far a call's number may be ahead of the oldest that is not applied.
	Window = 16
	// MaxMessage bounds Message.Size.
	MaxMessage = 64 << 20
	// MaxItems is the most messages in a bridge's batch.
	MaxItems = 10_000
	// MaxBatch is the most bytes in one, which its last message may cross.
	MaxBatch = 64 << 20
	// MaxFrame bounds a frame, compressed or not.
	MaxFrame = MaxBatch + MaxMessage + 8<<20
	// maxHead has room for the marks of many more messages than can be unanswered.
	maxHead = 4 << 20
)

const (
	// HoldTime is how long the server keeps a Hold waiting.
	HoldTime = 2 * time.Second
	// PollTime is how long a Receive waits for a message; proxies give up after 60 s.
	PollTime = 20 * time.Second
)
