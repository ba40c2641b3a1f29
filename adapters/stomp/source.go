package stomp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

type source struct {
	end
	flow
	ledger  *ledger
	lookout lookout
	// unconfirmed are the deliveries whose ack has no receipt yet, oldest first.
	unconfirmed []*batch
	// drained is set from a Drain until the next Receive.
	drained bool
	// more is set if that Drain is known or likely to have left messages behind.
	more bool
}

func (s *source) Caps() adapters.SourceCaps {
	caps := sourceCaps(s.place)
	caps.Place = s.locate(&caps.Caps)
	return caps
}

// Recover subscribes with no prefetch, since only Receive has a Limit.
func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	if s.ledger = readLedger(checkpoint.State, s.place); s.place.server.isFerry() {
		clear(s.ledger.awaited) // a new message there may have an old one's id and body
	}
	clientID, prefetch := "", 0
	if checkpoint.Level == qos.ExactlyOnce || s.place.durable {
		clientID = s.subscriberID()
	}
	if !s.place.keeps() {
		prefetch = passingPrefetch
	}
	err := s.settle(ctx, clientID)
	if err == nil {
		err = s.explainSelector(s.conn.call(ctx, s.subscribe(prefetch)))
	}
	return adapters.Proof{}, s.explain(err)
}

// explainSelector knows a refused selector by ActiveMQ's complaint, which only repeats it.
func (s *source) explainSelector(err error) error {
	c, ok := errors.AsType[complaint](err)
	if !ok || s.place.selector == "" || !strings.Contains(s.place.selector, string(c)) {
		return err
	}
	return fmt.Errorf("ActiveMQ refuses the selector %.400q; change it, or set unmatched so that Ferry does the selecting", s.place.selector)
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	c := s.conn
	s.drained, s.more = false, false
	for arrived := false; !arrived; {
		notice, err := s.steer(limit)
		if notice.Ack != nil {
			return notice, nil
		}
		if err == nil {
			err = c.await(ctx, func() bool {
				arrived = len(c.inbox.frames) > 0
				return c.err == nil && (arrived || s.mayResubscribe())
			})
		}
		if err != nil {
			// If the connection is well, only the context has ended.
			return adapters.Delivery{}, s.explainLoss(c.failure())
		}
	}
	return s.give(limit)
}

// explainLoss adds what ActiveMQ does not say when it cannot convert a message.
func (s *source) explainLoss(err error) error {
	if s.place.maps && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*net.OpError))) {
		err = fmt.Errorf("%w; if that repeats, the broker lacks XStream or cannot deserialise an object message: see its log, or remove maps=true", err)
	}
	return s.explain(err)
}

// Drain gives no more than the inbox has room for. The rest can wait, since
// ActiveMQ does not time deliveries out.
func (s *source) Drain(ctx context.Context) (adapters.Delivery, error) {
	if s.drained {
		return adapters.Delivery{}, nil
	}
	err := s.plug()
	if err == nil {
		_, err = s.conn.peek(ctx, emptyQueue, "")
	}
	if err != nil {
		return adapters.Delivery{}, s.explainLoss(err)
	}
	s.conn.update(func() { s.drained, s.more = true, s.conn.inbox.crowded() || s.full() })
	return s.give(adapters.Limit{Messages: math.MaxInt, Bytes: math.MaxInt})
}

// full says whether the prefetch is used up. It needs conn.mu.
func (s *source) full() bool {
	return s.prefetch > 0 && len(s.conn.inbox.frames)+s.unconfirmedCount() >= s.prefetch
}

// Check has no count to ask for. It counts what has arrived, and one for any
// number that may wait behind that.
func (s *source) Check(ctx context.Context) (int64, error) {
	c := s.conn
	// Acks let more messages come, so this must be known before they are looked for.
	var acking bool
	c.update(func() { acking = s.unconfirmedCount() > 0 })
	if _, err := c.peek(ctx, emptyQueue, ""); err != nil {
		return 0, s.explainLoss(err)
	}
	var arrived int
	var paused, mayWait bool
	c.update(func() {
		arrived = len(c.inbox.frames)
		paused = s.resizing || s.prefetch == 0
		mayWait = s.more || s.full() || s.drained && acking || paused && s.place.queue == ""
	})
	var err error
	switch {
	case arrived > 0 || mayWait || s.place.queue == "":
		// A browser makes the broker load messages into memory, so it is the last resort.
	case s.drained:
		mayWait, err = s.leftMore(ctx)
	case !paused:
		mayWait, err = s.lookForStranded(ctx)
	}
	if err != nil {
		return 0, s.explainLoss(err)
	}
	if mayWait {
		arrived = max(arrived, 1)
	}
	return int64(arrived), nil
}

// leftMore says whether a queue has had messages since its Drain, or kept some back.
func (s *source) leftMore(ctx context.Context) (bool, error) {
	first, err := s.conn.peek(ctx, s.place.destination(), s.place.selector)
	s.conn.update(func() { s.more = first != nil || len(s.conn.inbox.frames) > 0 })
	return s.more, err
}

func (s *source) Close() error {
	if s.plugged == nil {
		return s.end.Close()
	}
	// If the plug went first, more would be delivered, and count as redelivered.
	s.conn.close(s.unsubscribe())
	return nil
}
