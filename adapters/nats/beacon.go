package nats

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ferry/ferry/adapters"
)

// beaconWord is in a link's beacon: a subject that shows whether a connection is still there.
// A publish that expects no sequence can land for as long as the server has its connection,
// and NATS lets no client end another's. So a connection that makes one first subscribes to
// the beacon, and the next waits until the server says that nobody listens there.
const beaconWord = ".ferry-beacon."

func (t *target) beacon() string {
	return cmp.Or(t.place.inboxPrefix, strings.TrimSuffix(nats.InboxPrefix, ".")) + beaconWord + shortHash(t.link.Name+" "+t.config.Name)
}

// light returns once the server has the subscription to the beacon.
func (s *sender) light() (err error) {
	if s.lit != nil {
		return nil
	}
	if s.lit, err = s.nc.Subscribe(s.beacon(), func(*nats.Msg) {}); err != nil {
		return s.fault(err)
	}
	return s.flush()
}

// dim unsubscribes from the beacon, which spares the next connection its wait. Every publish
// without a sequence must have its answer.
func (s *sender) dim() {
	if s.lit != nil {
		s.halt(s.fault(s.lit.Unsubscribe()))
		s.lit = nil
	}
}

// awaitDark waits until no earlier connection listens to the beacon. Each question is also a
// write to that connection, which ends one whose other end is gone. If its link is silent,
// the padding fills its socket, and the server ends it after write_deadline. Pings would
// take minutes.
func (t *target) awaitDark(ctx context.Context) error {
	const pause, paddingSize = 50 * time.Millisecond, 64 << 10
	var padding []byte
	for deadline := time.Now().Add(lockWait); ctx.Err() == nil; time.Sleep(pause) {
		if dark, err := t.nobodyListens(t.beacon(), padding); dark || err != nil {
			return err
		}
		// If the login may not ask, or someone listens to every inbox, then only the duplicate window guards.
		if telling, err := t.nobodyListens(t.beacon()+"-unlit", nil); !telling || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("NATS still has an earlier connection whose messages may yet reach stream %q: %w", t.config.Name, adapters.ErrLocked)
		}
		padding = make([]byte, min(paddingSize, t.nc.MaxPayload()))
	}
	return silence(ctx)
}

// nobodyListens relies on the server's saying so before it answers a ping.
func (c *conn) nobodyListens(subject string, body []byte) (bool, error) {
	replies := make(chan *nats.Msg, 1)
	subscription, err := c.nc.ChanSubscribe(c.nc.NewInbox(), replies)
	if err != nil {
		return false, c.explain(err)
	}
	defer func() { _ = subscription.Unsubscribe() }()
	if err := c.nc.PublishRequest(subject, subscription.Subject, body); err != nil {
		return false, c.explain(err)
	}
	err = c.flush()
	return len(replies) > 0 && (<-replies).Header.Get(statusHeader) == noResponders, err
}
