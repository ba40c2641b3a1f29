package cluster

import (
	"context"
	"encoding/gob"
	"errors"
	"reflect"
	"slices"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
)

// protocol is the version of the calls between members. They are in encoding/gob, which goes by the
// names of types and fields. Adding one needs no new version. Any other change does, and then
// a cluster needs a full stop to upgrade.
const protocol = 2

// request comes before each call's own fields.
type request struct {
	// Op is the name of the call's type.
	Op string
	// Token is that of the member that it is meant for.
	Token string
	// Call numbers it, for its reply and for a cancelCall.
	Call uint64
	// Assignment is the one whose broker is meant, and Destination the name there.
	Assignment  assignment.Name
	Destination queues.Destination
	// Branch numbers a session at that broker.
	Branch uint64
}

// reply comes before each call's answer.
type reply struct {
	Call uint64
	// Kind is an index in kinds, and counts only with a Failure.
	Failure string
	Kind    int
	// Empty is set if what follows is no answer of the call's, since it was not served.
	Empty bool
}

// call is a request whose answer is an A. Its type must be listed in operations.
type call[A any] interface {
	serve(*visit) (A, error)
}

// none is the answer of a call that has only its error to tell.
type none struct{}

// operation reads a call's fields, and gives what serves it.
type operation func(*gob.Decoder) (serve func(*visit) (answer any, err error), _ error)

var operations = map[string]operation{}

func register[A any, C call[A]](C) {
	operations[reflect.TypeFor[C]().Name()] = func(in *gob.Decoder) (func(*visit) (any, error), error) {
		var c C
		err := in.Decode(&c)
		return func(v *visit) (any, error) { return c.serve(v) }, err
	}
}

func init() {
	register(awaitCall{})
	register(backlogCall{})
	register(backlogsCall{})
	register(browseCall{})
	register(cancelCall{})
	register(claimCall{})
	register(clientIDCall{})
	register(closeCall{})
	register(consumeCall{})
	register(countCall{})
	register(dropCall{})
	register(expireCall{})
	register(finishCall{})
	register(idleCall{})
	register(largestCall{})
	register(leaveCall{})
	register(lookCall{})
	register(moveCall{})
	register(openCall{})
	register(pauseCall{})
	register(pingCall{})
	register(purgeCall{})
	register(receiveCall{})
	register(releaseCall{})
	register(replayCall{})
	register(rollbackCall{})
	register(roomCall{})
	register(standbyCall{})
	register(statusCall{})
	register(statusesCall{})
	register(submitCall{})
	register(temporaryCall{})
	register(workCall{})
}

// messages travel in their stored form.
type messages []message.Message

// GobEncode implements gob.GobEncoder.
func (all messages) GobEncode() (data []byte, _ error) {
	for i := range all {
		data = store.SealMessage(data, &all[i])
	}
	return data, nil
}

// GobDecode implements gob.GobDecoder.
func (all *messages) GobDecode(data []byte) error {
	for data = slices.Clone(data); len(data) > 0; {
		m, rest, intact := store.UnsealMessage(data)
		if !intact {
			return errors.New("a message is damaged")
		}
		*all, data = append(*all, m), rest
	}
	return nil
}

var (
	// errUnavailable is a queues.ErrClosed: nothing was stored, and a later try may work.
	errUnavailable = failure.Of(errors.Join(queues.ErrClosed, failure.ErrBrief), "the cluster cannot do that now")
	errStopping    = failure.Of(errUnavailable, "Ferry is stopping")
	// errMoved also says that nothing was done, and that the session there has ended.
	errMoved = failure.Of(errUnavailable, "the destination is moving to another member")
	// errUnanswered is a call that may have been carried out.
	errUnanswered = failure.Of(errors.Join(ErrUnanswered, failure.ErrBrief), "the member that holds the destination did not answer")

	// ErrUnanswered is the kind of a failure after which another member may have done what was asked.
	ErrUnanswered = errors.New("a member did not answer")
)

// kinds are the errors that keep their identity in a reply, the narrowest first.
var kinds = failure.Kinds{
	nil, errMoved, errUnavailable, failure.ErrBrief, context.Canceled, context.DeadlineExceeded,
	queues.ErrInvalid, queues.ErrNotFound, queues.ErrTooLarge, queues.ErrFull, queues.ErrPaused,
	queues.ErrInUse, queues.ErrSettled, queues.ErrRepeated, queues.ErrClosed,
}

func unavailable(format string, args ...any) error {
	return failure.Of(errUnavailable, format, args...)
}
