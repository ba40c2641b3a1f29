package natspeer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// inFlight is how many publishes Publish leaves unconfirmed.
const inFlight = 1000

var streams atomic.Int64

// Stream is a stream on a peer, as its plain client sees it.
type Stream struct {
	Name string
	// Subject is one that the stream captures, unless its config named others.
	Subject string

	peer   *Peer
	config jetstream.StreamConfig
}

// NewStream creates a stream. Unless config says otherwise, it has a new NAME
// and captures "NAME.>".
func (p *Peer) NewStream(t testing.TB, config jetstream.StreamConfig) *Stream {
	t.Helper()
	if config.Name == "" {
		config.Name = fmt.Sprint("S", streams.Add(1))
	}
	if config.Subjects == nil {
		config.Subjects = []string{config.Name + ".>"}
	}
	s := p.Stream(config.Name)
	s.config = config
	s.Create(t)
	return s
}

// Stream refers to a stream that someone else creates.
func (p *Peer) Stream(name string) *Stream {
	return &Stream{Name: name, Subject: name + ".in", peer: p}
}

// Query is the part of a URL after the "?" that names this stream and Subject.
func (s *Stream) Query() string { return "stream=" + s.Name + "&subject=" + s.Subject }

// URL is the stream as a source or a target.
func (s *Stream) URL() string { return s.peer.URL(s.Query()) }

// Create makes the stream again, after Delete.
func (s *Stream) Create(t testing.TB) {
	t.Helper()
	retry(t, "stream "+s.Name+" to be created", func(ctx context.Context) error {
		_, err := s.peer.JetStream.CreateStream(ctx, s.config)
		return err
	})
	s.Info(t)
	// Until the news has spread, a publish through another server finds no stream.
	retry(t, "every server to know stream "+s.Name, func(ctx context.Context) error {
		if s.peer.options.Apart && s.peer.options.Cluster {
			return s.knownApart(ctx)
		}
		for _, running := range s.peer.servers {
			if running != nil && s.peer.options.Cluster && s.peer.operator == nil && len(s.config.Subjects) > 0 &&
				!running.GlobalAccount().SubscriptionInterest(s.config.Subjects[0]) {
				return fmt.Errorf("%s does not", running.Name())
			}
		}
		return nil
	})
}

