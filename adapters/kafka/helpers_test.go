package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// patience only ends a test that hangs.
const patience = time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in: %s", word, text)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func endpoint(t testing.TB, url string) adapters.Endpoint {
	t.Helper()
	e, err := adapters.ParseEndpoint(url)
	must(t, err)
	return e
}

// start gives kfake, for a test that needs its hooks or its options.
func start(t *testing.T, options kafkapeer.Options) *kafkapeer.Peer {
	t.Helper()
	t.Parallel()
	return kafkapeer.Start(t, options)
}

// best gives Apache Kafka or, where that is not installed, kfake.
func best(t *testing.T) *kafkapeer.Peer {
	t.Helper()
	t.Parallel()
	return kafkapeer.Best(t, kafkapeer.Options{})
}

// apache gives Apache Kafka, or skips the test.
func apache(t *testing.T, options kafkapeer.Options) *kafkapeer.Peer {
	t.Helper()
	t.Parallel()
	return kafkapeer.Shared(t, options)
}

func numbered(first, n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprintf("%06d", first+i))
	}
	return bodies
}

func publish(t testing.TB, topic *kafkapeer.Topic, partition int32, bodies ...string) {
	t.Helper()
	topic.PublishRecords(t, len(bodies), func(i int) *kgo.Record { return &kgo.Record{Partition: partition, Value: []byte(bodies[i])} })
}

func messagesOf(bodies []string) (all []message.Message) {
	for _, body := range bodies {
		all = append(all, message.Message{Body: []byte(body)})
	}
	return all
}

func bodiesOf(all []message.Message) (bodies []string) {
	for _, m := range all {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func keys(all ...kmsg.Key) []kmsg.Key { return all }

// side stands in for the engine at one end, with what the journal would keep.
type side struct {
	t          testing.TB
	ctx        context.Context
	link       adapters.Link
	checkpoint adapters.Checkpoint

	mu       sync.Mutex
	warnings []string
}

func newSide(t testing.TB, url string) *side {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s, name := &side{t: t, ctx: ctx, checkpoint: adapters.Checkpoint{Journal: rand.Text()}}, "ferry.test."+rand.Text()[:8]
	s.link = adapters.Link{Endpoint: endpoint(t, url), Name: name, Subscription: name, Durable: true, Timeout: patience, Warn: func(text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings = append(s.warnings, text)
	}}
	return s
}

func (s *side) warned() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.warnings, "\n")
}

type taker struct {
	*side
	source adapters.Source
	limit  adapters.Limit
}

func newTaker(t testing.TB, url string) *taker {
	k := &taker{side: newSide(t, url), limit: adapters.Limit{Messages: 1000, Bytes: 4 << 20, Ahead: 2}}
	t.Cleanup(k.disconnect)
	return k
}

func (k *taker) connect() adapters.Proof {
	k.t.Helper()
	k.disconnect()
	var err error
	k.source, err = New(Options{}).OpenSource(k.ctx, k.link)
	must(k.t, err)
	proof, err := k.source.Recover(k.ctx, k.checkpoint)
	must(k.t, err)
	if proof.State != nil {
		k.checkpoint.State = proof.State
	}
	return proof
}

func (k *taker) disconnect() {
	if k.source != nil {
		must(k.t, k.source.Close())
		k.source = nil
	}
}

func (k *taker) receive() ([]message.Message, error) {
	delivery, err := k.source.Receive(k.ctx, k.limit)
	if err != nil || delivery.Ack == nil {
		must(k.t, k.ctx.Err())
		return nil, err
	}
	k.checkpoint.State = delivery.State
	return delivery.Messages, delivery.Ack(k.ctx, adapters.Mark{})
}

// take receives until n messages have come and the backlog is 0.
func (k *taker) take(n int) (all []message.Message) {
	k.t.Helper()
	for len(all) < n || k.backlog() > 0 {
		more, err := k.receive()
		must(k.t, err)
		all = append(all, more...)
	}
	return all
}

func (k *taker) expect(bodies ...string) {
	k.t.Helper()
	equal(k.t, "taken", bodies, bodiesOf(k.take(len(bodies))))
}

func (k *taker) backlog() int64 {
	k.t.Helper()
	backlog, err := k.source.Check(k.ctx)
	must(k.t, err)
	return backlog
}

type sender struct {
	*side
	target adapters.Target
	mark   adapters.Mark
}

func newSender(t testing.TB, url string) *sender {
	s := &sender{side: newSide(t, url), mark: adapters.Mark{Run: 77}}
	t.Cleanup(s.disconnect)
	return s
}

func (s *sender) tryConnect() (proof adapters.Proof, err error) {
	s.disconnect()
	if s.target, err = New(Options{}).OpenTarget(s.ctx, s.link); err != nil {
		return proof, err
	}
	if proof, err = s.target.Recover(s.ctx, s.checkpoint); len(proof.Marks) > 0 && proof.Doubt == "" {
		s.checkpoint.Last, s.checkpoint.Unanswered = proof.Marks[0], nil
	}
	return proof, err
}

func (s *sender) connect() adapters.Proof {
	s.t.Helper()
	proof, err := s.tryConnect()
	must(s.t, err)
	return proof
}

func (s *sender) disconnect() {
	if s.target != nil {
		must(s.t, s.target.Close())
		s.target = nil
	}
}

func (s *sender) items(all ...message.Message) (items []adapters.Item) {
	for i := range all {
		s.mark.Number++
		items = append(items, adapters.Item{Mark: s.mark, Message: &all[i]})
	}
	return items
}

func (s *sender) offer(all ...message.Message) adapters.Report {
	return s.target.Send(s.ctx, s.items(all...))()
}

// send needs every message to be accepted.
func (s *sender) send(all ...message.Message) {
	s.t.Helper()
	for i := range all {
		must(s.t, s.target.Screen(&all[i]))
	}
	report := s.offer(all...)
	must(s.t, report.Err)
	equal(s.t, "outcomes", slices.Repeat([]adapters.Outcome{adapters.Accepted}, len(all)), outcomes(report))
	s.checkpoint.Last = s.mark
}

func outcomes(report adapters.Report) (all []adapters.Outcome) {
	for _, result := range report.Results {
		all = append(all, result.Outcome)
	}
	return all
}
