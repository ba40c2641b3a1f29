package amqpserver

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// producer is a link on which the client sends.
type producer struct {
	*session
	handle uint32
	// to is empty if each message has its own, or if the link is a coordinator.
	to          queues.Destination
	node        node
	coordinates bool
	// count is the link's delivery-count, and granted what that was when credit was last given.
	count, granted uint32
	// arriving is the delivery that has begun and not ended, or nil.
	arriving *arrival
	// refused is set once a send that takes no answer has failed. Nothing may pass it.
	refused bool
}

// arrival is one delivery from the client.
type arrival struct {
	id      uint32
	settled bool
	state   amqp.Composite
	parts   [][]byte
	// bytes is what it has taken of the connection's memory.
	bytes int
	// err is set once the rest of it is only passed over.
	err error
}

// answer is what an arrival is owed.
type answer struct {
	*arrival
	link    *producer
	outcome amqp.Composite
	// wait, if set, returns once its work is on disk.
	wait func() error
}

func (s *session) attachProducer(theirs, ours *amqp.Attach) (err error) {
	p := &producer{session: s, handle: theirs.Handle, count: valueOr(theirs.InitialDeliveryCount, 0)}
	switch target := theirs.Target.(type) {
	case *amqp.Coordinator:
		p.coordinates, ours.Target = true, &amqp.Coordinator{Capabilities: amqp.Symbols{"amqp:local-transactions", "amqp:multi-txns-per-ssn"}}
	case *amqp.Target:
		if target.Dynamic {
			p.node, err = s.newNode(target.Capabilities)
			p.to, target.Address = p.node.Destination, p.node.Name
		} else if target.Address != "" {
			p.to, err = s.target(amqp.Address{Name: target.Address, Kind: amqp.KindOf(target.Capabilities)})
		}
		if err != nil {
			return err
		}
		ours.Target, ours.Offered = target, amqp.Symbols{"DELAYED_DELIVERY"}
	default:
		return amqp.Errorf(amqp.InvalidField, "the link has no target; give it one")
	}
	s.byHandle[p.handle] = p
	p.grant(ours)
	return nil
}

// target refuses at once a destination that would refuse every message.
func (s *session) target(a amqp.Address) (queues.Destination, error) {
	to, err := s.resolve(a)
	if err == nil {
		err = s.client.MaySend(to)
	}
	if err == nil {
		_, err = s.clients.Broker.Largest(to)
	}
	return to, err
}

func (p *producer) grant(before ...amqp.Composite) {
	p.granted = p.count
	p.outbox.flow(&amqp.Flow{Handle: &p.handle, DeliveryCount: &p.count, LinkCredit: new(uint32(senderCredit))}, before...)
}

func (p *producer) flow(f *amqp.Flow) error {
	if f.Echo {
		p.grant()
	}
	return nil
}

func (p *producer) halt() {}

func (p *producer) end(bool) {
	if p.arriving != nil {
		p.release(p.arriving)
		p.spoil(p.arriving.state, errDropped)
	}
	if p.coordinates {
		p.rollBack()
	}
	p.deleteNode(p.node)
}

// transfer takes over the frame's memory.
func (p *producer) transfer(t *amqp.Transfer, f frame) error {
	a := p.arriving
	if a == nil {
		if t.DeliveryID == nil {
			return amqp.Errorf(amqp.InvalidField, "the first transfer of a delivery has no delivery-id")
		}
		a = &arrival{id: *t.DeliveryID}
		if p.arriving, p.count = a, p.count+1; valueOr(t.MessageFormat, 0) != 0 {
			a.err = amqp.Errorf(amqp.NotImplemented, "the message-format is not 0; send each message by itself")
		}
	}
	if a.settled = a.settled || t.Settled; t.State != nil {
		a.state = t.State
	}
	a.parts, a.bytes = append(a.parts, f.Payload), a.bytes+f.cost()
	if a.err = cmp.Or(a.err, f.noMemory); a.err != nil {
		p.release(a)
	}
	if t.More && !t.Aborted {
		return nil
	}
	if p.arriving = nil; !t.Aborted {
		p.answers = append(p.answers, p.take(a))
		if p.refused = a.settled && a.err != nil; a.err != nil && refusalOf(a.err) == nil {
			p.answer() // which ends the connection before a later message can pass this one
		}
	}
	p.release(a)
	if p.count-p.granted >= senderCredit/2 {
		p.grant()
	}
	return nil
}

func (p *producer) release(a *arrival) {
	p.client.Give(a.bytes)
	a.parts, a.bytes = nil, 0
}

// take acts on a whole delivery. It leaves a failure in a.err.
func (p *producer) take(a *arrival) answer {
	var payload []byte
	if len(a.parts) == 1 {
		payload = a.parts[0]
	} else {
		payload = slices.Concat(a.parts...)
	}
	r := answer{arrival: a, link: p, outcome: &amqp.Accepted{}}
	a.parts = nil
	if p.coordinates {
		if a.err == nil {
			a.err = p.coordinate(&r, payload)
		}
		return r
	}
	t, unknown := p.transactionOf(a.state)
	var send queues.Send
	if a.err = cmp.Or(a.err, unknown); a.err == nil {
		send, a.err = p.decode(payload)
	}
	switch {
	case a.err != nil:
	case t == nil:
		r.wait, a.err = p.client.Submit(p.present, queues.Transaction{Sends: []queues.Send{send}})
	default:
		a.err = p.hold(t, send, a)
	}
	if t != nil && a.err != nil {
		t.Spoil(a.err)
	}
	return r
}

// hold hands the arrival's memory to the transaction. A map takes more than it did on the wire.
func (p *producer) hold(t *client.Transaction, send queues.Send, a *arrival) error {
	if more := send.Message.Size() - a.bytes; more > 0 {
		if err := p.client.Take(more); err != nil {
			return err
		}
		a.bytes += more
	}
	err := t.Send(send, a.bytes)
	if err == nil {
		a.bytes = 0
	}
	return err
}

func (p *producer) decode(payload []byte) (send queues.Send, err error) {
	var addresses amqp.Addresses
	if send.Message, addresses, err = amqp.Decode(payload, time.Now()); err != nil {
		return send, err
	}
	send.Message.ReplyTo, send.Message.DeliveryCount = p.storedReplyTo(addresses.ReplyTo), 0
	switch {
	case p.to.Name != "":
		send.To = p.to
	case addresses.To.Name == "":
		err = amqp.Errorf(amqp.InvalidField, `neither the link's target nor the message's "to" has an address; set one`)
	default:
		send.To, err = p.resolve(addresses.To)
	}
	return send, err
}

// answer waits for the disk, and then gives all the outcomes that are owed.
func (s *session) answer() {
	var frames []amqp.Composite
	answers := s.answers
	s.answers = nil
	for _, r := range answers {
		if r.wait != nil {
			r.err = r.wait()
		}
		refusal := refusalOf(r.err)
		switch {
		case r.err != nil && (r.settled || refusal == nil):
			// No outcome can tell the client, or none would be true.
			s.fail(s.expel(r.link.handle, r.link, r.err))
			continue
		case r.settled:
			continue
		case refusal != nil:
			r.outcome = &amqp.Rejected{Error: refusal}
		}
		if state, is := r.state.(*amqp.TransactionalState); is {
			r.outcome = &amqp.TransactionalState{Transaction: state.Transaction, Outcome: r.outcome}
		}
		frames = append(frames, &amqp.Disposition{Receiver: true, First: r.id, Settled: true, State: r.outcome})
	}
	if len(frames) > 0 {
		s.write(s.channel, frames...)
	}
}
