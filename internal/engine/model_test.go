package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// broker is a stand-in for one queue or log, and its own adapter. Tests script it;
// random faults are for internal/testing/sim.
type broker struct {
	mu sync.Mutex // guards all of the broker and of its connections

	// isLog makes a source that resumes by position. Otherwise it is a queue
	// without ids, which proves its acks by a marker.
	isLog    bool
	best     qos.Level
	place    adapters.Place
	messages []message.Message
	// deliveries counts, for each message of a source, how often it was delivered.
	deliveries []int
	// acked is how many messages a queue has given up.
	acked  int
	marker adapters.Mark
	holder *conn

	// down fails every exchange, and silent makes each wait for ever.
	down, silent bool
	capacity     int
	// perMessage is how long a target takes for each message.
	perMessage time.Duration
	// answerAfter is how long a target's answer takes to come.
	answerAfter time.Duration
	// dying has the next send or ack take effect with no answer, and then sets down.
	dying bool

	opens      []time.Time
	batches    []int
	maxUnacked int
	changed    chan struct{}
}

var errCut = errors.New("the link is cut")

func newBroker() *broker {
	return &broker{capacity: 1 << 30, changed: make(chan struct{})}
}

func (b *broker) set(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *broker) publish(messages ...message.Message) {
	b.set(func() {
		b.messages = append(b.messages, messages...)
		b.deliveries = append(b.deliveries, make([]int, len(messages))...)
	})
}

func (b *broker) bodies() (bodies []string) {
	b.set(func() {
		for _, m := range b.messages {
			bodies = append(bodies, string(m.Body))
		}
	})
	return bodies
}

// plug is one process's way to a broker. Pulling it is that process's crash.
type plug struct {
	*broker
	pulled *bool // guarded by the broker's lock
}

func (p plug) caps() qos.Caps {
	return qos.Caps{Name: "model", Best: p.best, Obstacle: "it is only a model", Means: "by a marker"}
}

func (p plug) DescribeSource(adapters.Link) (adapters.SourceCaps, error) {
	return adapters.SourceCaps{Caps: p.caps(), TwoPhase: !p.isLog, Destructive: !p.isLog}, nil
}

func (p plug) DescribeTarget(adapters.Link) (adapters.TargetCaps, error) {
	return adapters.TargetCaps{Caps: p.caps()}, nil
}

func (p plug) open(ctx context.Context) (*conn, error) {
	p.set(func() { p.opens = append(p.opens, time.Now()) })
	c := &conn{plug: p}
	return c, c.exchange(ctx, func() error { return nil })
}

func (p plug) OpenSource(ctx context.Context, _ adapters.Link) (adapters.Source, error) {
	c, err := p.open(ctx)
	return source{c}, err
}

func (p plug) OpenTarget(ctx context.Context, _ adapters.Link) (adapters.Target, error) {
	c, err := p.open(ctx)
	return target{c}, err
}

func (p plug) Forget(context.Context, adapters.Link) error {
	p.set(func() { p.marker = adapters.Mark{} })
	return nil
}

type conn struct {
	plug
	exact  bool
	broken error
	// next is the index of the next message that a source delivers.
	next int
}

func (c *conn) exchange(ctx context.Context, do func() error) (err error) {
	silent := false
	c.set(func() {
		if c.down || *c.pulled {
			c.broken = errCut
		}
		if silent, err = c.silent, c.broken; err == nil && !silent {
			err = do()
		}
	})
	if silent {
		<-ctx.Done()
		c.set(func() { c.broken = ctx.Err() })
		return ctx.Err()
	}
	return err
}

// risky is an exchange that changes the broker, and that a fault can hit.
func (c *conn) risky(ctx context.Context, do func()) error {
	return c.exchange(ctx, func() error {
		if do(); c.dying {
			c.dying, c.down, c.broken = false, true, errCut
		}
		return c.broken
	})
}

func (c *conn) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (proof adapters.Proof, err error) {
	err = c.exchange(ctx, func() error {
		c.next, c.exact = c.acked, checkpoint.Level == qos.ExactlyOnce && !c.isLog
		if c.isLog {
			c.next, _ = strconv.Atoi(string(checkpoint.State))
		}
		if !c.exact {
			return nil
		}
		if h := c.holder; h != nil && h.broken == nil && !*h.pulled {
			return adapters.ErrLocked
		}
		c.holder, proof = c, checkpoint.Through(c.marker)
		return nil
	})
	return proof, err
}

