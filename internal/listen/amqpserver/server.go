// Package amqpserver lets AMQP 1.0 clients, and so JMS applications, use Ferry's broker. It
// translates between frames and package client.
//
// One goroutine reads a connection. Each session has one that acts on its frames in order, so
// a send that waits for room holds up no other session. Each consumer has one more, which delivers.
package amqpserver

import (
	"errors"
	"net"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/listen/socket"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

const (
	// maxFrame is small, since a frame is read before its memory is counted. A message takes as many as it needs.
	maxFrame = 32 << 10
	// incomingWindow is how many transfers may wait for a session. It holds a sender back, so that the reader need not.
	incomingWindow = 256
	// readAhead bounds the other frames that wait for their sessions.
	readAhead = 4 * maxFrame
	// senderCredit is how many messages a client may send on a link ahead of the disk.
	senderCredit = 1000
	// maxName bounds the names that a client makes up and a connection remembers.
	maxName = 1 << 10
)

// limits are the bounds that tests lower. docs/jms.md states them.
type limits struct {
	client.Limits
	socket socket.Limits
	// sessions and links are for each connection, and transactions for each session.
	sessions, links, transactions int
	// idle is how often a client must send something. It gets twice that.
	idle time.Duration
}

func defaultLimits() limits {
	l := limits{Limits: client.DefaultLimits(), socket: socket.DefaultLimits(), sessions: 1000, links: 4000, transactions: 100, idle: time.Minute}
	l.Copies = 2 // its frames, and the whole
	return l
}

type server struct {
	clients *client.Listener
	sockets *socket.Server
	limits  limits
}

// Serve serves the listener until stop, which closes it, answers what has been
// taken on, and returns once every connection has ended. Stop before the broker.
func Serve(listener net.Listener, options client.Options) (stop func()) {
	return serve(listener, options, defaultLimits())
}

func serve(listener net.Listener, options client.Options, l limits) (stop func()) {
	s := &server{clients: client.NewListener(options, l.Limits), sockets: socket.NewServer("AMQP", l.socket, options.Log), limits: l}
	hangUp := s.sockets.Serve(listener, s.handle)
	return func() {
		hangUp()
		s.clients.Close()
	}
}

var conditions = []struct {
	kind      error
	condition amqp.Symbol
}{
	{access.ErrLogin, amqp.UnauthorizedAccess},
	{access.ErrForbidden, amqp.UnauthorizedAccess},
	{budget.ErrBusy, amqp.ResourceLimitExceeded},
	{queues.ErrFull, amqp.ResourceLimitExceeded},
	{queues.ErrTooLarge, amqp.MessageSizeExceeded},
	{queues.ErrNotFound, amqp.NotFound},
	{queues.ErrInvalid, amqp.InvalidField},
	{queues.ErrInUse, amqp.ResourceLocked},
	{queues.ErrPaused, amqp.PreconditionFailed},
	{queues.ErrSettled, amqp.PreconditionFailed},
}

// refusalOf gives nil for an error that does not say that nothing was done, or after which the
// client had better connect again. Such an error ends the connection.
func refusalOf(err error) *amqp.Error {
	if e, is := errors.AsType[*amqp.Error](err); is {
		return &amqp.Error{Condition: e.Condition, Description: description(err), Info: e.Info}
	}
	for _, c := range conditions {
		if errors.Is(err, c.kind) {
			return &amqp.Error{Condition: c.condition, Description: description(err)}
		}
	}
	return nil
}

// description fits the smallest frame that a client can ask for.
func description(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), 400)], "")
}

func checkName(what, name string) error {
	if len(name) > maxName {
		return amqp.Errorf(amqp.InvalidField, "the %s has %d bytes, and the limit is %d; shorten it", what, len(name), maxName)
	}
	return nil
}
