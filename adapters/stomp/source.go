package stomp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

type source struct {
	end
	flow
	ledger  *ledger
	line    line
	lookout lookout
	// inspector is nil unless this is a queue on ActiveMQ. errand is what it is doing.
	inspector *inspector
	errand    *errand
	// blocked is set while the inbox's first message cannot be given.
	blocked bool
	// pagedAt is when the inspector last found the queue's end.
	pagedAt time.Time
	// left has the ids of the messages that stay on the broker.
	left map[string]bool
	// converted has the frames in the inbox whose bodies the inspector has fetched.
	converted map[*stomp.Frame]bool
	// unconfirmed are the deliveries whose ack has no receipt yet, oldest first.
	unconfirmed []*batch
	// drained is set from a Drain until the next Receive.
	drained bool
	// more is set if that Drain is known or likely to have left messages behind.
	more bool
}

func newSource(e end) *source {
	s := &source{end: e, left: map[string]bool{}, converted: map[*stomp.Frame]bool{}}
	if e.place.queue != "" && e.place.server.isActiveMQ() {
		s.inspector = &inspector{queue: e.place.destination(), dial: func(ctx context.Context) (*connection, error) {
			return e.adapter.connect(ctx, e.link, e.conn.address, "")
		}}
	}
	return s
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
	if err == nil && s.place.maps && s.place.durable && s.hangUpsInARow() >= hangUps {
		if s.stepping, err = true, s.clearHead(ctx); err == nil {
			err = s.reconnect(ctx, clientID)
		}
	}
	if err == nil {
		err = s.explainSelector(s.conn.call(ctx, s.subscribe(prefetch)))
	}
	if err == nil && s.inspector != nil && s.place.maps {
		err = s.beWary(ctx)
	}
	// Without a prefetch in the State, no connection of this bridge's has been sent anything.
	if err == nil && s.inspector != nil && s.ledger.prefetch > 0 {
		err = s.planSurvey(ctx)
	}
	var proof adapters.Proof
	if s.line.due {
		proof.State = s.ledger.state(s.ledger.prefetch, nil)
	}
	s.pagedAt = time.Now()
	return proof, s.explain(err)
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
	for {
		if err := errors.Join(s.finishErrand(), s.checkHolds()); err != nil {
			return adapters.Delivery{}, s.explain(err)
		}
		if s.line.due && s.errand == nil {
			s.survey()
		}
		d, err := s.steer(limit)
		if d.Ack != nil {
			return d, nil
		}
		if s.unblock(limit); err == nil {
			err = s.awaitChange(ctx)
		}
		if err != nil {
			// If the connection is well, only the context has ended.
			return adapters.Delivery{}, s.explainLoss(c.failure())
		}
		if d = s.give(limit); d.Ack != nil {
			return d, nil
		}
	}
}

// awaitChange returns once Receive has something to do.
func (s *source) awaitChange(ctx context.Context) error {
	c, due := s.conn, false
	if wait := s.pageWhenIdle(); wait > 0 {
		defer time.AfterFunc(wait, func() { c.update(func() { due = true }) }).Stop()
	}
	return c.await(ctx, func() bool {
		return c.err == nil && (len(c.inbox.frames) > 0 && !s.blocked || s.mayResubscribe() || s.errandDone() || due)
	})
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
	return s.give(adapters.Limit{Messages: math.MaxInt, Bytes: math.MaxInt}), nil
}

// full says whether the prefetch is used up. It needs conn.mu.
func (s *source) full() bool {
	return s.prefetch > 0 && len(s.conn.inbox.frames)+s.unconfirmedCount()+s.holds >= s.prefetch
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
	if err := s.awaitErrand(ctx); err != nil {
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
	if s.pages() && arrived == 0 && !mayWait && !paused {
		mayWait, err = s.pageToEnd(ctx)
	}
	switch {
	case arrived > 0 || mayWait || err != nil || s.place.queue == "":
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
	// A browser would stamp the line's first message, which then looks like another consumer's.
	if len(s.line.waiting) > 0 {
		return true, nil
	}
	first, err := s.firstWaiting(ctx)
	s.conn.update(func() { s.more = first != nil || len(s.conn.inbox.frames) > 0 })
	return s.more, err
}

func (s *source) Close() error {
	s.noteHangUp()
	if s.plugged == nil {
		s.conn.close()
	} else {
		// If the plug went first, more would be delivered, and count as redelivered.
		s.conn.close(s.unsubscribe())
	}
	if s.inspector != nil {
		s.inspector.close()
	}
	return nil
}
