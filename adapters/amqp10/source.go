package amqp10

import (
	"context"
	"math"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/wire/amqp"
)

const (
	// firstSize is what a message is taken to weigh until one has come.
	firstSize = 64 << 10

	selectorFilter amqp.Symbol = "jms-selector"
	selectorCode   uint64      = 0x0000468C00000004
	// streamFilters is offered by RabbitMQ for a stream.
	streamFilters amqp.Symbol = "AMQP_FILTEX_PROP_V1_0"
	// unsettledState makes a source durable.
	unsettledState = 2
)

type source struct {
	*end
	in *link
	// given counts the messages that wait for their ack. The connection's mu guards it.
	given int
	// usualSize is the mean of the last delivery, by which credit is kept within the limit on bytes.
	usualSize int
	// drained is set from a Drain until the next Receive.
	drained bool
	// stranded counts the Checks in a row that have seen a message which does not come.
	stranded   int
	endWarning func()
}

func (s *source) Caps() adapters.SourceCaps {
	caps := sourceCaps(s.place, s.broker)
	caps.Place, caps.RoundTrip = s.locate(), s.conn.roundTrip
	return caps
}

// Recover gives no credit, since only Receive has a Limit.
func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	proof, err := s.recover(ctx, checkpoint, asSource)
	if err == nil {
		err = s.subscribe(ctx)
	}
	return proof, s.explain(err)
}

func filterOf(selector string) amqp.Map {
	if selector == "" {
		return nil
	}
	return amqp.Map{{Key: selectorFilter, Value: amqp.Described{Descriptor: selectorCode, Value: selector}}}
}

func (s *source) brokerSelects() bool { return s.link.Selector != "" && s.Caps().Selects }

func (s *source) subscribe(ctx context.Context) (err error) {
	ours, selects := s.receiverOf(s.place.Address), s.brokerSelects()
	if s.place.durable {
		ours.Name = s.link.Subscription
		ours.Source.Durable, ours.Source.ExpiryPolicy, ours.Source.DistributionMode = unsettledState, "never", "copy"
	}
	if selects {
		ours.Source.Filter = filterOf(s.link.Selector)
	}
	s.in, err = s.messages.attach(ctx, ours)
	s.conn.update(func() { s.in.room = firstSize })
	switch {
	case isOtherKind(err):
		return errOtherKind
	case selects && isRefusal(err, amqp.InvalidField):
		return adapters.Unfit("%w; change the selector, or set unmatched so that Ferry does the selecting", err)
	case err == nil && !s.place.isTopic() && (s.in.theirs.Source.DistributionMode == "copy" || s.in.theirs.Offered.Has(streamFilters)):
		return adapters.Unfit("it is a stream, which keeps no place for a reader, so Ferry would miss what comes while it is away; take from a queue")
	case selects && err == nil && s.in.theirs.Source.Filter.Get(selectorFilter) == nil:
		return adapters.Unfit("the broker has no JMS selectors; set unmatched, so that Ferry does the selecting")
	}
	return err
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	s.drained = false
	arrived := s.conn.wait(ctx, func() bool {
		s.askFor(limit)
		return len(s.in.inbox) > 0
	})
	if err := s.conn.failure(); err != nil || !arrived {
		return adapters.Delivery{}, s.explain(err)
	}
	return s.give(limit), nil
}

// askFor raises the credit to the limit, in few steps. It needs the connection's mu.
func (s *source) askFor(limit adapters.Limit) {
	in, batches, batch := s.in, 1+limit.Ahead, max(1, min(limit.Messages, limit.Bytes/s.usualSize))
	in.room = batches * limit.Bytes
	wanted := min(batches*limit.Messages-s.given, batches*batch) - len(in.inbox)
	if has := in.credit(); has < wanted && (has == 0 || wanted-has > batch/2) {
		in.grant(wanted, false)
	}
	in.openWindow()
}

// give makes a delivery of what has arrived.
func (s *source) give(limit adapters.Limit) adapters.Delivery {
	c := s.conn
	var arrived []delivery
	c.update(func() { arrived = s.in.inbox[:min(len(s.in.inbox), limit.Messages)] })
	if len(arrived) == 0 {
		return adapters.Delivery{}
	}
	messages, ids := make([]message.Message, 0, len(arrived)), make([]uint32, 0, len(arrived))
	size, now := 0, time.Now()
	for _, d := range arrived {
		m := s.broker.read(d.payload, now)
		messages, ids = append(messages, m), append(ids, d.id)
		if size += m.Size(); size >= limit.Bytes {
			break
		}
	}
	s.usualSize = size / len(ids)
	if s.stranded < strandedLooks {
		s.stranded = 0
	}
	c.update(func() {
		s.in.take(len(ids))
		s.given += len(ids)
	})
	begin := func(ctx context.Context, mark adapters.Mark) func() error {
		wait, err := s.acknowledge(ctx, receipts{s.in, ids}, mark)
		if err != nil {
			c.fail(err)
		}
		return func() error {
			if err == nil {
				err = wait()
			}
			if err != nil {
				c.fail(err)
			}
			c.update(func() { s.given -= len(ids) })
			return s.explain(err)
		}
	}
	return adapters.Delivery{Messages: messages, BeginAck: begin, Ack: func(ctx context.Context, mark adapters.Mark) error { return begin(ctx, mark)() }}
}

// acknowledge uses a transaction at every level, since AMQP confirms no other ack.
func (s *source) acknowledge(ctx context.Context, taken receipts, mark adapters.Mark) (wait func() error, err error) {
	if s.transactions == nil {
		s.conn.update(func() { taken.settle(&amqp.Accepted{}) })
		return func() error { return s.conn.ping(ctx) }, nil
	}
	t, err := s.transactions.begin(ctx, mark)
	if err != nil {
		return nil, err
	}
	return t.commit(ctx, taken)
}

func (s *source) Drain(ctx context.Context) (adapters.Delivery, error) {
	if s.drained {
		return adapters.Delivery{}, nil
	}
	if err := s.in.drain(ctx, 0); err != nil {
		return adapters.Delivery{}, s.explain(err)
	}
	s.drained = true
	return s.give(adapters.Limit{Messages: math.MaxInt, Bytes: math.MaxInt}), nil
}

// Check has no count to ask for, so it has the broker send a message if one waits. That stays for the next Receive.
func (s *source) Check(ctx context.Context) (int64, error) {
	arrived := func() (n int64) {
		s.conn.update(func() { n = int64(len(s.in.inbox)) })
		return n
	}
	if n := arrived(); n > 0 {
		return n, s.explain(s.conn.ping(ctx))
	}
	for range mostPages {
		if err := s.in.drain(ctx, 1); err != nil || arrived() > 0 {
			return arrived(), s.explain(err)
		}
		if more, err := s.turnPage(ctx); err != nil {
			return 0, s.explain(err)
		} else if !more {
			left, err := s.lookForStranded(ctx)
			return left, s.explain(err)
		}
	}
	return 1, nil // as far as Ferry can tell
}