// Delete removes the stream with its messages and consumers.
func (s *Stream) Delete(t testing.TB) {
	t.Helper()
	retry(t, "stream "+s.Name+" to be deleted", func(ctx context.Context) error {
		if err := s.peer.JetStream.DeleteStream(ctx, s.Name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

// Handle gives the client's own view of the stream, once it has a leader.
func (s *Stream) Handle(t testing.TB) (stream jetstream.Stream) {
	t.Helper()
	retry(t, "stream "+s.Name, func(ctx context.Context) (err error) {
		stream, err = s.peer.info(ctx, s.Name)
		return err
	})
	return stream
}

func (p *Peer) info(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := p.JetStream.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if cluster := stream.CachedInfo().Cluster; p.options.Cluster && (cluster == nil || cluster.Leader == "") {
		return nil, fmt.Errorf("stream %s has no leader", name)
	}
	return stream, nil
}

// Info gives the stream's present config and state.
func (s *Stream) Info(t testing.TB) *jetstream.StreamInfo {
	t.Helper()
	return s.Handle(t).CachedInfo()
}

// Count says how many messages the stream holds.
func (s *Stream) Count(t testing.TB) int {
	t.Helper()
	return int(s.Info(t).State.Msgs)
}

// Publish stores n messages on Subject, in order, with these bodies.
func (s *Stream) Publish(t testing.TB, n int, body func(i int) []byte) {
	t.Helper()
	s.PublishMsgs(t, n, func(i int) *nats.Msg { return &nats.Msg{Data: body(i)} })
}

// PublishMsgs stores n messages in order. One with no subject goes to Subject.
func (s *Stream) PublishMsgs(t testing.TB, n int, msg func(i int) *nats.Msg) {
	t.Helper()
	var pending []jetstream.PubAckFuture
	for i := range n {
		m := msg(i)
		if m.Subject == "" {
			m.Subject = s.Subject
		}
		// A retry would break the order.
		future, err := s.peer.JetStream.PublishMsgAsync(m, jetstream.WithRetryAttempts(0), jetstream.WithStallWait(patience))
		must(t, err)
		for pending = append(pending, future); len(pending) > min(inFlight, n-1-i); pending = pending[1:] {
			select {
			case <-pending[0].Ok():
			case err := <-pending[0].Err():
				t.Fatalf("publishing to %s: %v", s.Name, err)
			}
		}
	}
}

// PublishThroughElection stores one message once, though a leader that steps down may drop it.
func (s *Stream) PublishThroughElection(t testing.TB, body string) {
	t.Helper()
	before := s.Info(t).State.LastSeq
	retry(t, "a message to reach "+s.Name, func(ctx context.Context) error {
		_, err := s.peer.JetStream.Publish(ctx, s.Subject, []byte(body), jetstream.WithExpectLastSequence(before))
		if err != nil && s.Info(t).State.LastSeq > before {
			return nil
		}
		return err
	})
}

// Messages gives all that the stream holds, in order, and removes none.
func (s *Stream) Messages(t testing.TB) []*nats.Msg {
	t.Helper()
	var all []*nats.Msg
	s.Each(t, func(m *nats.Msg) { all = append(all, m) })
	return all
}

// Bodies is Messages, with only the bodies.
func (s *Stream) Bodies(t testing.TB) []string {
	t.Helper()
	return s.BodiesAfter(t, 0)
}

// BodiesAfter leaves out the first few, among which there must be no gap.
func (s *Stream) BodiesAfter(t testing.TB, few int) []string {
	t.Helper()
	var all []string
	s.eachAfter(t, uint64(few), func(m *nats.Msg) { all = append(all, string(m.Data)) })
	return all
}

// Each is Messages for streams too large to hold in memory.
func (s *Stream) Each(t testing.TB, visit func(*nats.Msg)) {
	t.Helper()
	s.eachAfter(t, 0, visit)
}

func (s *Stream) eachAfter(t testing.TB, few uint64, visit func(*nats.Msg)) {
	t.Helper()
	stream := s.Handle(t)
	info := stream.CachedInfo()
	first := info.State.FirstSeq + few
	if info.State.Msgs == few {
		return
	}
	if info.Config.Retention != jetstream.LimitsPolicy {
		s.eachBySequence(t, stream, first, visit)
		return
	}
	var consumer jetstream.Consumer
	retry(t, "a reader of "+s.Name, func(ctx context.Context) (err error) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: patience,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
		})
		return err
	})
	defer func() { _ = stream.DeleteConsumer(t.Context(), consumer.CachedInfo().Name) }()
	// The server drops a client for which 64 MiB are waiting. With a limit in bytes, the
	// client's buffer can overflow and lose a message.
	ahead := min(inFlight, 2+16<<20*info.State.Msgs/max(1, info.State.Bytes))
	messages, err := consumer.Messages(jetstream.PullMaxMessages(int(ahead)), jetstream.PullExpiry(2*time.Second),
		jetstream.WithMessagesErrOnMissingHeartbeat(false))
	must(t, err)
	defer messages.Stop()
	// The count is the leader's, as the consumer may be on a replica that lags.
	for range info.State.Msgs - few {
		m, err := messages.Next(jetstream.NextMaxWait(patience))
		must(t, err)
		visit(&nats.Msg{Subject: m.Subject(), Header: m.Headers(), Data: m.Data()})
		if meta, err := m.Metadata(); err == nil && meta.Sequence.Stream >= info.State.LastSeq {
			return
		}
	}
}

// eachBySequence is slower than a consumer, which here would remove messages.
func (s *Stream) eachBySequence(t testing.TB, stream jetstream.Stream, first uint64, visit func(*nats.Msg)) {
	t.Helper()
	for sequence := first; sequence <= stream.CachedInfo().State.LastSeq; sequence++ {
		m, err := stream.GetMsg(t.Context(), sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		must(t, err)
		visit(&nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})
	}
}
