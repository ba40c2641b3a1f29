// Package adapters is the contract between Ferry's engine and a kind of broker.
//
// An adapter translates messages and classifies failures. It does not retry or
// reconnect, and turns off whatever its client library does of that kind: after
// any error the engine closes the end, opens a new one and recovers.
//
// Errors reach users. Each names the thing, the cause and the fix, and never a
// secret. Every method returns soon after its context ends, even on a link that
// passes no bytes.
package adapters

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Adapter connects to one kind of broker. It is safe for concurrent use.
type Adapter interface {
	// DescribeSource checks an endpoint without connecting, and says what it
	// can be expected to do as a source.
	DescribeSource(Link) (SourceCaps, error)
	// DescribeTarget is DescribeSource for a target.
	DescribeTarget(Link) (TargetCaps, error)

	// OpenSource connects and finds out what the endpoint can do. It does not
	// consume, lock or create anything, so it is harmless beside a running
	// bridge. A missing endpoint is an error, unless it says create=true. The
	// context covers only the opening.
	OpenSource(context.Context, Link) (Source, error)
	// OpenTarget is OpenSource for a target.
	OpenTarget(context.Context, Link) (Target, error)

	// Forget removes the subscription and the bookkeeping that the link has on
	// the broker, as a source or as a target. None there is no error.
	Forget(context.Context, Link) error
}

// Link is one bridge's use of one endpoint.
type Link struct {
	Endpoint Endpoint
	// Name is "ferry.INSTANCE.BRIDGE". Names of bookkeeping on the broker begin
	// with it, so that many bridges can share an endpoint.
	Name string
	// Subscription is the name under which a topic or log is read.
	Subscription string
	// Durable keeps a subscription to a topic while the bridge is down.
	Durable bool
	// Selector is a valid JMS selector for a source that Selects, or empty. Other
	// ends ignore it.
	Selector string
	// Timeout bounds an exchange with the broker that no context bounds.
	Timeout time.Duration
	// Warn tells the operator of something that must not pass in silence but
	// stops nothing: a gap, a re-created source, a break in order. It is not
	// nil, and any goroutine may call it.
	Warn func(string)
	// Lasting is what WarnWhile calls. It may be nil.
	Lasting func(text string) (end func())
}

// WarnWhile is Warn for a cause that lasts, such as a missing right. The warning shows until
// end is called, or until a later connection has recovered without giving the same text again.
func (l Link) WarnWhile(text string) (end func()) {
	if l.Lasting == nil {
		l.Warn(text)
		return func() {}
	}
	return l.Lasting(text)
}

// Place is where an endpoint is, by what its broker reports rather than by how a
// URL spells it. The engine stops loops by it. The zero value is unknown.
type Place struct {
	// ID is the same for a source and a target on one queue, topic or stream, and
	// differs for any other anywhere. Rather leave it empty than let two collide:
	// a message that seems to have been at its target is not forwarded.
	ID string
	// BySubject is set where subjects divide the place, as they do a stream or an
	// exchange.
	BySubject bool
	// Subject is then a source's filter, or what a target sends to. Empty is any
	// subject, or the message's own.
	Subject string
}

// UnfitError refuses a set-up that cannot be made safe, until its owner changes it.
// The bridge shows as failed, and tries again.
type UnfitError struct{ Err error }

func (e UnfitError) Error() string { return e.Err.Error() }
func (e UnfitError) Unwrap() error { return e.Err }

// Unfit formats an UnfitError. The text names the setting, and says what to change.
func Unfit(format string, args ...any) error { return UnfitError{fmt.Errorf(format, args...)} }

// ErrLocked is wrapped by Recover when another connection still holds the
// link's lock after a second or two. The bridge stands by, and tries again.
var ErrLocked = errors.New("another connection holds the lock")
