package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

// coreBuffer bounds the bytes that wait for Receive. Plain NATS cannot be told
// to pause, so what comes beyond it is dropped.
const coreBuffer = 16 << 20

// coreSource is a plain NATS subscription.
type coreSource struct {
	*conn
	subscription *nats.Subscription
	reported     int

	mu      sync.Mutex // guards the fields below
	queue   queue
	dropped int
}

func (s *coreSource) Caps() adapters.SourceCaps {
	caps := sourceCaps(s.place, s.place.newStream())
	caps.Place = s.serverIdentity()
	return caps
}

func (s *coreSource) Recover(ctx context.Context, _ adapters.Checkpoint) (_ adapters.Proof, err error) {
	defer s.guard(ctx)()
	if s.subscription, err = s.nc.Subscribe(s.place.subject, s.arrive); err != nil {
		return adapters.Proof{}, s.explain(err)
	}
	return adapters.Proof{}, s.confirm()
}

func (s *coreSource) arrive(in *nats.Msg) {
	m := decode(in, in.Reply)
	m.DeliveryCount = 1
	if lostHeaders(in) {
		s.link.Warn("a NATS message has malformed headers, and is forwarded without them")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.bytes < coreBuffer {
		s.queue.push(m)
	} else {
		s.dropped++
	}
}

func (s *coreSource) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	for {
		// What is in hand goes first: after an error it would be lost.
		if delivery := s.take(limit); delivery.Messages != nil {
			return delivery, nil
		}
		select {
		case <-s.queue.changed:
		case <-ctx.Done():
			return adapters.Delivery{}, nil
		case <-s.life.Done():
			return adapters.Delivery{}, context.Cause(s.life)
		}
	}
}

// Drain leaves the subscription in place, since without it all would be lost.
func (s *coreSource) Drain(context.Context) (adapters.Delivery, error) {
	return s.take(adapters.Limit{}), nil
}

func (s *coreSource) take(limit adapters.Limit) adapters.Delivery {
	s.reportDrops()
	s.mu.Lock()
	defer s.mu.Unlock()
	messages, _ := s.queue.take(limit)
	if messages == nil {
		return adapters.Delivery{}
	}
	return adapters.Delivery{Messages: messages, Ack: func(context.Context, adapters.Mark) error { return nil }}
}

func (s *coreSource) reportDrops() {
	byClient, _ := s.subscription.Dropped()
	s.mu.Lock()
	dropped := s.dropped + max(byClient, 0)
	s.mu.Unlock()
	if dropped > s.reported {
		s.link.Warn(fmt.Sprintf("%d messages on subject %q were dropped because Ferry was too far behind; a JetStream stream would keep them",
			dropped-s.reported, s.place.subject))
		s.reported = dropped
	}
}

func (s *coreSource) Check(ctx context.Context) (int64, error) {
	defer s.guard(ctx)()
	err := s.confirm()
	arriving, _, _ := s.subscription.Pending()
	s.reportDrops()
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.queue.messages) + max(arriving, 0)), err
}

// coreTarget publishes to a plain NATS subject.
type coreTarget struct {
	*conn
	maxSize int
}

func (t *coreTarget) Caps() adapters.TargetCaps {
	caps := targetCaps(t.place, t.place.newStream(), earlyChecks)
	caps.Place = t.serverIdentity()
	return caps
}

func (t *coreTarget) Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error) {
	return adapters.Proof{}, nil
}

func (t *coreTarget) Screen(m *message.Message) error {
	return room{total: t.maxSize, headers: t.maxSize}.admit(m, t.place.subject, true, 0)
}

func (t *coreTarget) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	release := t.guard(ctx)
	report := adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: adapters.TryLater}}, len(items))}
	written := 0
	for ; written < len(items) && report.Err == nil && t.life.Err() == nil; written++ {
		report.Err = t.explain(t.nc.PublishMsg(encode(items[written].Message, t.place.subject, true)))
	}
	return func() adapters.Report {
		defer release()
		if report.Err == nil {
			report.Err = t.confirm()
		}
		outcome := adapters.Unknown
		switch {
		case report.Err == nil:
			outcome = adapters.Accepted
		case errors.Is(report.Err, nats.ErrPermissionViolation):
			outcome = adapters.TryLater
		}
		for i := range written {
			report.Results[i].Outcome = outcome
		}
		return report
	}
}

func (t *coreTarget) Check(ctx context.Context) error {
	defer t.guard(ctx)()
	return t.confirm()
}

// confirm makes sure that the server has read all that was written, and has
// forbidden none of it.
func (c *conn) confirm() error {
	if err := c.flush(); err != nil {
		return err
	}
	if err := c.nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return forbidden(err)
	}
	return context.Cause(c.life)
}
