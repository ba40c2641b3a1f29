package nats

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestAStreamStaysItselfThoughItsCreationTimeChanges(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		type pair struct {
			stream         *natspeer.Stream
			writer, reader *bridge
		}
		var pairs []pair
		for _, retention := range retentions {
			stream := peer.NewStream(t, jetstream.StreamConfig{Retention: retention})
			pairs = append(pairs, pair{stream, newBridge(t, stream.URL()), newBridge(t, stream.URL())})
		}
		for round, upset := range []func(){
			func() {},
			func() {
				peer.Restart(t)
				for _, p := range pairs {
					p.stream.Edit(t, func(config *jetstream.StreamConfig) { config.MaxMsgs = 1000 })
				}
				peer.Restart(t)
			},
			func() {
				for _, p := range pairs {
					p.stream.Restore(t, p.stream.Backup(t, true))
				}
			},
		} {
			upset()
			for _, p := range pairs {
				first := 10*round + 1
				source, _ := p.reader.openSource()
				unanswered := len(p.writer.checkpoint.Unanswered)
				target, proof := p.writer.openTarget()
				wantOutcomes(t, proof, unanswered, 0, 0)
				p.writer.deliver(target, p.writer.items(first, first+4))
				p.writer.crashAfter(target, p.writer.items(first+5, first+9))
				from := max(first-5, 1)
				wantBodies(t, p.reader.takeBodies(source, first+5-from), numbers(from, first+4))
				must(t, source.Close())
				p.writer.wantNoWarning()
				p.reader.wantNoWarning()
			}
		}
	})
}

func TestAnOlderSnapshotIsReadOnFromItsEnd(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, withConsumers := range []bool{true, false} {
		stream := peer.NewStream(t, jetstream.StreamConfig{})
		b := newBridge(t, stream.URL())
		source, _ := b.openSource()
		publish(t, stream, numbers(1, 5)...)
		snapshot := stream.Backup(t, withConsumers)
		publish(t, stream, numbers(6, 10)...)
		b.take(source, 10)
		must(t, source.Close())
		stream.Restore(t, snapshot)
		publish(t, stream, numbers(11, 20)...)
		source, _ = b.openSource()
		wantBodies(t, b.takeBodies(source, 10), numbers(11, 20))
		wantError(t, errors.New(b.warned()), "gone back from message 10 to 5")
	}
}

func TestAnOlderStreamOfTheSameNameElsewhereIsReadWhole(t *testing.T) {
	_, other := newStream(t, jetstream.StreamConfig{})
	publish(t, other, numbers(1, 10)...)
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{Name: other.Name})
	publish(t, stream, "a", "b")
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	b.take(source, 2)
	b.link.Endpoint = endpoint(t, other.URL())
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 10), numbers(1, 10))
}

func TestAMirrorThatIsMadeAgainRepeatsNothing(t *testing.T) {
	peer, origin := newStream(t, jetstream.StreamConfig{})
	publish(t, origin, numbers(1, 5)...)
	mirror := peer.NewStream(t, jetstream.StreamConfig{Subjects: []string{}, Mirror: &jetstream.StreamSource{Name: origin.Name}})
	b := newBridge(t, peer.URL("stream="+mirror.Name))
	source, _ := b.openSource()
	b.take(source, 5)
	must(t, source.Close())

	snapshot := origin.Backup(t, false)
	origin.Delete(t)
	mirror.Delete(t)
	mirror.Create(t)
	source, err := b.adapter.OpenSource(soon(t), b.link)
	must(t, err)
	_, err = source.Recover(soon(t), b.checkpoint)
	wantError(t, err, "catch up")
	must(t, source.Close())

	origin.Restore(t, snapshot)
	publish(t, origin, "6")
	mirror.Delete(t)
	mirror.Create(t)
	eventually(t, "the mirror has caught up", func() bool { return mirror.Count(t) == 6 })
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"6"})
}

// The first release knew a stream by its creation time alone, which may have changed since.
func TestBookkeepingOfTheFirstReleaseIsTakenOver(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, drift := range []time.Duration{0, time.Hour} {
		stream := peer.NewStream(t, jetstream.StreamConfig{})
		reader, fresh, writer := newBridge(t, stream.URL()), newBridge(t, stream.URL()+"&start=new"), newBridge(t, stream.URL())
		fresh.link.Subscription = "fresh"
		for n := 1; n <= 8; n++ {
			_, err := peer.JetStream.Publish(soon(t), stream.Subject, fmt.Append(nil, n), jetstream.WithMsgID(fmt.Sprintf("ferry.%s.7.%d", shortHash(writer.link.Name), n)))
			must(t, err)
		}
		for _, name := range []string{ownConsumer, "fresh"} {
			_, err := stream.Handle(t).CreateConsumer(soon(t), jetstream.ConsumerConfig{
				Durable: name, Description: "read by ferry.test.b", Metadata: map[string]string{"ferry.journal": "journal"}, AckPolicy: jetstream.AckAllPolicy,
			})
			must(t, err)
		}
		fourth, err := stream.Handle(t).GetMsg(soon(t), 4)
		must(t, err)
		head := fmt.Sprintf(`{"stream":%q,"created":%q,`, stream.Name, stream.Info(t).Created.Add(-drift).Format(time.RFC3339Nano))
		reader.keep(fmt.Appendf(nil, `%s"filter":%q,"sequence":4,"newest":{"sequence":4,"time":%q}}`, head, stream.Subject, fourth.Time.Format(time.RFC3339Nano)))
		fresh.keep(fmt.Appendf(nil, `%s"filter":%q,"sequence":4}`, head, stream.Subject))
		writer.keep([]byte(head + `"floor":5}`))
		writer.checkpoint.Last, writer.checkpoint.Unanswered = writer.items(5, 5)[0].Mark, writer.items(6, 10)

		target, proof := writer.openTarget()
		wantOutcomes(t, proof, 3, 0, 2)
		writer.deliver(target, writer.items(9, 10))
		writer.wantNoWarning()
		for _, b := range []*bridge{reader, fresh} {
			source, _ := b.openSource()
			wantBodies(t, b.takeBodies(source, 6), numbers(5, 10))
			b.wantNoWarning()
		}
	}
}
