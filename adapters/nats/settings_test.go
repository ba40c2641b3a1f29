package nats

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/qos"
)

func TestSettingsThatCannotBeMadeSafeAreRefusedByName(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	link := func(config jetstream.StreamConfig) adapters.Link {
		return newBridge(t, peer.NewStream(t, config).URL()).link
	}
	_, err := New(Options{}).OpenSource(soon(t), link(jetstream.StreamConfig{
		Retention: jetstream.InterestPolicy, ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: 3 * time.Second},
	}))
	wantUnfit(t, err, "remove its consumer_limits.inactive_threshold")
	_, err = New(Options{}).OpenTarget(soon(t), link(jetstream.StreamConfig{AllowMsgCounter: true}))
	wantUnfit(t, err, "allow_msg_counter")

	sealed := peer.NewStream(t, jetstream.StreamConfig{})
	publish(t, sealed, "1")
	sealed.Edit(t, func(config *jetstream.StreamConfig) { config.Sealed = true })
	b := newBridge(t, sealed.URL())
	_, err = b.adapter.OpenTarget(soon(t), b.link)
	wantUnfit(t, err, "sealed")
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"1"})

	target, err := New(Options{}).OpenTarget(soon(t), link(jetstream.StreamConfig{PersistMode: jetstream.AsyncPersistMode}))
	must(t, err)
	defer target.Close()
	if caps := target.Caps(); caps.Best != qos.AtMostOnce || !strings.Contains(caps.Obstacle, "persist_mode") {
		t.Errorf("a stream that confirms before it writes keeps %s: %q", caps.Best, caps.Obstacle)
	}
}

func TestSettingsThatAreHarmlessOrHandledLetEverythingThrough(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Configure: func(o *server.Options) {
		o.JetStreamLimits = server.JSLimitOpts{MaxRequestBatch: 7, MaxAckPending: 9, MaxBatchSize: 11, Duplicates: time.Second}
	}})
	for _, config := range []jetstream.StreamConfig{
		{Description: "d", Metadata: map[string]string{"a": "b"}, Compression: jetstream.S2Compression, FirstSeq: 1000},
		{Storage: jetstream.MemoryStorage, AllowDirect: true, DenyDelete: true, DenyPurge: true, MaxConsumers: 1},
		{AllowRollup: true, AllowMsgTTL: true, SubjectDeleteMarkerTTL: time.Minute, AllowMsgSchedules: true, AllowBatchPublish: true},
		{AllowAtomicPublish: true, ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: 3, InactiveThreshold: time.Minute}},
	} {
		b := newBridge(t, peer.NewStream(t, config).URL())
		roundTrip(t, b)
		b.wantNoWarning()
	}
}

func TestAConsumerThatCanExpireOutlastsAPause(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{
			Retention: jetstream.InterestPolicy, ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: 4 * time.Second},
		})
		b := newBridge(t, stream.URL())
		b.link.Durable = false
		source, _ := b.openSource()
		publish(t, stream, numbers(1, 10)...)
		addConsumer(t, stream, "unused")
		eventually(t, "a younger consumer has expired", func() bool { return len(consumers(t, stream, "unused")) == 0 })
		wantBodies(t, b.takeBodies(source, 10), numbers(1, 10))
	})
}

func TestStreamsThatCopyATargetGetEveryMessage(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		hasAtomic := !parseVersion(peer.Conn.ConnectedServerVersion()).before(earlyChecks)
		for _, atomic := range slices.Compact([]bool{false, hasAtomic}) {
			second := peer.NewStream(t, jetstream.StreamConfig{})
			publish(t, second, "other")
			first := peer.NewStream(t, jetstream.StreamConfig{AllowAtomicPublish: atomic, RePublish: &jetstream.RePublish{Source: ">", Destination: second.Name + ".>"}})
			// The copies begin in the middle of what Ferry has sent.
			origin := peer.NewStream(t, jetstream.StreamConfig{AllowAtomicPublish: atomic})
			for _, stream := range []*natspeer.Stream{first, origin} {
				b := newBridge(t, stream.URL())
				target, _ := b.openTarget()
				b.deliver(target, b.items(1, 20))
				wantBodies(t, stream.Bodies(t), numbers(1, 20))
			}
			from := &jetstream.StreamSource{Name: origin.Name, OptStartSeq: 5}
			for stream, want := range map[*natspeer.Stream][]string{
				second: append([]string{"other"}, numbers(1, 20)...),
				peer.NewStream(t, jetstream.StreamConfig{Subjects: []string{}, Mirror: from}):       numbers(5, 20),
				peer.NewStream(t, jetstream.StreamConfig{Sources: []*jetstream.StreamSource{from}}): numbers(5, 20),
			} {
				eventually(t, stream.Name+" has them all", func() bool { return stream.Count(t) >= len(want) })
				wantBodies(t, stream.Bodies(t), want)
			}
		}
	})
}

