package nats

import (
	"bytes"
	"context"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

// aged stands in for an old server: its greeting names another version.
type aged struct{ net.Conn }

func (a aged) Read(p []byte) (int, error) {
	n, err := a.Conn.Read(p)
	return copy(p, bytes.Replace(p[:n], []byte(`"version":"`+server.VERSION), []byte(`"version":"2.10.7`), 1)), err
}

func TestAServerThatIsTooOldIsRefusedByName(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL())
	b.adapter = New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return aged{conn}, err
	}})
	_, err := b.adapter.OpenSource(soon(t), b.link)
	wantUnfit(t, err, "NATS 2.10.7", "2.10.27 or later")
	_, err = b.adapter.OpenTarget(soon(t), b.link)
	wantUnfit(t, err, "NATS 2.10.7", "2.10.27 or later")
	b.link.Endpoint = endpoint(t, peer.URL("core=true&subject=plain"))
	b.openTarget()
}

// Before 2.12, a replicated stream remembers the id of a message that it has refused.
func TestARefusedMessageIsNotTakenForADuplicate(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.10", "2.11"} {
		t.Run(version, func(t *testing.T) {
			peer := natspeer.Start(t, natspeer.Options{Version: version, Cluster: true})
			stream := peer.NewStream(t, jetstream.StreamConfig{Replicas: 3, Duplicates: time.Hour})
			b := newBridge(t, stream.URL())
			target, _ := b.openTarget()
			for n := 1; n <= 10; n += 2 {
				publish(t, stream, "other")
				b.deliver(target, b.items(n, n+1))
			}
			stop := keepWriting(t, peer, stream.Subject)
			b.deliver(target, b.items(11, 200))
			stop()
			wantBodies(t, withoutOthers(stream.Bodies(t)), numbers(1, 200))

			full := peer.NewStream(t, jetstream.StreamConfig{Replicas: 3, Duplicates: time.Hour, MaxMsgs: 3, Discard: jetstream.DiscardNew})
			b = newBridge(t, full.URL())
			target, _ = b.openTarget()
			wantError(t, b.send(target, b.items(1, 10)).Err, "full")
			full.Edit(t, func(config *jetstream.StreamConfig) { config.MaxMsgs = -1 })
			target, _ = b.openTarget()
			b.deliver(target, b.items(4, 10))
			wantBodies(t, full.Bodies(t), numbers(1, 10))

			// The window alone knows these, and the first under its second id.
			consumed := peer.NewStream(t, jetstream.StreamConfig{Replicas: 3, Duplicates: time.Hour, Retention: jetstream.InterestPolicy})
			b = newBridge(t, consumed.URL())
			target, _ = b.openTarget()
			publish(t, consumed, "other")
			b.crashAfter(target, b.items(1, 10))
			_, proof := b.openTarget()
			wantOutcomes(t, proof, 10, 0, 0)
		})
	}
}

func TestEachVersionsWindowSettlesConsumedMessages(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, AllowRollup: true})
		b := newBridge(t, stream.URL())
		target, _ := b.openTarget()
		b.crashAfter(target, b.items(1, 10))
		b.checkpoint.Unanswered = b.items(1, 15)
		target, proof := b.openTarget()
		wantOutcomes(t, proof, 10, 0, 5)
		if b.deliver(target, b.items(11, 15)); stream.Info(t).State.LastSeq != 15 {
			t.Errorf("the stream took %d messages, want 15", stream.Info(t).State.LastSeq)
		}
	})
}
