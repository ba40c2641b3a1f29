package adaptertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/qos"
)

// No verdict depends on a step being quick: these only end a test that hangs.
const (
	// patience bounds a whole test.
	patience = 90 * time.Second
	// soon bounds a call whose context has ended, and Close.
	soon = 15 * time.Second
)

// moment is the life of a context that is meant to end. It is fine for a call to
// have done all of its work by then, or none.
const moment = 100 * time.Millisecond

// rig is one test's endpoint, with the link to it.
type rig struct {
	Fixture
	t       *testing.T
	ctx     context.Context
	cancel  context.CancelFunc
	adapter adapters.Adapter
	role    role
	level   qos.Level
	link    adapters.Link
	proxy   *testnet.Proxy
	opened  map[end]bool
	warned  atomic.Bool
}

func newRig(t *testing.T, h Harness, role role, level qos.Level) *rig {
	t.Helper()
	r := &rig{Fixture: h.New(t), t: t, adapter: h.Adapter, role: role, level: level, opened: map[end]bool{}}
	r.need(len(r.Endpoint.Hosts) == 1, "Endpoint needs exactly one host")
	r.need(r.Name != "", "Name is needed")
	r.proxy = testnet.NewProxy(t, r.Endpoint.Hosts[0])
	r.link = r.newLink()
	r.ctx, r.cancel = context.WithTimeout(t.Context(), patience)
	r.labelGoroutines()
	return r
}

func (r *rig) newLink() adapters.Link {
	name := "ferry.test." + strings.ToLower(rand.Text()[:10])
	link := adapters.Link{
		Endpoint: r.Endpoint, Name: name, Subscription: strings.ReplaceAll(name, ".", "-"),
		Durable: true, Timeout: patience,
		Warn: func(text string) {
			r.warned.Store(true)
			r.t.Log("warning:", text)
		},
	}
	link.Endpoint.Hosts = []string{r.proxy.Address}
	link.Endpoint.Params = map[string]string{}
	maps.Copy(link.Endpoint.Params, r.Endpoint.Params)
	return link
}

// finish closes what the test left open, and looks for leaks.
func (r *rig) finish() {
	defer r.cancel()
	defer unlabelGoroutines()
	for e := range r.opened {
		r.close(e)
	}
	if !r.t.Failed() {
		defer time.AfterFunc(soon, r.cancel).Stop()
		r.eventually(r.leak)
	}
}

func (r *rig) need(has bool, what string) {
	r.t.Helper()
	if !has {
		r.t.Fatal("the fixture is incomplete: " + what)
	}
}

func (r *rig) needHooks(caps qos.Caps) {
	r.t.Helper()
	r.need(r.Remove != nil || r.AlwaysExists, "Remove is needed, unless AlwaysExists is set")
	r.need(r.Bookkeeping != nil || caps.Best != qos.ExactlyOnce, "an exactly-once end needs Bookkeeping")
}

func (r *rig) must(what string, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%s: %v", what, err)
	}
}

// open ends its context afterwards, since that covers only the opening.
func (r *rig) open(ctx context.Context, link adapters.Link) (end, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e, err := r.role.open(r.adapter, ctx, link)
	if err != nil {
		return nil, err
	}
	r.opened[e] = true
	return e, nil
}

func (r *rig) mustOpen(link adapters.Link) end {
	r.t.Helper()
	e, err := r.open(r.ctx, link)
	r.must("Open", err)
	return e
}

// close ignores Close's error: on a broken link there may well be one.
func (r *rig) close(e end) {
	r.t.Helper()
	delete(r.opened, e)
	r.returnsSoon("Close", func() { _ = e.Close() })
}

func (r *rig) returnsSoon(what string, call func()) {
	r.t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	select {
	case <-done:
	case <-time.After(soon):
		r.t.Errorf("%s has not returned after %v", what, soon)
		r.proxy.Down()
		<-done
		r.t.FailNow()
	}
}

// briefly makes a call with a context that ends after a moment.
func (r *rig) briefly(what string, call func(context.Context) error) (err error) {
	r.t.Helper()
	// A cancel, since a deadline alone could be passed to the socket.
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer time.AfterFunc(moment, cancel).Stop()
	r.returnsSoon(what+", whose context ended,", func() { err = call(ctx) })
	return err
}

// untilAnswered repeats a call that runs out of time, as the engine would, with
// twice as much each time. A NATS cluster drops requests about a stream that it
// is still deleting.
func (r *rig) untilAnswered(call func(context.Context) error) error {
	for allowed := time.Second; ; allowed *= 2 {
		deadline := time.Now().Add(allowed)
		ctx, cancel := context.WithDeadline(r.ctx, deadline)
		err := call(ctx)
		if cancel(); err == nil || time.Now().Before(deadline) {
			return cmp.Or(r.ctx.Err(), err)
		}
	}
}

// eventually waits until amiss gives "", and fails with its words otherwise.
func (r *rig) eventually(amiss func() string) {
	r.t.Helper()
	for words := amiss(); words != ""; words = amiss() {
		select {
		case <-r.ctx.Done():
			r.t.Fatal("gave up waiting: " + words)
		case <-time.After(moment / 5):
		}
	}
}

func (r *rig) wantNamed(what string, err error) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), r.Name) {
		r.t.Errorf("%s must fail and name the missing %q; got: %v", what, r.Name, err)
	}
}

func (r *rig) bookkeeping() (names []string) {
	if r.Bookkeeping != nil {
		r.hook(func() { names = r.Bookkeeping(r.link) })
	}
	return names
}
