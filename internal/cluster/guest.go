package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/store"
)

// guest is a branch at its host. host.mu guards its maps.
type guest struct {
	part    *part
	session *broker.Session
	// mode is the client's. DupsOK is done here, since the broker's would also acknowledge
	// a batch whose answer was lost.
	mode      broker.Mode
	consumers map[uint64]*guestConsumer
	// inHand has the deliveries, without their messages, by their tickets' numbers.
	inHand map[uint64]broker.Delivery
}

type guestConsumer struct {
	*broker.Consumer
	// last has the tickets of the last receive, which with DupsOK the next one settles.
	last []uint64
}

func (v *visit) serveBranch() (err error) {
	v.mu.Lock()
	g := v.guests[v.Branch]
	v.mu.Unlock()
	present := v.member.partAt(v.Post)
	if g == nil && v.Open && present != nil {
		g = &guest{
			part: present, mode: v.Mode.Mode,
			consumers: map[uint64]*guestConsumer{}, inHand: map[uint64]broker.Delivery{},
		}
		if g.mode == broker.DupsOK {
			v.Mode.Mode = broker.ClientAck
		}
		if v.Relay {
			g.session, err = hub.Inner.Of(present.broker).NewRelay()
		} else {
			g.session, err = present.broker.NewSession(v.Mode)
		}
		if err != nil {
			return errMoved
		}
		v.mu.Lock()
		v.guests[v.Branch] = g
		v.mu.Unlock()
	}
	if g == nil {
		return errMoved
	}
	v.guest, v.part = g, g.part
	if v.Op == "close" {
		g.session.Close()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.guests, v.Branch)
		return nil
	}
	if present != g.part {
		return errMoved
	}
	// A broker that loses the database just as a joint commit is abandoned gives that as its reason.
	if err = v.act(); errors.Is(err, broker.ErrClosed) && g.part.life.Err() != nil || errors.Is(err, store.ErrFenced) || errors.Is(err, errAbandoned) {
		return errMoved
	}
	if own, _ := v.Post.Part(); errors.Is(err, broker.ErrPaused) || errors.Is(err, broker.ErrNotFound) {
		return failure.Of(err, "%s", strings.ReplaceAll(err.Error(), strconv.Quote(own.Name), strconv.Quote(wholeOf(own).Name)))
	}
	return err
}

func (v *visit) act() (err error) {
	g, a := v.guest, v.answer
	switch v.Op {
	case "open":
	case "submit", "prepare":
		return v.submit()
	case "release":
		defer v.forget()
		return g.session.Release(v.deliveries()...)
	case "roll back":
		v.mu.Lock()
		clear(g.inHand)
		v.mu.Unlock()
		return g.session.Rollback()
	case "temporary":
		d, err := g.session.TemporaryQueue()
		a.Bytes = []byte(d.Name)
		return err
	case "claim":
		if a.Bytes, err = hub.Inner.Claim(g.session, v.Text); err == nil {
			// The note is the last only if no other member has the post by now.
			err = g.part.keys.Commit(store.Change{Lease: g.part.keys.lease})
		}
		return err
	case "consume":
		c, err := g.session.Consume(v.Destination, v.Consumer)
		if err == nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			g.consumers[v.Number] = &guestConsumer{Consumer: c}
		}
		return err
	default:
		return v.serveConsumer()
	}
	return nil
}

func (v *visit) serveConsumer() error {
	v.mu.Lock()
	c := v.guest.consumers[v.Number]
	v.mu.Unlock()
	if c == nil {
		return failure.Of(broker.ErrClosed, "the consumer is closed")
	}
	switch v.Op {
	case "await":
		hub.Inner.Await(v.ctx, c.Consumer)
	case "backlog":
		v.answer.Count = c.Backlog()
	case "receive":
		return v.receive(c)
	case "leave":
		v.settleLazily(c)
		c.Close()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.guest.consumers, v.Number)
	default:
		return fmt.Errorf("the member that holds the destination has an older Ferry, which cannot %s; upgrade it", v.Op)
	}
	return nil
}

func (v *visit) receive(c *guestConsumer) error {
	g, a := v.guest, v.answer
	v.settleLazily(c)
	batch, err := c.ReceiveBatch(context.WithoutCancel(v.ctx), v.Limit)
	// Another member may be delivering them by now. With AutoAck the commit has shown otherwise.
	if g.mode != broker.AutoAck && v.member.partAt(v.Post) != g.part {
		g.session.Close()
		return errMoved
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, d := range batch {
		v.tickets++
		a.Messages, a.Numbers = append(a.Messages, d.Message), append(a.Numbers, v.tickets)
		a.Positions = append(a.Positions, d.Position)
		if d.Message = (message.Message{}); g.mode != broker.AutoAck {
			g.inHand[v.tickets] = d
		}
	}
	c.last = a.Numbers
	return err
}

func (v *visit) settleLazily(c *guestConsumer) {
	g, t := v.guest, broker.Transaction{}
	v.mu.Lock()
	for i := 0; g.mode == broker.DupsOK && i < len(c.last); i++ {
		if d, has := g.inHand[c.last[i]]; has {
			t.Acks = append(t.Acks, d)
			delete(g.inHand, c.last[i])
		}
	}
	v.mu.Unlock()
	if len(t.Acks) > 0 {
		_, _ = g.session.Submit(context.Background(), t) // or else they come again
	}
}

// deliveries gives a blank one, which counts as settled, for a ticket that is void.
func (v *visit) deliveries() []broker.Delivery {
	v.mu.Lock()
	defer v.mu.Unlock()
	all := make([]broker.Delivery, len(v.Tickets))
	for i, t := range v.Tickets {
		if g := v.guests[t.Branch]; g != nil && g.part == v.part {
			all[i] = g.inHand[t.Number]
		}
	}
	return all
}

func (v *visit) forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, t := range v.Tickets {
		delete(cmp.Or(v.guests[t.Branch], &guest{}).inHand, t.Number)
	}
}
