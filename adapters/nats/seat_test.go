package nats

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestAStreamWhoseConsumersLeaveNoSeatIsRefusedBeforeItIsRead(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		for _, c := range []struct {
			config jetstream.StreamConfig
			fix    string
		}{
			{jetstream.StreamConfig{MaxConsumers: 1}, "max_consumers to 2"},
			{jetstream.StreamConfig{MaxConsumers: 2, Retention: jetstream.InterestPolicy}, "max_consumers to 3"},
			{jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}, `consumer "app" already takes`},
			{jetstream.StreamConfig{MaxConsumers: 2}, ""},
			{jetstream.StreamConfig{MaxConsumers: 3, Retention: jetstream.InterestPolicy}, ""},
		} {
			stream := peer.NewStream(t, c.config)
			addConsumer(t, stream, "app")
			b := newBridge(t, stream.URL())
			if c.fix != "" {
				_, err := b.adapter.OpenSource(soon(t), b.link)
				wantUnfit(t, err, c.fix)
				continue
			}
			for range 3 {
				source, _ := b.openSource()
				must(t, source.Close())
			}
		}
	})
}

func TestAWorkQueueHasASeatForEachSubject(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	_, err := stream.Handle(t).CreateConsumer(soon(t), jetstream.ConsumerConfig{Durable: "app", FilterSubjects: []string{stream.Name + ".a", stream.Name + ".b.*"}})
	must(t, err)
	b := newBridge(t, peer.URL("stream="+stream.Name+"&subject="+stream.Name+".b.c"))
	_, err = b.adapter.OpenSource(soon(t), b.link)
	wantUnfit(t, err, `consumer "app" already takes`)
	newBridge(t, peer.URL("stream="+stream.Name+"&subject="+stream.Name+".c")).openSource()
}

// "ferry check" may not know the name of the instance that runs beside it.
func TestAConsumerOfAFerryIsNoCauseForARefusal(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy, MaxConsumers: 1})
	newBridge(t, stream.URL()).openSource()
	check := newBridge(t, stream.URL())
	check.link.Name, check.link.Subscription = "ferry.check.b", "ferry.check.b"
	source, err := check.adapter.OpenSource(soon(t), check.link)
	must(t, err)
	must(t, source.Close())
}

func TestACrashBetweenTwoGenerationsLeavesRoomForTheNext(t *testing.T) {
	onEachVersion(t, func(t *testing.T, peer *natspeer.Peer) {
		stream := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, MaxConsumers: 2})
		b := newBridge(t, stream.URL())
		source, _ := b.openSource()
		publish(t, stream, numbers(1, 10)...)
		b.take(source, 4)
		must(t, source.Close())
		first, err := stream.Handle(t).Consumer(soon(t), ownConsumer)
		must(t, err)
		config := first.CachedInfo().Config
		config.Name, config.Durable, config.OptStartSeq = ownConsumer+"~generation2", ownConsumer+"~generation2", 5
		_, err = stream.Handle(t).CreateConsumer(soon(t), config)
		must(t, err)

		source, _ = b.openSource()
		wantBodies(t, b.takeBodies(source, 6), numbers(5, 10))
		wantBodies(t, consumers(t, stream, ""), []string{ownConsumer + "~generation3"})
		b.wantNoWarning()
	})
}

func TestALoginThatMayNotListConsumersStillTakesItsSeat(t *testing.T) {
	t.Parallel()
	peer := withUsers(t, func(o *server.Options) {
		o.Users = append(o.Users, &server.User{Username: "ferry", Password: "f", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{"$JS.API.CONSUMER.NAMES.>"}},
		}})
	})
	stream := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	_, err := stream.Handle(t).CreateConsumer(soon(t), jetstream.ConsumerConfig{Durable: "app", FilterSubject: stream.Name + ".other"})
	must(t, err)
	publish(t, stream, "1")
	b := newBridge(t, "nats://ferry:f@"+peer.Addresses[0]+"?"+stream.Query())
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"1"})
}
