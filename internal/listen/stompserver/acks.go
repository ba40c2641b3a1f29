package stompserver

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// unacked is what a connection's client has yet to acknowledge.
type unacked struct {
	mu sync.Mutex // also guards each subscription's sent
	// byKey goes by what an ACK names. Before 1.2 that is the message-id, which
	// in 1.1 several subscriptions may share.
	byKey map[string][]*pending
	// count numbers the deliveries.
	count uint64
}

// pending is a delivery, with no more of its message than the unit of order.
type pending struct {
	key      string
	delivery queues.Delivery
	of       *subscription
	place    *list.Element
}

// expect notes a MESSAGE before it is written, and gives it its ack header.
func (c *connection) expect(s *subscription, d queues.Delivery, f *stomp.Frame) {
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
}

// take removes what an ACK or a NACK covers. It gives no subscription if that is nothing.
func (u *unacked) take(key, subscriptionID string) (*subscription, []queues.Delivery) {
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

func (u *unacked) takeAll(s *subscription) []queues.Delivery {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.remove(s.sent.Front(), nil)
}

// remove needs mu.
func (u *unacked) remove(from, before *list.Element) (deliveries []queues.Delivery) {
	for from != before {
		p := from.Value.(*pending)
		from, deliveries = from.Next(), append(deliveries, p.delivery)
		p.of.sent.Remove(p.place)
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
	if f.Command == "NACK" {
		return s.Settle(ctx, client.Released, deliveries, t)
	}
	return s.Settle(ctx, client.Accepted, deliveries, t)
}
