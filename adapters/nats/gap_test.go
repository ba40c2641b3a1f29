package nats

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestAGapShowsBehindAFilterOnEveryKindOfStream(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, retention := range retentions {
		stream := peer.NewStream(t, jetstream.StreamConfig{Retention: retention, MaxMsgs: 10})
		b := newBridge(t, stream.URL())
		source, _ := b.openSource()
		must(t, source.Close())
		publish(t, stream, numbers(1, 40)...)
		b.openSource()
		wantError(t, errors.New(b.warned()), "a gap of up to 30 messages")
	}
}

func TestOtherConsumersMakeNoGap(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, MaxMsgs: 100})
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	must(t, source.Close())
	publishElsewhere(t, stream, numbers(1, 40)...)
	b.openSource()
	b.wantNoWarning()
}

func TestADeletedConsumerOfAnInterestStreamIsAGap(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	must(t, source.Close())
	publish(t, stream, numbers(1, 7)...)
	must(t, stream.Handle(t).DeleteConsumer(soon(t), ownConsumer))
	b.openSource()
	wantError(t, errors.New(b.warned()), "a gap of up to 7 messages", ownConsumer)
}

func TestAGapShowsWithNoMessageBehindIt(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{})
	b := newBridge(t, peer.URL("stream="+stream.Name))
	source, _ := b.openSource()
	publish(t, stream, numbers(1, 7)...)
	must(t, stream.Handle(t).Purge(soon(t)))
	eventually(t, "the gap is reported", func() bool {
		_, err := source.Check(soon(t))
		must(t, err)
		return b.warned() != ""
	})
	publish(t, stream, "next")
	b.take(source, 1)
	if wantError(t, errors.New(b.warned()), "a gap of 7 messages"); len(b.warnings) != 1 {
		t.Errorf("warned %q", b.warnings)
	}
}

func TestMessagesThatNewerOnesReplaceAreAGap(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{MaxMsgsPerSubject: 1})
	publishElsewhere(t, stream, "stays")
	publish(t, stream, "before the bridge", "1")
	b := newBridge(t, peer.URL("stream="+stream.Name))
	source, _ := b.openSource()
	b.take(source, 2)
	b.wantNoWarning()
	must(t, source.Close())
	publish(t, stream, numbers(2, 5)...)
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"5"})
	wantError(t, errors.New(b.warned()), "a gap of 3 messages", "replaced")
}

func TestAStreamThatWentBackShowsThoughThePlaceLastReadIsEmpty(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL())
	b.readLostTail(stream, 5)
	publish(t, stream, "3", "4", "deleted", "5")
	must(t, stream.Handle(t).DeleteMsg(soon(t), 5))
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, 3), numbers(3, 5))
}
