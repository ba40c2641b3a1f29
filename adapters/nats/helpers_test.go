package nats

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

// patience bounds a wait for something that must happen.
const patience = 30 * time.Second

var roomy = adapters.Limit{Messages: 1000, Bytes: 4 << 20, Ahead: 2}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}

func wantUnfit(t *testing.T, err error, words ...string) {
	t.Helper()
	if wantError(t, err, words...); !errors.As(err, new(adapters.UnfitError)) {
		t.Fatalf("%v is no refusal", err)
	}
}

// onEachVersion runs a test against each older server, and against the newest.
func onEachVersion(t *testing.T, test func(*testing.T, *natspeer.Peer)) {
	t.Parallel()
	for _, version := range append(slices.Clone(natspeer.Older), "") {
		t.Run(cmp.Or(version, "newest"), func(t *testing.T) {
			t.Parallel()
			test(t, natspeer.Start(t, natspeer.Options{Version: version}))
		})
	}
}

func wantBodies(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d messages, want %d:\n%.400s\n%.400s", len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}

func soon(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// numbers gives the bodies from first to last.
func numbers(first, last int) (bodies []string) {
	for n := first; n <= last; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func endpoint(t testing.TB, url string) adapters.Endpoint {
	t.Helper()
	e, err := adapters.ParseEndpoint(url)
	must(t, err)
	return e
}

func publish(t testing.TB, stream *natspeer.Stream, bodies ...string) {
	t.Helper()
	stream.Publish(t, len(bodies), func(i int) []byte { return []byte(bodies[i]) })
}

func addConsumer(t *testing.T, stream *natspeer.Stream, name string) jetstream.Consumer {
	t.Helper()
	consumer, err := stream.Handle(t).CreateConsumer(soon(t), jetstream.ConsumerConfig{Durable: name})
	must(t, err)
	stream.AwaitConsumers(t)
	return consumer
}

func consumers(t *testing.T, stream *natspeer.Stream, prefix string) []string {
	t.Helper()
	return slices.DeleteFunc(stream.Consumers(t), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// bridge stands in for the engine at one end: it keeps the checkpoint and the
// warnings from one connection to the next.
type bridge struct {
	t          testing.TB
	adapter    adapters.Adapter
	link       adapters.Link
	checkpoint adapters.Checkpoint
	run        uint64

	mu       sync.Mutex
	warnings []string
}

func newBridge(t testing.TB, url string) *bridge {
	b := &bridge{t: t, adapter: New(Options{}), checkpoint: adapters.Checkpoint{Journal: "journal"}, run: 7}
	b.link = adapters.Link{
		Endpoint: endpoint(t, url), Name: "ferry.test.b", Subscription: "ferry.test.b", Durable: true, Timeout: patience,
		Warn: func(warning string) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.warnings = append(b.warnings, warning)
		},
	}
	return b
}

func (b *bridge) warned() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.warnings, "\n")
}

func (b *bridge) keep(state []byte) {
	if state != nil {
		b.checkpoint.State = state
	}
}

func (b *bridge) openSource() (adapters.Source, adapters.Proof) {
	b.t.Helper()
	source, err := b.adapter.OpenSource(soon(b.t), b.link)
	must(b.t, err)
	b.t.Cleanup(func() { _ = source.Close() })
	proof, err := source.Recover(soon(b.t), b.checkpoint)
	must(b.t, err)
	b.keep(proof.State)
	return source, proof
}

// take receives, stores and acknowledges exactly n messages.
func (b *bridge) take(source adapters.Source, n int) (taken []message.Message) {
	b.t.Helper()
	for ctx := soon(b.t); len(taken) < n; {
		must(b.t, ctx.Err())
		delivery, err := source.Receive(ctx, adapters.Limit{Messages: n - len(taken), Bytes: roomy.Bytes})
		must(b.t, err)
		if b.keep(delivery.State); delivery.Ack != nil {
			must(b.t, delivery.Ack(ctx, adapters.Mark{}))
		}
		taken = append(taken, delivery.Messages...)
	}
	return taken
}

func (b *bridge) takeBodies(source adapters.Source, n int) (bodies []string) {
	b.t.Helper()
	for _, m := range b.take(source, n) {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func (b *bridge) openTarget() (adapters.Target, adapters.Proof) {
	b.t.Helper()
	target, err := b.adapter.OpenTarget(soon(b.t), b.link)
	must(b.t, err)
	b.t.Cleanup(func() { _ = target.Close() })
	proof, err := target.Recover(soon(b.t), b.checkpoint)
	must(b.t, err)
	b.keep(proof.State)
	b.checkpoint.Unanswered = nil
	return target, proof
}

// items gives the items from first to last, each with its number as its body.
func (b *bridge) items(first, last int) (items []adapters.Item) {
	for i, body := range numbers(first, last) {
		items = append(items, adapters.Item{
			Mark: adapters.Mark{Run: b.run, Number: uint64(first + i)}, Message: &message.Message{Body: []byte(body)},
		})
	}
	return items
}

func (b *bridge) send(target adapters.Target, items []adapters.Item) adapters.Report {
	report := target.Send(soon(b.t), items)()
	b.keep(report.State)
	return report
}

// deliver sends items that must all be accepted.
func (b *bridge) deliver(target adapters.Target, items []adapters.Item) {
	b.t.Helper()
	if report := b.send(target, items); count(report, adapters.Accepted) != len(items) {
		b.t.Fatalf("%d of %d were accepted: %v", count(report, adapters.Accepted), len(items), report.Err)
	}
}

// crashAfter delivers items, and forgets the report as a crash would.
func (b *bridge) crashAfter(target adapters.Target, items []adapters.Item) {
	b.t.Helper()
	before := b.checkpoint.State
	b.deliver(target, items)
	must(b.t, target.Close())
	b.checkpoint.State, b.checkpoint.Unanswered = before, items
}

func count(report adapters.Report, outcome adapters.Outcome) (n int) {
	for _, result := range report.Results {
		if result.Outcome == outcome {
			n++
		}
	}
	return n
}
