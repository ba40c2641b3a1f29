package nats

import (
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/qos"
)

func storedAt(t *testing.T, stream *natspeer.Stream, sequence uint64) time.Time {
	m, err := stream.Handle(t).GetMsg(soon(t), sequence)
	must(t, err)
	return m.Time
}

// publishApart waits for each answer, so that no two messages have the same time.
func publishApart(t *testing.T, stream *natspeer.Stream, bodies ...string) {
	for _, body := range bodies {
		publish(t, stream, body)
	}
}

func (b *bridge) rewind(to time.Time) (adapters.Rewound, error) {
	return b.adapter.(adapters.Rewinder).Rewind(soon(b.t), b.link, b.checkpoint.State, to)
}

// readAll expects these bodies of a new connection, and no more.
func (b *bridge) readAll(t *testing.T, want ...string) {
	t.Helper()
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, len(want)), want)
	if backlog, err := source.Check(soon(t)); backlog != 0 || err != nil || b.warned() != "" {
		t.Fatalf("then a backlog of %d, %v, and the warnings %q", backlog, err, b.warned())
	}
	must(t, source.Close())
}

func (b *bridge) mustRewind(t *testing.T, to time.Time, want int64) {
	t.Helper()
	back, err := b.rewind(to)
	if err != nil || back.Messages != want || back.Fewer != "" {
		t.Fatalf("got %d messages (%q), %v; want %d", back.Messages, back.Fewer, err, want)
	}
	b.keep(back.State)
}

func TestStartAtATimeBeginsAtTheFirstMessageFromThen(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{})
		publishApart(t, stream, numbers(1, 6)...)
		second, fourth, sixth := storedAt(t, stream, 2), storedAt(t, stream, 4), storedAt(t, stream, 6)
		must(t, stream.Handle(t).DeleteMsg(soon(t), 1))
		must(t, stream.Handle(t).DeleteMsg(soon(t), 4))
		var readers []*bridge
		for at, want := range map[time.Time][]string{
			time.Unix(0, 0): {"2", "3", "5", "6"}, second: {"2", "3", "5", "6"}, second.Add(1): {"3", "5", "6"}, fourth: {"5", "6"}, sixth.Add(1): nil,
		} {
			b := newBridge(t, stream.URL()+"&start="+at.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano))
			b.link.Subscription += strconv.Itoa(len(readers))
			b.readAll(t, want...)
			readers = append(readers, b)
		}
		publish(t, stream, "later")
		for _, b := range readers {
			b.readAll(t, "later")
		}
	})
}

func TestRewindOutweighsTheConsumersAcksAndNeverGoesForward(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay} {
			stream := peer.NewStream(t, jetstream.StreamConfig{})
			publishApart(t, stream, numbers(1, 6)...)
			b := newBridge(t, stream.URL())
			b.checkpoint.Level = level
			b.readAll(t, numbers(1, 6)...)
			publish(t, stream, "7")
			b.mustRewind(t, storedAt(t, stream, 3), 4)
			b.mustRewind(t, storedAt(t, stream, 5), 0)

			// A crash before the recovery's state is stored.
			rewound := b.checkpoint.State
			source, _ := b.openSource()
			must(t, source.Close())
			b.checkpoint.State = rewound
			b.readAll(t, numbers(3, 7)...)

			must(t, stream.Handle(t).Purge(soon(t), jetstream.WithPurgeSequence(3)))
			must(t, stream.Handle(t).DeleteMsg(soon(t), 7))
			b.mustRewind(t, time.Unix(0, 0), 4)
			b.readAll(t, numbers(3, 6)...)
		}
	})
}

func TestRewindCountsOnlyWhatTheFilterMatches(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{})
		stream.Edit(t, func(c *jetstream.StreamConfig) { c.Subjects = append(c.Subjects, "other") })
		stream.PublishMsgs(t, 10, func(i int) *nats.Msg {
			return &nats.Msg{Subject: []string{stream.Subject, "other"}[i%2], Data: []byte(strconv.Itoa(i))}
		})
		b := newBridge(t, stream.URL())
		b.readAll(t, "0", "2", "4", "6", "8")
		publish(t, stream, "unread")
		b.mustRewind(t, time.Unix(0, 0), 5)
		wantBodies(t, stream.Consumers(t), []string{"ferry_test_b"})
		b.readAll(t, "0", "2", "4", "6", "8", "unread")
	})
}

func TestRewindGivesABoundWhereNoConsumerCanCount(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{MaxConsumers: 1})
	publish(t, stream, "1", "2", "3")
	b := newBridge(t, stream.URL())
	b.readAll(t, "1", "2", "3")
	must(t, stream.Handle(t).DeleteMsg(soon(t), 2))
	if back, err := b.rewind(time.Unix(0, 0)); err != nil || back.Messages != 3 || back.Fewer == "" {
		t.Errorf("got %d messages (%q), %v", back.Messages, back.Fewer, err)
	}
}

func TestOnlyALogIsReadFromATime(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	for retention, words := range map[jetstream.RetentionPolicy]string{jetstream.WorkQueuePolicy: "work queue", jetstream.InterestPolicy: "interest stream"} {
		url := peer.NewStream(t, jetstream.StreamConfig{Retention: retention}).URL()
		_, err := newBridge(t, url).rewind(time.Now())
		wantError(t, err, words, "no log")
		_, err = New(Options{}).OpenSource(soon(t), newBridge(t, url+"&start=2020-01-01T00:00:00Z").link)
		wantUnfit(t, err, words, "remove start")
	}
	_, err := newBridge(t, peer.URL("subject=s&core=true")).rewind(time.Now())
	wantError(t, err, "plain NATS", "no log")

	stream := peer.NewStream(t, jetstream.StreamConfig{})
	_, err = New(Options{}).OpenSource(soon(t), newBridge(t, stream.URL()+"&start=9000-01-01T00:00:00Z").link)
	wantUnfit(t, err, "in the future")
	_, err = New(Options{}).DescribeSource(newBridge(t, stream.URL()+"&start=2020-01-01T00:00:00").link)
	wantError(t, err, "start", "no zone")
	_, err = New(Options{}).DescribeTarget(newBridge(t, stream.URL()+"&start=2020-01-01T00:00:00Z").link)
	wantError(t, err, "only to a source")

	b := newBridge(t, stream.URL())
	_, err = b.rewind(time.Now())
	wantError(t, err, "yet to read", "start=TIME")
	publish(t, stream, "1")
	b.readAll(t, "1")
	stream.Delete(t)
	stream.Create(t)
	_, err = b.rewind(time.Now())
	wantError(t, err, "re-created")
}
