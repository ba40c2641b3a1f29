package queues

import (
	"errors"

	"github.com/ferry/ferry/internal/base/failure"
)

// The kinds of failure, for errors.Is. A send that fails with one of these has
// stored nothing. Any other error is the store's, and the send may have been stored.
var (
	// ErrInvalid is a mistake in a name, a selector or a call.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound is a destination or subscription that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrTooLarge is a message or transaction past its limit.
	ErrTooLarge = errors.New("too large")
	// ErrFull is a quota or the disk, with no room within the send timeout.
	ErrFull = errors.New("full")
	// ErrPaused is a destination whose incoming side is paused.
	ErrPaused = errors.New("paused")
	// ErrInUse is a subscription, temporary queue or link that another has.
	ErrInUse = errors.New("in use")
	// ErrSettled is a delivery that has been acknowledged or released already.
	ErrSettled = errors.New("already settled")
	// ErrRepeated is a transaction whose Key has been committed before.
	ErrRepeated = errors.New("repeated")
	// ErrClosed is a broker, session or consumer that has been closed.
	ErrClosed = errors.New("closed")
)

var (
	errBrokerClosed   = failure.Of(ErrClosed, "the broker is stopping")
	errSessionClosed  = failure.Of(ErrClosed, "the session is closed")
	errConsumerClosed = failure.Of(ErrClosed, "the consumer is closed")
)

func (d Destination) leftTheConfig() error {
	return failure.Of(ErrNotFound, "%s has left the config and can only be drained; define it there again", d.inWords())
}

func (d Destination) hasNoSubscription() error {
	return failure.Of(ErrNotFound, "%s has no subscription, so the messages would be lost; subscribe first, or name a queue", d.inWords())
}
