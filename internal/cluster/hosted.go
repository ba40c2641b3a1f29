package cluster

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
)

// hostedSession is a branch at its host. host.mu guards its maps.
type hostedSession struct {
	part    *part
	session *queues.Session
	// mode is the client's. DupsOK is done here, since the broker's would also acknowledge
	// a batch whose answer was lost.
	mode      queues.Mode
	consumers map[uint64]*hostedConsumer
	// inHand has the deliveries, without their messages, by their tickets' numbers.
	inHand map[uint64]queues.Delivery
}

type hostedConsumer struct {
	*queues.Consumer
	// last has the tickets of the last receive, which with DupsOK the next one settles.
	last []uint64
}

// inSession runs do with the branch that the call is for.
func inSession[A any](v *visit, do func(*hostedSession) (A, error)) (answer A, err error) {
	v.mu.Lock()
	g := v.sessions[v.Branch]
	v.mu.Unlock()
	if g == nil || g.part != v.member.partAt(v.Assignment) {
		return answer, errMoved
	}
	// A broker that loses the database just as a joint commit is abandoned gives that as its reason.
	if answer, err = do(g); errors.Is(err, queues.ErrClosed) && g.part.life.Err() != nil || errors.Is(err, store.ErrFenced) || errors.Is(err, errAbandoned) {
		return answer, errMoved
	}
	if own, _ := v.Assignment.Part(); errors.Is(err, queues.ErrPaused) || errors.Is(err, queues.ErrNotFound) {
		err = failure.Of(err, "%s", strings.ReplaceAll(err.Error(), strconv.Quote(own.Name), strconv.Quote(wholeOf(own).Name)))
	}
	return answer, err
}

// atConsumer is inSession for one of the branch's consumers.
func atConsumer[A any](v *visit, id uint64, do func(*hostedSession, *hostedConsumer) (A, error)) (A, error) {
	return inSession(v, func(g *hostedSession) (answer A, _ error) {
		v.mu.Lock()
		c := g.consumers[id]
		v.mu.Unlock()
		if c == nil {
			return answer, errConsumerClosed
		}
		return do(g, c)
	})
}

type openCall struct {
	Options queues.SessionOptions
	Relay   bool
}

func (c openCall) serve(v *visit) (none, error) {
	return atPart(v, func(p *part) (_ none, err error) {
		g := &hostedSession{part: p, mode: c.Options.Mode, consumers: map[uint64]*hostedConsumer{}, inHand: map[uint64]queues.Delivery{}}
		if g.mode == queues.DupsOK {
			c.Options.Mode = queues.ClientAck
		}
		if c.Relay {
			g.session, err = p.NewRelay()
		} else {
			g.session, err = p.NewSession(c.Options)
		}
		if err != nil {
			return none{}, errMoved
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.sessions[v.Branch] = g
		return none{}, nil
	})
}

type closeCall struct{}

func (closeCall) serve(v *visit) (none, error) {
	v.mu.Lock()
	g := v.sessions[v.Branch]
	delete(v.sessions, v.Branch)
	v.mu.Unlock()
	if g != nil {
		g.session.Close()
	}
	return none{}, nil
}

type releaseCall struct {
	Tickets []queues.Ticket
	Why     queues.Why
}

func (c releaseCall) serve(v *visit) (none, error) {
	return inSession(v, func(g *hostedSession) (none, error) {
		defer v.forget(c.Tickets)
		return none{}, g.session.GiveBack(c.Why, v.deliveries(g.part, c.Tickets)...)
	})
}

type rollbackCall struct{}

func (rollbackCall) serve(v *visit) (none, error) {
	return inSession(v, func(g *hostedSession) (none, error) {
		v.mu.Lock()
		clear(g.inHand)
		v.mu.Unlock()
		return none{}, g.session.Rollback()
	})
}

type temporaryCall struct{ Topic bool }

func (c temporaryCall) serve(v *visit) (queues.Destination, error) {
	return inSession(v, func(g *hostedSession) (queues.Destination, error) { return g.session.Temporary(c.Topic) })
}

type claimCall struct{ Link string }

func (c claimCall) serve(v *visit) ([]byte, error) {
	return inSession(v, func(g *hostedSession) ([]byte, error) {
		note, err := g.session.Claim(c.Link)
		if err == nil { // The note is the last only if no other member has the assignment by now.
			err = g.part.keys.Commit(store.Change{Lease: g.part.keys.lease})
		}
		return note, err
	})
}

type consumeCall struct {
	Consumer uint64
	From     queues.Destination
	Options  queues.ConsumerOptions
}

func (c consumeCall) serve(v *visit) (none, error) {
	return inSession(v, func(g *hostedSession) (none, error) {
		consumer, err := g.session.Consume(c.From, c.Options)
		if err == nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			g.consumers[c.Consumer] = &hostedConsumer{Consumer: consumer}
		}
		return none{}, err
	})
}