func (c *conn) Close() error {
	c.set(func() { c.broken = errors.New("used after Close") })
	return nil
}

type source struct{ *conn }

func (s source) Caps() adapters.SourceCaps {
	caps, _ := s.DescribeSource(adapters.Link{})
	s.set(func() { caps.Place = s.place })
	return caps
}

func (s source) Check(ctx context.Context) (backlog int64, err error) {
	err = s.exchange(ctx, func() error {
		backlog = int64(len(s.messages) - s.next)
		return nil
	})
	return backlog, err
}

func (s source) Drain(ctx context.Context) (adapters.Delivery, error) {
	return adapters.Delivery{}, s.exchange(ctx, func() error { return nil })
}

func (s source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	for ctx.Err() == nil {
		s.mu.Lock()
		if s.down || *s.pulled {
			s.broken = errCut
		}
		var d adapters.Delivery
		changed, err := s.changed, s.broken
		if err == nil && !s.silent && s.next < len(s.messages) {
			d = s.deliver(limit)
		}
		s.mu.Unlock()
		if err != nil || d.Ack != nil {
			return d, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return adapters.Delivery{}, nil
}

func (s source) deliver(limit adapters.Limit) (d adapters.Delivery) {
	for bytes := 0; s.next < len(s.messages) && len(d.Messages) < limit.Messages && bytes < limit.Bytes; s.next++ {
		s.deliveries[s.next]++
		m := s.messages[s.next]
		m.DeliveryCount = s.deliveries[s.next]
		d.Messages, bytes = append(d.Messages, m), bytes+m.Size()
	}
	end := s.next
	s.maxUnacked = max(s.maxUnacked, end-s.acked)
	if s.isLog {
		d.State = []byte(strconv.Itoa(end))
	}
	d.Ack = func(ctx context.Context, mark adapters.Mark) error {
		return s.risky(ctx, func() {
			if s.acked = end; s.exact {
				s.marker = mark
			}
		})
	}
	return d
}

type target struct{ *conn }

func (t target) Caps() (caps adapters.TargetCaps) {
	t.set(func() { caps = adapters.TargetCaps{Caps: t.caps(), Place: t.place} })
	return caps
}

func (t target) Check(ctx context.Context) error { return t.exchange(ctx, func() error { return nil }) }

// Screen refuses a body that says "bad". One that says "poison" is found out only
// by sending it, and breaks the connection.
func (t target) Screen(m *message.Message) error {
	if strings.HasPrefix(string(m.Body), "bad") {
		return fmt.Errorf("%s is not allowed", m.Body)
	}
	return nil
}

func (t target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	var takes, answerAfter time.Duration
	t.set(func() { takes, answerAfter = time.Duration(len(items))*t.perMessage, t.answerAfter })
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		t.set(func() { t.broken = ctx.Err() })
	}
	var report adapters.Report
	if err := t.risky(ctx, func() { report = t.take(items) }); err != nil && report.Err == nil {
		report = adapters.Report{Err: err}
	}
	return func() adapters.Report {
		time.Sleep(answerAfter)
		return report
	}
}

func (t target) take(items []adapters.Item) adapters.Report {
	t.batches = append(t.batches, len(items))
	results := slices.Repeat([]adapters.Result{{Outcome: adapters.TryLater}}, len(items))
	for i, item := range items {
		switch poison := strings.HasPrefix(string(item.Message.Body), "poison"); {
		case len(t.messages) >= t.capacity:
			t.broken = errors.New("it is full")
		case poison && len(items) == 1:
			results[i], t.broken = adapters.Result{Outcome: adapters.Refused, Reason: "it is poison"}, errCut
		case poison:
			results, t.broken = nil, adapters.ErrSplit
		}
		if t.broken != nil {
			break
		}
		results[i].Outcome = adapters.Accepted
		t.messages, t.deliveries = append(t.messages, *item.Message), append(t.deliveries, 0)
		if t.exact {
			t.marker = item.Mark
		}
	}
	return adapters.Report{Results: results, Err: t.broken}
}
