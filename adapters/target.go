package adapters

import (
	"context"
	"errors"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// Target is an open connection that messages are sent to.
//
// One goroutine calls its methods, beginning with Recover, while another calls
// the functions that Send returns. Close comes after both have finished.
type Target interface {
	Caps() TargetCaps

	// Recover gets ready to send, and creates what is missing. At ExactlyOnce it
	// first fences earlier connections, so that nothing of theirs can land
	// later, and then proves which of the checkpoint's unanswered items landed.
	Recover(context.Context, Checkpoint) (Proof, error)

	// Screen says why the target can never take this message, or gives nil. It
	// does no I/O. Whatever can be known before sending must be refused here:
	// the engine stores that refusal before a proof can pass the message.
	Screen(*message.Message) error

	// Send offers screened items to the target once, in order. The caller need
	// not wait before it sends again; it calls each wait once, in order. The
	// context covers the wait too.
	//
	// Once an item is Unknown or TryLater, no later item may land, of this call
	// or a later one, as far as the broker allows that to be prevented.
	Send(context.Context, []Item) (wait func() Report)

	// Check makes sure that the broker answers and the endpoint exists.
	Check(context.Context) error

	// Close returns within about a second, whatever the broker does.
	Close() error
}

// Watched is a Target that notices by itself when its connection ends. The engine then
// calls Check at once. Any other target is checked every few seconds while it is idle.
type Watched interface {
	// AfterEnd is context.AfterFunc for the end of the connection, after which Check must fail.
	AfterEnd(func()) (stop func() bool)
}

// TargetCaps is what a target can do.
type TargetCaps struct {
	qos.Caps
	// Place may be unknown until Recover has returned.
	Place Place
	// RoundTrip, if it is known, has the engine keep more batches on a long line.
	RoundTrip time.Duration
	// Topic is set unless the target is a queue. It is the name of the topic, exchange
	// or stream, or else the subject. See SourceCaps.Topic.
	Topic string
	// IsLog is set where the Topic keeps its messages for readers that come later.
	IsLog bool
}

// Item is a message with the mark that proofs know it by. Numbers rise within a
// Send, with holes. An item that is sent again has the same mark.
type Item struct {
	Mark    Mark
	Message *message.Message
}

// Outcome is what became of one item.
type Outcome int

// The outcomes. The zero value is the safe one.
const (
	// Unknown: it may have landed, so only a proof can tell.
	Unknown Outcome = iota
	// Accepted: the broker has it.
	Accepted
	// TryLater: it certainly did not land, through no fault of its own. The
	// target is full or away, the login is bad, or it was never sent.
	TryLater
	// Refused: it did not land and never will, while other messages can. It
	// becomes a dead letter.
	Refused
)

// Result is an outcome with, for Refused, the reason.
type Result struct {
	Outcome Outcome
	Reason  string
}

// Report answers one Send.
type Report struct {
	// Results has one entry for each item. Any that are missing are Unknown.
	Results []Result
	// Err says why some are Unknown or TryLater.
	Err error
	// State is stored together with the results, and comes back in the next
	// Checkpoint. It must serve to prove every item that is Unknown here or was
	// sent later. Nil keeps the last one.
	State []byte
}

// ErrSplit is wrapped by a Report's Err when the broker objected to one of
// several messages and did not say which. The engine tries again at once with
// half as many, down to a single one, which the target can then refuse. It also
// serves for any failure that the next connection will get round.
var ErrSplit = errors.New("the broker refused one message of a batch")

// ErrFull is wrapped by a Report's Err when the target has no room for now, and it
// costs little to ask again. The engine does so every second, with one message.
var ErrFull = errors.New("no room")
