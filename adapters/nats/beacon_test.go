package nats

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestAPublishThatOutlastsTheWindowArrivesOnce(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	// No message to a stream that republishes expects a sequence.
	stream := peer.NewStream(t, jetstream.StreamConfig{Duplicates: shortWindow, RePublish: &jetstream.RePublish{Source: ">", Destination: "again.>"}})
	proxy := testnet.NewProxy(t, peer.Addresses[0])
	b := newBridge(t, "nats://"+proxy.Address+"?"+stream.Query())
	target, _ := b.openTarget()
	b.deliver(target, b.items(1, 1))
	proxy.HoldRequests()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	unknown := count(target.Send(ctx, b.items(2, 2))(), adapters.Unknown)
	must(t, target.Close())
	b.checkpoint.Unanswered = b.items(2, 2)

	next, err := b.adapter.OpenTarget(soon(t), b.link)
	must(t, err)
	defer next.Close()
	if _, err := next.Recover(soon(t), b.checkpoint); !errors.Is(err, adapters.ErrLocked) {
		t.Fatalf("beside a connection with a publish on its way, Recover gave %v", err)
	}
	proxy.Release()
	eventually(t, "the old connection is gone", func() bool { return proxy.Stragglers() == 0 && stream.Count(t) == 1+unknown })
	_, proof := b.openTarget()
	wantOutcomes(t, proof, unknown, 0, 1-unknown)
}

// The server's pings would take minutes to end a connection on which nothing moves.
func TestAConnectionThatWentSilentIsEndedAtTheWriteDeadline(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Configure: func(o *server.Options) { o.WriteDeadline = time.Second }})
	stream := peer.NewStream(t, jetstream.StreamConfig{Duplicates: shortWindow, RePublish: &jetstream.RePublish{Source: ">", Destination: "again.>"}})
	proxy := testnet.NewProxy(t, peer.Addresses[0])
	b := newBridge(t, "nats://"+proxy.Address+"?"+stream.Query())
	target, _ := b.openTarget()
	b.deliver(target, b.items(1, 1))
	proxy.HoldRequests()
	proxy.HoldAnswers()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	target.Send(ctx, b.items(2, 2))()
	must(t, target.Close())
	b.checkpoint.Unanswered = b.items(2, 2)

	eventually(t, "the next connection need not stand by", func() bool {
		next, err := b.adapter.OpenTarget(soon(t), b.link)
		must(t, err)
		defer next.Close()
		if _, err = next.Recover(soon(t), b.checkpoint); !errors.Is(err, adapters.ErrLocked) {
			must(t, err)
		}
		return err == nil
	})
	proxy.Release()
	eventually(t, "the held publish is through", func() bool { return proxy.Stragglers() == 0 })
	target, proof := b.openTarget()
	wantOutcomes(t, proof, 0, 0, 1)
	b.deliver(target, b.items(2, 2))
	wantBodies(t, stream.Bodies(t), numbers(1, 2))
}

func TestAListenerToAllSubjectsLocksNobodyOut(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{})
	_, err := peer.Conn.Subscribe(">", func(*nats.Msg) {})
	must(t, errors.Join(err, peer.Conn.Flush()))
	b := newBridge(t, stream.URL())
	target, _ := b.openTarget()
	b.crashAfter(target, b.items(1, 3))
	_, proof := b.openTarget()
	wantOutcomes(t, proof, 3, 0, 0)
}

func TestARecoveryThatRunsOutOfTimeGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	stream := peer.NewStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL())
	target, _ := b.openTarget()
	b.crashAfter(target, b.items(1, 10))
	b.checkpoint.Unanswered = b.items(1, 15)
	publish(t, stream, numbers(1, 10*headerBatch)...)

	// Each try ends after its third request for headers, of the ten that it would take.
	tries := 0
	var proof adapters.Proof
	eventually(t, "a recovery finishes", func() bool {
		ctx, cancel := context.WithCancel(soon(t))
		defer cancel()
		requests := 0
		overheard, err := peer.Conn.Subscribe("$JS.API.CONSUMER.MSG.NEXT.>", func(*nats.Msg) {
			if requests++; requests == 3 {
				cancel()
			}
		})
		must(t, errors.Join(err, peer.Conn.Flush()))
		defer func() { _ = overheard.Unsubscribe() }()
		target, err := b.adapter.OpenTarget(ctx, b.link)
		must(t, err)
		defer target.Close()
		tries++
		proof, err = target.Recover(ctx, b.checkpoint)
		return err == nil
	})
	if wantOutcomes(t, proof, 10, 0, 5); tries > 12 {
		t.Errorf("it took %d tries", tries)
	}
}