// awaitCall returns once a receive is worth trying.
type awaitCall struct{ Consumer uint64 }

func (c awaitCall) serve(v *visit) (none, error) {
	return atConsumer(v, c.Consumer, func(_ *hostedSession, c *hostedConsumer) (none, error) {
		c.Await(v.ctx)
		return none{}, nil
	})
}

type standbyCall struct{ Consumer uint64 }

func (c standbyCall) serve(v *visit) (bool, error) {
	return atConsumer(v, c.Consumer, func(_ *hostedSession, c *hostedConsumer) (bool, error) { return c.StandsBy(), nil })
}

type backlogCall struct{ Consumer uint64 }

func (c backlogCall) serve(v *visit) (int64, error) {
	return atConsumer(v, c.Consumer, func(_ *hostedSession, c *hostedConsumer) (int64, error) { return c.Backlog(), nil })
}

type leaveCall struct{ Consumer uint64 }

func (c leaveCall) serve(v *visit) (none, error) {
	return atConsumer(v, c.Consumer, func(g *hostedSession, consumer *hostedConsumer) (none, error) {
		v.settleLazily(g, consumer)
		consumer.Close()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(g.consumers, c.Consumer)
		return none{}, nil
	})
}

type receiveCall struct {
	Consumer uint64
	Limit    queues.Limit
}

type received struct {
	Messages           messages
	Tickets, Positions []uint64
	// Oversize is the size of a first message that does not fit the limit, or zero.
	Oversize int
}

func (c receiveCall) serve(v *visit) (received, error) {
	return atConsumer(v, c.Consumer, func(g *hostedSession, consumer *hostedConsumer) (r received, _ error) {
		v.settleLazily(g, consumer)
		batch, err := consumer.ReceiveBatch(context.WithoutCancel(v.ctx), c.Limit)
		// Another member may be delivering them by now. With AutoAck the commit has shown otherwise.
		if g.mode != queues.AutoAck && v.member.partAt(v.Assignment) != g.part {
			g.session.Close()
			return r, errMoved
		}
		if next, is := errors.AsType[*queues.Oversize](err); is {
			r.Oversize, err = next.Size, nil
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, d := range batch {
			v.tickets++
			r.Messages, r.Tickets, r.Positions = append(r.Messages, d.Message), append(r.Tickets, v.tickets), append(r.Positions, d.Position)
			if d.Message = (message.Message{}); g.mode != queues.AutoAck {
				g.inHand[v.tickets] = d
			}
		}
		consumer.last = r.Tickets
		return r, err
	})
}

func (h *host) settleLazily(g *hostedSession, c *hostedConsumer) {
	var t queues.Transaction
	h.mu.Lock()
	for i := 0; g.mode == queues.DupsOK && i < len(c.last); i++ {
		if d, has := g.inHand[c.last[i]]; has {
			t.Acks = append(t.Acks, d)
			delete(g.inHand, c.last[i])
		}
	}
	h.mu.Unlock()
	if len(t.Acks) > 0 {
		_, _ = g.session.Submit(context.Background(), t) // or else they come again
	}
}

// deliveries gives a blank one, which counts as settled, for a ticket that is void.
func (h *host) deliveries(p *part, tickets []queues.Ticket) []queues.Delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]queues.Delivery, len(tickets))
	for i, t := range tickets {
		if g := h.sessions[t.Session]; g != nil && g.part == p {
			all[i] = g.inHand[t.Number]
		}
	}
	return all
}

func (h *host) forget(tickets []queues.Ticket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range tickets {
		delete(cmp.Or(h.sessions[t.Session], &hostedSession{}).inHand, t.Number)
	}
}
