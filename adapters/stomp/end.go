package stomp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

// lockWait is how long an earlier connection gets to let go.
const lockWait = 1500 * time.Millisecond

// ActiveMQ's headers for SUBSCRIBE.
const (
	prefetchSize      = "activemq.prefetchSize"
	subscriptionName  = "activemq.subscriptionName"
	exclusiveConsumer = "activemq.exclusive"
	consumerPriority  = "activemq.priority"
)

// end is what a source and a target have in common.
type end struct {
	adapter *adapter
	link    adapters.Link
	place   place
	conn    *connection
	// broker is its identity. It stays empty if the login may not read that.
	broker string
	denied bool
}

func (e *end) Close() error {
	e.conn.close()
	return nil
}

// locate completes an end's Caps with what Recover has found.
func (e *end) locate(caps *qos.Caps) adapters.Place {
	if e.denied {
		caps.Limits = append(caps.Limits, identityLimit)
	}
	return jms.Place(e.broker, e.place.destination())
}

// explain says where an error happened.
func (e *end) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s on %s: %w", e.place, e.conn.address, err)
}

func (e *end) bookName(owner, use string) string {
	return jms.BookName(owner, use, e.place.destination())
}

// markerQueue is also a target's client id.
func (e *end) markerQueue() string { return e.bookName(e.link.Name, "target") }

// subscriberID is a source's client id. ActiveMQ knows a durable subscription by
// it, and would empty one whose topic changed, so each topic has its own.
func (e *end) subscriberID() string {
	if e.place.topic != "" {
		return e.bookName(e.link.Subscription, "source")
	}
	return e.bookName(e.link.Name, "source")
}

// settle learns which broker this is, and then connects for the work itself.
func (e *end) settle(ctx context.Context, clientID string) error {
	err := e.identify(ctx)
	if e.denied = says(err, notAuthorized); err != nil && !e.denied {
		return fmt.Errorf("reading queue %q: %w", jms.IdentityQueue, err)
	}
	if clientID == "" && !e.denied {
		return nil
	}
	return e.reconnect(ctx, clientID)
}

// identify reads the queue again after it has sent a name, since another Ferry's
// may have come first.
func (e *end) identify(ctx context.Context) error {
	const destination = "/queue/" + jms.IdentityQueue
	first, err := e.conn.peek(ctx, destination, "")
	if err == nil && first == nil {
		name := stomp.New("SEND", "destination", destination, "persistent", "true")
		name.Body = []byte(rand.Text())
		if err = e.conn.call(ctx, name); err == nil {
			first, err = e.conn.peek(ctx, destination, "")
		}
	}
	if first != nil {
		e.broker = string(first.Body)
	}
	return err
}

// reconnect takes the lock, if there is a client id. ActiveMQ frees the id only
// once the connection that had it can do no more, and its messages are back.
func (e *end) reconnect(ctx context.Context, clientID string) error {
	e.conn.close()
	var locked error
	for deadline := time.Now().Add(lockWait); ; {
		conn, err := e.adapter.connect(ctx, e.link, e.conn.address, clientID)
		switch {
		case err == nil:
			e.conn = conn
			return nil
		case errors.Is(err, adapters.ErrLocked):
			locked = err
		case clientID != "" && errors.Is(err, io.EOF):
			// ActiveMQ can hang up before it has said that the id is in use.
			err = cmp.Or(locked, err)
		default:
			return err
		}
		if time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(lockWait / 6):
		}
	}
}
