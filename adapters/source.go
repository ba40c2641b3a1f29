package adapters

import (
	"context"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// Source is an open connection that messages are taken from.
//
// One goroutine calls its methods, beginning with Recover, while another calls
// each Delivery's Ack. Close comes after both have finished.
type Source interface {
	Caps() SourceCaps

	// Recover gets ready to deliver: it creates what is missing, subscribes,
	// and resumes from the checkpoint's State. At ExactlyOnce it first fences
	// earlier connections, and a TwoPhase source proves which of the
	// checkpoint's unanswered acks took effect.
	Recover(context.Context, Checkpoint) (Proof, error)

	// Receive waits for a message, and gives it with whatever else has arrived,
	// in order and within the limit. When the context ends first it gives the
	// zero Delivery and no error, and the source stays usable. It may also give
	// a State alone, and wait for that delivery's Ack before it gives more.
	Receive(context.Context, Limit) (Delivery, error)

	// Drain stops the broker from delivering ahead, and gives all that it has
	// delivered and Receive has not given, so that nothing times out or counts
	// as redelivered while the bridge waits. The next Receive starts it again.
	Drain(context.Context) (Delivery, error)

	// Check makes sure that the broker answers and the endpoint exists. It says
	// how many messages wait that Receive has not given, as far as it can tell;
	// after a Drain, zero means that there are none.
	Check(context.Context) (backlog int64, err error)

	// Close gives unacknowledged messages back to the broker. It returns within
	// about a second, whatever the broker does.
	Close() error
}

// SourceCaps is what a source can do.
type SourceCaps struct {
	qos.Caps
	// Place may be unknown until Recover has returned.
	Place Place
	// RoundTrip, if it is known, has the engine keep more batches on a long line.
	RoundTrip time.Duration
	// TwoPhase is set where messages have no identity that would show a repeat.
	// At ExactlyOnce, Ack then stores its mark on the broker in the same step,
	// and the engine forwards a delivery only once that is certain. Other
	// sources take once by State.
	TwoPhase bool
	// Atomic is set for a TwoPhase source where no crash can part an ack from its
	// mark. What its proof shows as unacknowledged is then certainly still its own.
	Atomic bool
	// Destructive is set where taking a message removes it for every other
	// reader. A selector then needs to be told what to do with the rest.
	Destructive bool
	// Subscribed is set where messages wait in the link's subscription, and go
	// with it at Forget.
	Subscribed bool
	// Topic is set where the source misses what is sent before its first Recover, or
	// may: a topic, an exchange, a log that is read from its end. It is that one's name
	// or else a subject filter. The instance's bridges to a TargetCaps.Topic of that name
	// wait for that Recover.
	Topic string
	// FromStart is set where the source misses nothing if its Topic turns out to be a log.
	FromStart bool
	// Selects is set where the broker applies the link's Selector, and keeps the
	// rest.
	Selects bool
	// Uncounted is set where Check can tell only whether messages wait, and not how many.
	Uncounted bool
}

// Limit bounds one Receive.
type Limit struct {
	Messages int
	// Bytes is measured by Message.Size. The message that crosses it is the
	// last, so a large one goes alone.
	Bytes int
	// Ahead is how many further deliveries of this size the source may hold
	// unacknowledged, those that it has given included. Zero: it asks the broker
	// for no more than this one.
	Ahead int
}

// Delivery is a batch from a source. The zero value is none.
type Delivery struct {
	// Messages belong to the engine from now on. There may be none, if only
	// State has moved.
	Messages []message.Message
	// State is what Recover needs to go on after this delivery with no repeat,
	// such as a position in a log. The engine stores it together with the
	// messages, or after the target has taken them. Nil keeps the last one.
	State []byte
	// Ack tells the broker that the messages are taken. Deliveries are
	// acknowledged one at a time, in the order given. Unless State would show a
	// repeat, Ack returns only when the broker has confirmed it. After an error
	// it may or may not have taken effect.
	Ack func(context.Context, Mark) error
	// BeginAck, if set, is an Ack that need not be answered before the next one
	// begins. Acks begin in order, and each wait is called once, in order, by
	// another goroutine. Once one has failed, no later one may take effect.
	BeginAck func(context.Context, Mark) (wait func() error)
}