func TestAnEditOfTheStreamOrTheConsumerEndsTheConnection(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	writer, reader := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	target, _ := writer.openTarget()
	stream.Edit(t, func(config *jetstream.StreamConfig) { config.Description = "harmless" })
	must(t, target.Check(soon(t)))
	stream.Edit(t, func(config *jetstream.StreamConfig) {
		config.RePublish = &jetstream.RePublish{Source: ">", Destination: "again.>"}
	})
	wantError(t, target.Check(soon(t)), "settings", "changed")

	source, _ := reader.openSource()
	consumer, err := stream.Handle(t).Consumer(soon(t), ownConsumer)
	must(t, err)
	config := consumer.CachedInfo().Config
	config.HeadersOnly = true
	_, err = stream.Handle(t).UpdateConsumer(soon(t), config)
	must(t, err)
	publish(t, stream, "body")
	_, err = source.Receive(soon(t), roomy)
	wantError(t, err, "was edited")
	source, _ = reader.openSource()
	wantBodies(t, reader.takeBodies(source, 1), []string{"body"})
}

func TestTheServersDeleteMarkersAreNoMessages(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{AllowMsgTTL: true, SubjectDeleteMarkerTTL: time.Hour, MaxMsgsPerSubject: 1})
	stream.PublishMsgs(t, 1, func(int) *nats.Msg { return &nats.Msg{Header: nats.Header{jetstream.MsgTTLHeader: {"1s"}}} })
	eventually(t, "a marker has taken its place", func() bool { return stream.Info(t).State.LastSeq == 2 })
	publishElsewhere(t, stream, "next")
	b := newBridge(t, peer.URL("stream="+stream.Name))
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"next"})
}

func TestAMessageThatAStreamCanNeverTakeHoldsUpNoOther(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true, MaxBytes: 10000})
	b := newBridge(t, peer.URL("stream="+stream.Name))
	target, _ := b.openTarget()
	wantError(t, target.Screen(&message.Message{Subject: stream.Subject, Body: make([]byte, 10000)}), "max_bytes")
	items := b.items(1, 3)
	for i, subject := range []string{".a", ".a", ".b"} {
		items[i].Message.Subject = stream.Name + subject
	}
	if report := b.send(target, items); report.Results[1].Outcome != adapters.Refused || !errors.Is(report.Err, adapters.ErrSplit) {
		t.Fatalf("a second message for a subject that takes one: %+v", report)
	}
	target, _ = b.openTarget()
	b.deliver(target, items[2:])
	wantBodies(t, stream.Bodies(t), []string{"1", "3"})
}

func TestRepublishingThatBeginsWhileFerrySendsIsReported(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, busy := range []bool{false, true} {
		stream := peer.NewStream(t, jetstream.StreamConfig{AllowAtomicPublish: true})
		b := newBridge(t, stream.URL())
		target, _ := b.openTarget()
		b.deliver(target, b.items(1, 3))
		must(t, target.Check(soon(t)))
		stream.Edit(t, func(config *jetstream.StreamConfig) {
			config.RePublish = &jetstream.RePublish{Source: ">", Destination: "again.>"}
		})
		if busy {
			b.deliver(target, b.items(4, 6))
		}
		wantError(t, target.Check(soon(t)), "settings", "changed")
		if warned := b.warned(); strings.Contains(warned, "copies of up to 3 messages") != busy || !busy && warned != "" {
			t.Errorf("busy %t: warned %q", busy, warned)
		}
	}
}
