package stompserver

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/stomp"
)

// unacked is what a connection's client has yet to acknowledge.
type unacked struct {
	mu sync.Mutex // also guards each subscription's sent
	// byKey goes by what an ACK names. Before 1.2 that is the message-id, which
	// in 1.1 several subscriptions may share.
	byKey map[string][]*pending
	// count numbers the deliveries, and held is how many are here.
	count uint64
	held  atomic.Int64
}

// pending is a delivery, with no more of its message than the unit of order.
type pending struct {
	key      string
	delivery broker.Delivery
	of       *subscription
	place    *list.Element
}

// expect notes a MESSAGE before it is written, and gives it its ack header.
func (c *connection) expect(s *subscription, d broker.Delivery, f *stomp.Frame) {
	u := &c.unacked
	u.mu.Lock()
	defer u.mu.Unlock()
	d.Message = message.Message{UnitOfOrder: strings.Clone(d.UnitOfOrder)}
	p := &pending{delivery: d, of: s}
	if u.count++; c.version == stomp.V12 {
		p.key = strconv.FormatUint(u.count, 10)
		f.Add("ack", p.key)
	} else {
		// Senders may repeat an id, and an ACK must never cover the wrong message.
		id := &f.Headers[slices.IndexFunc(f.Headers, func(h stomp.Header) bool { return h.Name == "message-id" })].Value
		for slices.ContainsFunc(u.byKey[*id], func(other *pending) bool { return other.of == s || c.version == stomp.V10 }) {
			*id += "#" + strconv.FormatUint(u.count, 10)
		}
		p.key = strings.Clone(*id)
	}
	if u.byKey == nil {
		u.byKey = map[string][]*pending{}
	}
	p.place, u.byKey[p.key] = s.sent.PushBack(p), append(u.byKey[p.key], p)
	s.room.Add(-1)
	u.held.Add(1)
}

// take removes what an ACK or a NACK covers. It gives no subscription if that is nothing.
func (u *unacked) take(key, subscriptionID string) (*subscription, []broker.Delivery) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, p := range u.byKey[key] {
		switch s := p.of; {
		case subscriptionID != "" && subscriptionID != s.id:
		case s.ack == ackCumulative:
			return s, u.remove(s.sent.Front(), p.place.Next())
		default:
			return s, u.remove(p.place, p.place.Next())
		}
	}
	return nil, nil
}

func (u *unacked) takeAll(s *subscription) []broker.Delivery {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.remove(s.sent.Front(), nil)
}

// remove needs mu.
func (u *unacked) remove(from, before *list.Element) (deliveries []broker.Delivery) {
	for from != before {
		p := from.Value.(*pending)
		from, deliveries = from.Next(), append(deliveries, p.delivery)
		p.of.sent.Remove(p.place)
		u.held.Add(-1)
		if u.byKey[p.key] = slices.DeleteFunc(u.byKey[p.key], func(other *pending) bool { return other == p }); len(u.byKey[p.key]) == 0 {
			delete(u.byKey, p.key)
		}
	}
	return deliveries
}

// acknowledge serves ACK and NACK.
func (c *connection) acknowledge(ctx context.Context, f *stomp.Frame) (wait func() error, err error) {
	t, err := c.transactionOf(f)
	if err != nil {
		return nil, err
	}
	header, source, subscriptionID := "id", "ack", ""
	if c.version != stomp.V12 {
		header, source, subscriptionID = "message-id", "message-id", f.Get("subscription")
	}
	s, deliveries := c.unacked.take(f.Get(header), subscriptionID)
	if s == nil {
		return nil, fmt.Errorf("no message with the %s %.80q awaits an ACK or NACK; give the %s header of a MESSAGE, once, from a subscription with ack:client or client-individual",
			header, f.Get(header), source)
	}
	// Only after a release, or the next of a unit of order would overtake it.
	if t != nil && s.oneByOne && deliveries[0].UnitOfOrder != "" {
		t.narrowed = append(t.narrowed, s)
	} else {
		defer s.widen(len(deliveries))
	}
	switch nack := f.Command == "NACK"; {
	case s.consumer == nil: // a browser takes nothing
	case t != nil && nack:
		t.nacks = append(t.nacks, deliveries...)
	case t != nil:
		t.Acks = append(t.Acks, deliveries...)
	case nack:
		c.release(deliveries)
	default:
		if wait, err = c.session.Submit(ctx, broker.Transaction{Acks: deliveries}); err != nil {
			c.release(deliveries)
		}
	}
	return wait, err
}

func (c *connection) release(deliveries []broker.Delivery) {
	_ = c.session.Release(deliveries...) // they come back either way
}
