package amqp10

import (
	"context"

	"github.com/ferry/ferry/internal/wire/amqp"
)

// outcome is what became of a delivery. The connection's mu guards it until it is known.
type outcome struct {
	known bool
	state amqp.Composite
}

// maxSpan is more deliveries than Ferry ever has unanswered. It bounds the work that one frame can cause.
const maxSpan = 1 << 20

// answer takes only what is final. In a transaction that is the outcome which a commit would give.
func (s *session) answer(d *amqp.Disposition) {
	state, span, awaited := d.State, uint32(0), s.proposed
	if d.Receiver {
		awaited = s.unanswered
	}
	if within, is := state.(*amqp.TransactionalState); is {
		state = within.Outcome
	}
	if _, partial := state.(*amqp.Received); partial || state == nil && !d.Settled {
		return
	}
	if d.Last != nil {
		span = *d.Last - d.First
	}
	for i := range min(span, maxSpan) + 1 {
		if o := awaited[d.First+i]; o != nil {
			delete(awaited, d.First+i)
			o.known, o.state = true, state
		}
	}
	if d.Receiver && !d.Settled {
		s.post(&amqp.Disposition{First: d.First, Last: d.Last, Settled: true})
	}
}

// refusal gives nil for a delivery that the broker has taken. The outcome must be known.
func (o *outcome) refusal(what string) error {
	switch state := o.state.(type) {
	case *amqp.Accepted, *amqp.Declared:
		return nil
	case *amqp.Rejected:
		return complain("rejected "+what, state.Error)
	}
	return complain("did not take "+what, nil)
}

// awaitTaken gives nil once the broker has taken a delivery, or if o is nil.
func (c *connection) awaitTaken(ctx context.Context, o *outcome, what string) error {
	if o == nil {
		return nil
	}
	if err := c.await(ctx, func() bool { return o.known }); err != nil {
		return err
	}
	return o.refusal(what)
}

// receipts are deliveries from the broker on one link, by their ids.
type receipts struct {
	from *link
	ids  []uint32
}

// settle needs the connection's mu. It takes one frame for each run of ids.
func (r receipts) settle(state amqp.Composite) {
	for ids := r.ids; len(ids) > 0; {
		n := 1
		for n < len(ids) && ids[n] == ids[0]+uint32(n) {
			n++
		}
		r.from.session.post(&amqp.Disposition{Receiver: true, First: ids[0], Last: &ids[n-1], Settled: true, State: state})
		ids = ids[n:]
	}
}

// propose is settle, but leaves the last for the broker to settle, so that it answers. It gives nil if there are none.
func (r receipts) propose(state amqp.Composite) *outcome {
	if len(r.ids) == 0 {
		return nil
	}
	s, last, o := r.from.session, r.ids[len(r.ids)-1], &outcome{}
	receipts{r.from, r.ids[:len(r.ids)-1]}.settle(state)
	s.post(&amqp.Disposition{Receiver: true, First: last, State: state})
	s.proposed[last] = o
	return o
}
