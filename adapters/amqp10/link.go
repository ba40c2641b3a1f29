package amqp10

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/ferry/ferry/internal/wire/amqp"
)

const (
	// maxMessage is the most that RabbitMQ can be set to take, and bounds what a broker can make Ferry hold.
	maxMessage = 512 << 20
	// maxSent is the largest frame that Ferry sends.
	maxSent = 128 << 10
	// transferRoom is more than a frame's header and a transfer take, apart from a transaction's id.
	transferRoom = 96
)

// link is one way for messages. The connection's mu guards it.
type link struct {
	conn     *connection
	session  *session
	handle   uint32
	receives bool
	// theirs is the broker's answer. One that refuses the link has a detach behind it.
	theirs *amqp.Attach
	// gone is the broker's detach, which ends the connection unless the link is refused or closing.
	gone             *amqp.Detach
	refused, closing bool
	// count is the delivery-count, and limit the first for which there is no credit.
	count, limit uint32

	// The rest is for receiving. arriving is the id of the delivery that has begun.
	arriving     uint32
	parts        [][]byte
	arrivingSize int
	inbox        []delivery
	// bytes counts the inbox. Once it reaches room, the session's window stays as it is.
	bytes, room int
	// onlyCounts is set where the deliveries need no payload.
	onlyCounts bool
}

// delivery is one message from the broker.
type delivery struct {
	id      uint32
	payload []byte
}

func (s *session) attach(ctx context.Context, ours *amqp.Attach) (*link, error) {
	l := &link{conn: s.conn, session: s, receives: ours.Receiver, room: math.MaxInt}
	if ours.Name, ours.SenderSettles = cmp.Or(ours.Name, "ferry."+rand.Text()), new(amqp.Unsettled); !ours.Receiver {
		ours.InitialDeliveryCount = new(uint32)
	}
	s.conn.update(func() {
		for s.handles[l.handle] {
			l.handle++
		}
		s.handles[l.handle], ours.Handle = true, l.handle
		s.attaching[ours.Name] = l
		s.post(ours)
	})
	err := s.conn.await(ctx, func() bool { return l.theirs != nil && (!l.refused || l.gone != nil) })
	if err == nil && l.refused {
		err = complain("refused the link", l.gone.Error)
	}
	return l, err
}

func (l *link) answered(theirs *amqp.Attach) {
	if l.theirs, l.refused = theirs, theirs.Target == nil; l.receives {
		l.count, l.refused = valueOr(theirs.InitialDeliveryCount), theirs.Source == nil
		l.limit = l.count
	}
}

func (l *link) detached(d *amqp.Detach) error {
	delete(l.session.handles, l.handle)
	switch l.gone = d; {
	case l.refused:
		l.session.post(&amqp.Detach{Handle: l.handle, Closed: d.Closed})
	case !l.closing || d.Error != nil:
		return complain("ended the link", d.Error)
	}
	return nil
}

// close deletes a durable subscription too.
func (l *link) close(ctx context.Context) error {
	l.conn.update(func() {
		l.closing = true
		l.session.post(&amqp.Detach{Handle: l.handle, Closed: true})
	})
	return l.conn.await(ctx, func() bool { return l.gone != nil && l.gone.Error == nil })
}

func (l *link) credit() int { return max(0, int(int32(l.limit-l.count))) }

func (l *link) flowed(f *amqp.Flow) {
	switch {
	case !l.receives && f.LinkCredit != nil:
		l.limit = valueOr(f.DeliveryCount) + min(*f.LinkCredit, math.MaxInt32)
	case l.receives && f.DeliveryCount != nil:
		l.count = *f.DeliveryCount // a drain has used up the credit
	}
}

// grant raises the credit. With drain, the broker uses it up at once.
func (l *link) grant(credit int, drain bool) {
	l.limit = l.count + uint32(credit)
	l.session.flow(&amqp.Flow{Handle: &l.handle, DeliveryCount: &l.count, LinkCredit: new(uint32(credit)), Drain: drain}, !l.crowded())
}

func (l *link) crowded() bool { return l.bytes >= l.room }

// openWindow does so once half of it is used, if there is room.
func (l *link) openWindow() {
	if s := l.session; s.nextIncoming-s.announced >= window/2 && !l.crowded() {
		s.flow(&amqp.Flow{}, true)
	}
}

// drain returns once the broker has sent what it has, within the credit, which it first raises to atLeast, and within the room.
func (l *link) drain(ctx context.Context, atLeast int) error {
	l.conn.update(func() {
		if credit := max(l.credit(), atLeast); credit > 0 {
			l.grant(credit, true)
		}
	})
	return l.conn.await(ctx, func() bool {
		// ActiveMQ ends a drain that the window holds up, and then needs credit to finish its message.
		if l.credit() == 0 && len(l.parts) > 0 && !l.crowded() {
			l.grant(1, true)
		}
		return l.credit() == 0 || l.crowded()
	})
}

func (l *link) arrived(t *amqp.Transfer, part []byte) error {
	if len(l.parts) == 0 {
		l.arriving, l.arrivingSize = valueOr(t.DeliveryID), 0
	}
	defer l.openWindow()
	l.parts, l.arrivingSize = append(l.parts, part), l.arrivingSize+len(part)
	switch {
	case l.arrivingSize > maxMessage:
		return fmt.Errorf("the next message has more than %d MiB; move it elsewhere on the broker", maxMessage>>20)
	case t.Aborted:
	case t.More:
		return nil
	default:
		if l.onlyCounts {
			part = nil
		} else if len(l.parts) > 1 {
			part = slices.Concat(l.parts...)
		}
		l.inbox, l.bytes = append(l.inbox, delivery{l.arriving, part}), l.bytes+len(part)
	}
	clear(l.parts)
	l.parts, l.count = l.parts[:0], l.count+1
	return nil
}

// take removes the oldest n deliveries from the inbox.
func (l *link) take(n int) []delivery {
	taken := slices.Clone(l.inbox[:n])
	for _, d := range taken {
		l.bytes -= len(d.payload)
	}
	clear(l.inbox[:n])
	l.inbox = l.inbox[n:]
	return taken
}

// send waits for credit, and not for the outcome. One goroutine at a time may call it on a connection.
// transaction may be nil.
func (l *link) send(ctx context.Context, payload amqp.Payload, transaction []byte) (*outcome, error) {
	c, s, o := l.conn, l.session, &outcome{}
	t := amqp.Transfer{Handle: l.handle, MessageFormat: new(uint32)}
	if transaction != nil {
		t.State = &amqp.TransactionalState{Transaction: transaction}
	}
	room := max(int(min(cmp.Or(c.theirs.MaxFrameSize, maxSent), maxSent)), amqp.MinFrameSize) - transferRoom - len(transaction)
	return o, c.await(ctx, func() bool {
		for int32(s.windowEnd-s.nextOutgoing) > 0 && (t.More || l.credit() > 0) {
			if !t.More {
				t.DeliveryID, t.DeliveryTag = new(s.nextDelivery), binary.BigEndian.AppendUint32(nil, s.nextDelivery)
				s.unanswered[s.nextDelivery], s.nextDelivery, l.count = o, s.nextDelivery+1, l.count+1
			}
			frame := payload.Cut(room)
			t.More = payload.Size() > 0
			s.post(&t, frame[:]...)
			if s.nextOutgoing++; !t.More {
				return true
			}
		}
		return false
	})
}
