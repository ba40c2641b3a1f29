package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
)

// Members call each other in encoding/gob, which goes by names. So that members
// of two releases can work together, add names here and never change one.

// Request is a call to a member. Each Op uses the fields that it needs.
type Request struct {
	Op string
	// Token is that of the member that it is meant for.
	Token string
	// Call numbers it, for its Answer and for "cancel".
	Call uint64
	// Post is the one whose broker is meant, and Destination the name there.
	Post        post.Name
	Destination broker.Destination
	// Branch numbers a session at that broker, and Open begins it.
	Branch uint64
	Open   bool
	Mode   broker.SessionOptions
	Relay  bool
	// Number is that of a consumer, of a transaction, or of the call to cancel.
	Number uint64

	Consumer  broker.ConsumerOptions
	Limit     broker.Limit
	Selection broker.Selection
	To        broker.Destination
	Sides     broker.Pause
	Within    effect.Extent
	// Text is a link's name or a subscription's.
	Text string

	// Messages go to SendTo, one each. Parts is how many the sender took their
	// destination to have.
	Messages         Messages
	SendTo           []broker.Destination
	Parts            int
	Tickets          []Ticket
	Key, Fingerprint string
	Note             []byte
	HasNote          bool
	Inside, Kept     bool
	// Patience, unless it is zero, bounds a wait for room.
	Patience time.Duration
	Outcome  Outcome
	// Revival is without its messages.
	Revival deadletter.Revival
}

// Ticket names a message that a branch has in hand.
type Ticket struct{ Branch, Number uint64 }

// Outcome is what became of a joint commit.
type Outcome int

// The outcomes.
const (
	Unknown Outcome = iota
	Landed
	Abandoned
)

// Answer is the result of a Request.
type Answer struct {
	Call uint64
	// Kind is an index in kinds, and counts only with a Failure.
	Failure string
	Kind    int

	Messages Messages
	// Numbers has each message's ticket or, with InFlight, its position.
	Numbers  []uint64
	InFlight []bool
	// Positions go with tickets. An earlier release sends none.
	Positions []uint64
	Count     int64
	Tally     effect.Tally
	Room      store.Usage
	Statuses  []broker.Status
	Bytes     []byte
	// Change is a broker's share of a joint commit, if it has one.
	Change *store.Change
}

// Messages travel in their stored form.
type Messages []message.Message

// GobEncode implements gob.GobEncoder.
func (all Messages) GobEncode() (data []byte, _ error) {
	for i := range all {
		start := len(data)
		data, _ = all[i].AppendBinary(append(data, 0, 0, 0, 0)) // never fails
		binary.BigEndian.PutUint32(data[start:], uint32(len(data)-start-4))
	}
	return data, nil
}

// GobDecode implements gob.GobDecoder.
func (all *Messages) GobDecode(data []byte) error {
	for data = slices.Clone(data); len(data) > 0; {
		if len(data) < 4 || len(data)-4 < int(binary.BigEndian.Uint32(data)) {
			return errors.New("a message is cut short")
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		m, err := message.Decode(data[4:end])
		if err != nil {
			return err
		}
		*all, data = append(*all, m), data[end:]
	}
	return nil
}

var (
	// errUnavailable is a broker.ErrClosed: nothing was stored, and a later try may work.
	errUnavailable = failure.Of(errors.Join(broker.ErrClosed, imported.ErrAway), "the cluster cannot do that now")
	errStopping    = failure.Of(errUnavailable, "Ferry is stopping")
	// errMoved also says that nothing was done, and that the session there has ended.
	errMoved = failure.Of(errUnavailable, "the destination is moving to another member")
	// errUnanswered is a call that may have been carried out.
	errUnanswered = failure.Of(imported.ErrAway, "the member that holds the destination did not answer")
)

// kinds are the errors that keep their identity in an Answer, the narrowest first.
var kinds = []error{
	nil, errMoved, errUnavailable, imported.ErrAway, context.Canceled, context.DeadlineExceeded,
	broker.ErrInvalid, broker.ErrNotFound, broker.ErrTooLarge, broker.ErrFull, broker.ErrPaused,
	broker.ErrInUse, broker.ErrSettled, broker.ErrRepeated, broker.ErrClosed,
}

func (a *Answer) fail(err error) {
	if err != nil {
		a.Failure, a.Kind = err.Error(), max(0, slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }))
	}
}

func (a *Answer) err() error {
	switch {
	case a.Failure == "":
		return nil
	case a.Kind >= len(kinds):
		return errors.New(a.Failure)
	}
	return failure.Of(kinds[a.Kind], "%s", a.Failure)
}

func unavailable(format string, args ...any) error {
	return failure.Of(errUnavailable, format, args...)
}
