package stomp

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/qos"
)

func TestMain(m *testing.M) {
	defer activemqpeer.Stop()
	m.Run()
}

// rig is one test's use of a broker, as the engine would make it.
type rig struct {
	*activemqpeer.Broker
	t   testing.TB
	ctx context.Context
	// state is the latest that a source gave, and mark the latest sent.
	state []byte
	mark  adapters.Mark

	mu       sync.Mutex
	warnings []string
}

var ample = adapters.Limit{Messages: 1000, Bytes: 4 << 20, Ahead: 2}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigOn(t, activemqpeer.Shared(t))
}

func rigOn(t testing.TB, b *activemqpeer.Broker) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &rig{Broker: b, t: t, ctx: ctx, mark: adapters.Mark{Run: 1}}
}

func parse(t testing.TB, url string) adapters.Endpoint {
	t.Helper()
	e, err := adapters.ParseEndpoint(url)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) link(query string) adapters.Link {
	name := activemqpeer.Name("ferry.test")
	return adapters.Link{
		Endpoint: parse(r.t, r.URL(query)), Name: name, Subscription: name, Durable: true, Timeout: time.Minute,
		Warn: func(text string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.warnings = append(r.warnings, text)
		},
	}
}

func (r *rig) warned() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.warnings, "\n")
}

// through puts a link that can be broken in the way.
func (r *rig) through(link *adapters.Link) *testnet.Proxy {
	proxy := testnet.NewProxy(r.t, link.Endpoint.Hosts[0])
	link.Endpoint.Hosts = []string{proxy.Address}
	return proxy
}

func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	for !done() {
		select {
		case <-r.ctx.Done():
			r.t.Fatal("gave up waiting until " + what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (r *rig) source(link adapters.Link) (s adapters.Source) {
	r.t.Helper()
	r.untilUnlocked(func() (err error) {
		s, err = New(Options{}).OpenSource(r.ctx, link)
		r.must(err)
		r.closeAtEnd(s.Close)
		proof, err := s.Recover(r.ctx, adapters.Checkpoint{Level: s.Caps().Best, State: r.state})
		if proof.State != nil {
			r.state = proof.State
		}
		return err
	})
	return s
}

func (r *rig) target(link adapters.Link, level qos.Level) adapters.Target {
	r.t.Helper()
	target, _ := r.prove(link, adapters.Checkpoint{Level: level})
	return target
}

func (r *rig) prove(link adapters.Link, checkpoint adapters.Checkpoint) (target adapters.Target, proof adapters.Proof) {
	r.t.Helper()
	r.untilUnlocked(func() (err error) {
		target, err = New(Options{}).OpenTarget(r.ctx, link)
		r.must(err)
		r.closeAtEnd(target.Close)
		proof, err = target.Recover(r.ctx, checkpoint)
		return err
	})
	return target, proof
}

func (r *rig) closeAtEnd(closeIt func() error) { r.t.Cleanup(func() { _ = closeIt() }) }

func (r *rig) untilUnlocked(try func() error) {
	r.t.Helper()
	r.eventually("the lock is free", func() bool {
		err := try()
		if !isLocked(err) {
			r.must(err)
		}
		return err == nil
	})
}

// await gives the next delivery that is more than a notice of a prefetch, and does not store it.
func (r *rig) await(s adapters.Source, limit adapters.Limit) (adapters.Delivery, error) {
	r.t.Helper()
	for {
		d, err := s.Receive(r.ctx, limit)
		if err != nil || !s.(*source).announcing {
			return d, errors.Join(err, r.ctx.Err())
		}
		r.state = d.State
		r.ack(d)
	}
}

// receive stores a delivery's State, and does not acknowledge it.
func (r *rig) receive(s adapters.Source, limit adapters.Limit) adapters.Delivery {
	r.t.Helper()
	d, err := r.await(s, limit)
	r.must(err)
	r.state = d.State
	return d
}

func (r *rig) ack(deliveries ...adapters.Delivery) {
	r.t.Helper()
	for _, d := range deliveries {
		if d.Ack != nil {
			r.must(d.Ack(r.ctx, adapters.Mark{}))
		}
	}
}

// take receives and acknowledges at least n messages.
func (r *rig) take(s adapters.Source, limit adapters.Limit, n int) (messages []message.Message) {
	r.t.Helper()
	for len(messages) < n {
		d := r.receive(s, limit)
		r.ack(d)
		messages = append(messages, d.Messages...)
	}
	return messages
}

func (r *rig) items(messages ...message.Message) (items []adapters.Item) {
	for i := range messages {
		r.mark.Number++
		items = append(items, adapters.Item{Mark: r.mark, Message: &messages[i]})
	}
	return items
}

func (r *rig) send(target adapters.Target, messages ...message.Message) {
	r.t.Helper()
	for i := range messages {
		r.must(target.Screen(&messages[i]))
	}
	r.must(target.Send(r.ctx, r.items(messages...))().Err)
}

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func bodiesOf(messages []message.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func isLocked(err error) bool { return errors.Is(err, adapters.ErrLocked) }
