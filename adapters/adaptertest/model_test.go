package adaptertest_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"slices"
	"strconv"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

// model is an adapter for the stand-in broker. It is sound unless it has a flaw.
type model struct {
	// twoPhase reads by acks and a marker, and not by a position in State.
	twoPhase bool
	flaw     string
}

func (m model) DescribeSource(link adapters.Link) (adapters.SourceCaps, error) {
	caps, err := m.DescribeTarget(link)
	return adapters.SourceCaps{Caps: caps.Caps, TwoPhase: m.twoPhase}, err
}

func (model) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	caps := qos.Caps{Name: "log " + link.Endpoint.Params["log"], Means: "a marker"}
	return adapters.TargetCaps{Caps: caps}, link.Endpoint.Allow("log")
}

func (m model) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	c, err := m.dial(ctx, link)
	return &source{conn: c}, err
}

func (m model) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	c, err := m.dial(ctx, link)
	return &target{conn: c}, err
}

func (m model) Forget(ctx context.Context, link adapters.Link) error {
	c, err := m.dial(ctx, link)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.call(ctx, Request{Forget: true})
	return err
}

type conn struct {
	model
	link   adapters.Link
	client *rpc.Client
	epoch  int
}

func (m model) dial(ctx context.Context, link adapters.Link) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", link.Endpoint.Hosts[0])
	if err != nil {
		return nil, err
	}
	c := &conn{model: m, link: link, client: rpc.NewClient(socket)}
	if _, err = c.call(ctx, Request{Fence: m.flaw == "locks on opening"}); err != nil {
		_ = c.Close()
		if password, _ := link.Endpoint.Login.Password.Reveal(); m.flaw == "shows the password" {
			err = fmt.Errorf("%q: %w", password, err)
		}
	}
	return c, err
}

func (c *conn) call(ctx context.Context, request Request) (Answer, error) {
	request.Log, request.Link, request.Epoch = c.link.Endpoint.Params["log"], c.link.Name, c.epoch
	if c.flaw == "shares its marker" {
		request.Link, request.Epoch = "", 0
	}
	var answer Answer
	if len(request.Append) > 16 { // only so large a write can block
		defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	}
	select {
	case call := <-c.client.Go("Broker.Do", request, &answer, nil).Done:
		return answer, call.Error
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	}
}

func (c *conn) fence(ctx context.Context, checkpoint adapters.Checkpoint) (Answer, adapters.Proof, error) {
	answer, err := c.call(ctx, Request{Fence: checkpoint.Level == qos.ExactlyOnce})
	if checkpoint.Level != qos.ExactlyOnce {
		return answer, adapters.Proof{}, err
	}
	if c.flaw != "does not fence" {
		c.epoch = answer.Epoch
	}
	if c.flaw == "ignores the marker" {
		answer.Mark = checkpoint.Last
	}
	return answer, checkpoint.Through(answer.Mark), err
}

func (c *conn) Close() error { return c.client.Close() }

type source struct {
	*conn
	next int
}

func (s *source) Caps() adapters.SourceCaps {
	caps, _ := s.DescribeSource(s.link)
	return caps
}

func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	answer, proof, err := s.fence(ctx, checkpoint)
	if s.next = answer.Acked; !s.twoPhase && s.flaw != "ignores State" {
		s.next, _ = strconv.Atoi(string(checkpoint.State))
	}
	return proof, err
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (delivery adapters.Delivery, _ error) {
	answer, err := s.call(ctx, Request{})
	for ; err == nil && len(answer.Bodies) <= s.next; answer, err = s.call(ctx, Request{}) {
		time.Sleep(5 * time.Millisecond) // the stand-in cannot push
	}
	if err != nil {
		if ctx.Err() != nil {
			err = nil
		}
		return delivery, err
	}
	for size := 0; s.next < len(answer.Bodies) && len(delivery.Messages) < limit.Messages && size < limit.Bytes; s.next++ {
		m := message.Message{Body: []byte(answer.Bodies[s.next])}
		if delivery.Messages = append(delivery.Messages, m); s.flaw != "ignores the byte limit" {
			size += m.Size()
		}
	}
	through := s.next
	if !s.twoPhase {
		delivery.State = []byte(strconv.Itoa(through))
	}
	delivery.Ack = func(ctx context.Context, mark adapters.Mark) error {
		_, err := s.call(ctx, Request{Ack: through, Mark: mark})
		return err
	}
	if s.flaw == "acknowledges early" {
		_, err = s.call(context.WithoutCancel(ctx), Request{Ack: through})
	}
	return delivery, err
}

func (*source) Drain(context.Context) (adapters.Delivery, error) { return adapters.Delivery{}, nil }

func (s *source) Check(ctx context.Context) (int64, error) {
	answer, err := s.call(ctx, Request{})
	return int64(len(answer.Bodies) - s.next), err
}

type target struct {
	*conn
	marking bool
	failure error
}

func (t *target) Caps() adapters.TargetCaps {
	caps, _ := t.DescribeTarget(t.link)
	return caps
}

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	t.marking = checkpoint.Level == qos.ExactlyOnce
	_, proof, err := t.fence(ctx, checkpoint)
	return proof, err
}

func (*target) Screen(*message.Message) error { return nil }

func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	var request Request
	for _, item := range items {
		if request.Append = append(request.Append, string(item.Message.Body)); t.marking {
			request.Mark = item.Mark
		}
	}
	result := adapters.Result{Outcome: adapters.TryLater}
	if t.failure == nil {
		_, t.failure = t.call(ctx, request)
		switch {
		case t.failure == nil:
			result.Outcome = adapters.Accepted
		case !errors.Is(t.failure, errPoison):
			result.Outcome = adapters.Unknown
		case len(items) > 1 && t.flaw != "refuses whole batches":
			t.failure = adapters.ErrSplit
		default:
			result, t.failure = adapters.Result{Outcome: adapters.Refused, Reason: "poison"}, nil
		}
	}
	report := adapters.Report{Results: slices.Repeat([]adapters.Result{result}, len(items)), Err: t.failure}
	return func() adapters.Report { return report }
}

func (t *target) Check(ctx context.Context) error {
	_, err := t.call(ctx, Request{})
	return err
}
