package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func TestMain(m *testing.M) {
	defer rabbitpeer.Stop()
	m.Run()
}

// patience only ends a test that hangs.
const patience = 2 * time.Minute

var queueTypes = []string{rabbitpeer.Classic, rabbitpeer.Quorum}

// rig is one test's link to a real broker.
type rig struct {
	*testing.T
	*rabbitpeer.Broker
	ctx     context.Context
	adapter adapters.Adapter
	link    adapters.Link
	// checkpoint is what the next Recover is given. Each stores its State there.
	checkpoint adapters.Checkpoint
	// sent counts the items made.
	sent uint64

	mu       sync.Mutex
	warnings []string
}

// sideBySide runs subtests at once. They mostly wait for a broker, so
// t.Parallel's one for each core would be slow.
func sideBySide[Name ~string](t *testing.T, names []Name, test func(*testing.T, Name)) {
	var all sync.WaitGroup
	for _, name := range names {
		all.Go(func() { t.Run(string(name), func(t *testing.T) { test(t, name) }) })
	}
	all.Wait()
}

func onEachBroker(t *testing.T, test func(*rig)) {
	t.Parallel()
	sideBySide(t, rabbitpeer.Versions, func(t *testing.T, v rabbitpeer.Version) { test(newRig(t, v)) })
}

func onEachQueueType(t *testing.T, test func(r *rig, kind string)) {
	onEachBroker(t, func(r *rig) {
		sideBySide(r.T, queueTypes, func(t *testing.T, kind string) { test(newRig(t, r.Version), kind) })
	})
}

func newRig(t *testing.T, v rabbitpeer.Version) *rig { return rigOn(t, rabbitpeer.Shared(t, v)) }

func rigOn(t *testing.T, b *rabbitpeer.Broker) *rig {
	r := &rig{T: t, Broker: b, adapter: New(Options{})}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	name := rabbitpeer.Name("ferry.test")
	r.ctx, r.link = ctx, adapters.Link{Name: name, Subscription: name, Durable: true, Timeout: patience, Warn: func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, text)
	}}
	return r
}

func renewingEvery(period time.Duration) adapters.Adapter {
	a := New(Options{}).(*adapter)
	a.renewal = period
	return a
}

func parse(t testing.TB, url string) adapters.Endpoint {
	t.Helper()
	e, err := adapters.ParseEndpoint(url)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// use points the link at the broker, with this query.
func (r *rig) use(query string) { r.link.Endpoint = parse(r.T, r.URL(query)) }

// proxied puts a link that the test can break before the broker.
func (r *rig) proxied() *testnet.Proxy {
	proxy := testnet.NewProxy(r.T, r.Address)
	r.link.Endpoint.Hosts = []string{proxy.Address}
	return proxy
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.Fatal("gave up waiting until " + what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (r *rig) warned(words string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.warnings, func(w string) bool { return strings.Contains(w, words) })
}

type end interface {
	Recover(context.Context, adapters.Checkpoint) (adapters.Proof, error)
	Close() error
}

// recovered opens an end and recovers it, once any earlier one has let go.
func recovered[E end](r *rig, open func(context.Context, adapters.Link) (E, error)) (E, adapters.Proof) {
	r.Helper()
	for {
		e, err := open(r.ctx, r.link)
		r.must(err)
		r.Cleanup(func() { _ = e.Close() })
		proof, err := e.Recover(r.ctx, r.checkpoint)
		if errors.Is(err, adapters.ErrLocked) {
			_ = e.Close()
			continue
		}
		r.must(err)
		r.store(proof.State)
		r.checkpoint.Unanswered = nil
		if len(proof.Marks) > 0 {
			r.checkpoint.Last = proof.Marks[0]
		}
		return e, proof
	}
}

func (r *rig) store(state []byte) {
	if state != nil {
		r.checkpoint.State = state
	}
}

func (r *rig) source() adapters.Source {
	r.Helper()
	s, _ := recovered(r, r.adapter.OpenSource)
	return s
}

func (r *rig) target() adapters.Target {
	r.Helper()
	t, _ := recovered(r, r.adapter.OpenTarget)
	return t
}

// items makes messages whose bodies count up from "1", as their marks do.
func (r *rig) items(count int) []adapters.Item {
	items := make([]adapters.Item, count)
	for i := range items {
		items[i] = r.item(&message.Message{Body: []byte(fmt.Sprint(r.sent + 1))})
	}
	return items
}

func (r *rig) item(m *message.Message) adapters.Item {
	r.sent++
	return adapters.Item{Mark: adapters.Mark{Run: 7, Number: r.sent}, Message: m}
}

// send gives a letter for each outcome; see spell.
func (r *rig) send(t adapters.Target, items ...adapters.Item) (string, adapters.Report) {
	report := t.Send(r.ctx, items)()
	r.store(report.State)
	var outcomes []adapters.Outcome
	for i, result := range report.Results {
		if outcomes = append(outcomes, result.Outcome); result.Outcome == adapters.Accepted && r.checkpoint.Level == qos.ExactlyOnce {
			r.checkpoint.Last = items[i].Mark
		}
	}
	return spell(outcomes), report
}

func (r *rig) mustSend(t adapters.Target, items ...adapters.Item) {
	r.Helper()
	if got, report := r.send(t, items...); got != strings.Repeat("A", len(items)) {
		r.Fatalf("outcomes %s: %v", got, report.Err)
	}
}

// spell writes ? for Unknown, A for Accepted, L for TryLater and R for Refused.
func spell(outcomes []adapters.Outcome) (letters string) {
	for _, outcome := range outcomes {
		letters += string("?ALR"[outcome])
	}
	return letters
}

var roomy = adapters.Limit{Messages: 100, Bytes: 1 << 20, Ahead: 2}

func (r *rig) useQueue(kind string, args amqp.Table) string {
	queue := r.Queue(r.T, kind, args)
	r.use("queue=" + queue)
	return queue
}

func (r *rig) receive(s adapters.Source, limit adapters.Limit) adapters.Delivery {
	r.Helper()
	d, err := s.Receive(r.ctx, limit)
	r.must(errors.Join(err, r.ctx.Err()))
	r.store(d.State)
	return d
}

func (r *rig) drain(s adapters.Source) adapters.Delivery {
	r.Helper()
	d, err := s.Drain(r.ctx)
	r.must(err)
	r.store(d.State)
	return d
}

// take receives and acknowledges count messages.
func (r *rig) take(s adapters.Source, count int) (taken []message.Message) {
	r.Helper()
	for len(taken) < count {
		taken = append(taken, r.ack(r.receive(s, roomy))...)
	}
	return taken
}

func (r *rig) ack(d adapters.Delivery) []message.Message {
	r.Helper()
	if d.Ack != nil {
		r.checkpoint.Last = r.item(nil).Mark
		r.must(d.Ack(r.ctx, r.checkpoint.Last))
	}
	return d.Messages
}

func numbered(i int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(i + 1))}
}

func (r *rig) bodiesIn(queue string) (bodies []string) {
	for _, d := range r.ReadAll(r.T, queue) {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

func bodiesOf(messages []message.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// wantCount checks that bodies are "1" to count, in order.
func (r *rig) wantCount(bodies []string, count int) {
	r.Helper()
	for i, body := range bodies {
		if body != strconv.Itoa(i+1) {
			r.Fatalf("message %d is %.20q", i+1, body)
		}
	}
	if len(bodies) != count {
		r.Fatalf("got %d messages, want %d", len(bodies), count)
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("want an error with %q; got: %v", word, err)
		}
	}
}
