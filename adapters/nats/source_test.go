package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/qos"
)

const ownConsumer = "ferry_test_b"

var retentions = []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy, jetstream.WorkQueuePolicy}

func newStream(t *testing.T, config jetstream.StreamConfig) (*natspeer.Peer, *natspeer.Stream) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	return peer, peer.NewStream(t, config)
}

func publishElsewhere(t *testing.T, stream *natspeer.Stream, bodies ...string) {
	t.Helper()
	stream.PublishMsgs(t, len(bodies), func(i int) *nats.Msg { return &nats.Msg{Subject: stream.Name + ".elsewhere", Data: []byte(bodies[i])} })
}

func (b *bridge) wantNoWarning() {
	b.t.Helper()
	if warned := b.warned(); warned != "" {
		b.t.Errorf("warned: %s", warned)
	}
}

// A reset stands in for a replica that lacks messages: the consumer passes them by.
func TestMessagesThatTheConsumerSkipsAreNotLost(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay} {
		for _, narrow := range []bool{false, true} {
			for _, skipTo := range []int{4, 6} {
				stream := peer.NewStream(t, jetstream.StreamConfig{})
				b := newBridge(t, peer.URL("stream="+stream.Name))
				if narrow {
					b = newBridge(t, stream.URL())
				}
				b.checkpoint.Level = level
				publish(t, stream, numbers(1, 5)...)
				source, _ := b.openSource()
				_, err := peer.Conn.Request("$JS.API.CONSUMER.RESET."+stream.Name+"."+ownConsumer, fmt.Appendf(nil, `{"seq":%d}`, skipTo), patience)
				must(t, err)
				if skipTo <= 5 {
					_, err = source.Receive(soon(t), roomy)
				} else {
					_, err = source.Check(soon(t))
				}
				wantError(t, err, "skipped message 1")
				must(t, source.Close())
				source, _ = b.openSource()
				wantBodies(t, b.takeBodies(source, 5), numbers(1, 5))
			}
		}
	}
}

func TestLateDeletesLeaveAnInterestStreamItsMessages(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	requests := make(chan *nats.Msg, 100)
	overheard, err := peer.Conn.ChanSubscribe("$JS.API.CONSUMER.DELETE.>", requests)
	must(t, err)
	b := newBridge(t, stream.URL())
	for connection := range 11 {
		source, _ := b.openSource()
		publish(t, stream, numbers(connection, connection)...)
		must(t, source.Close())
	}
	must(t, overheard.Unsubscribe())
	if len(requests) == 0 {
		t.Fatal("no delete was overheard")
	}
	for len(requests) > 0 {
		_, err := peer.Conn.Request((<-requests).Subject, nil, patience)
		must(t, err)
	}
	wantBodies(t, stream.Bodies(t), numbers(0, 10))
	wantBodies(t, consumers(t, stream, ""), []string{ownConsumer + "~generation11"})
}

func TestALinksNameIsNeverThatOfAnothersGeneration(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy})
	first, second := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	second.link.Subscription = consumerName(first.link) + generationSuffix + "2"
	for _, b := range []*bridge{first, second, first} {
		source, _ := b.openSource()
		must(t, source.Close())
	}
	if got := consumers(t, stream, ""); len(got) != 2 {
		t.Errorf("two links have the consumers %q", got)
	}
}

func TestInterestStreamWithRoomForOneConsumerNamesTheFix(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, MaxConsumers: 1})
	_, err := New(Options{}).OpenSource(soon(t), newBridge(t, stream.URL()).link)
	wantUnfit(t, err, "raise its max_consumers")
}

func TestGapIsReportedWithItsSize(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, retention := range retentions {
		for _, running := range []bool{false, true} {
			stream := peer.NewStream(t, jetstream.StreamConfig{Retention: retention, MaxMsgs: 10})
			b := newBridge(t, peer.URL("stream="+stream.Name))
			source, _ := b.openSource()
			publish(t, stream, numbers(1, 5)...)
			b.take(source, 5)
			if publish(t, stream, numbers(6, 45)...); !running {
				must(t, source.Close())
				source, _ = b.openSource()
			}
			wantBodies(t, b.takeBodies(source, 10), numbers(36, 45))
			if warned := b.warned(); !strings.HasPrefix(warned, "a gap of 30 messages") || len(b.warnings) != 1 {
				t.Errorf("%s, running %t: warned %q", retention, running, warned)
			}
		}
	}
}

func TestOtherSubjectsAndDeletedMessagesAreNoGap(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{MaxMsgs: 10})
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	publish(t, stream, "1")
	publishElsewhere(t, stream, "x", "x")
	publish(t, stream, "2")
	wantBodies(t, b.takeBodies(source, 2), numbers(1, 2))

	// The position follows the other subjects, so that their removal is no gap.
	publishElsewhere(t, stream, numbers(1, 30)...)
	eventually(t, "the position has moved", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		delivery, err := source.Receive(ctx, roomy)
		must(t, err)
		b.keep(delivery.State)
		backlog, err := source.Check(soon(t))
		if must(t, err); backlog != 0 {
			t.Fatalf("other subjects count as a backlog of %d", backlog)
		}
		return strings.Contains(string(b.checkpoint.State), `"sequence":34`)
	})
	must(t, source.Close())
	b.openSource()
	b.wantNoWarning()

	stream = peer.NewStream(t, jetstream.StreamConfig{})
	publish(t, stream, "1", "x", "2")
	must(t, stream.Handle(t).DeleteMsg(soon(t), 2))
	b = newBridge(t, peer.URL("stream="+stream.Name))
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 2), numbers(1, 2))
	b.wantNoWarning()
}

func TestRecreatedSourceIsReadFromItsStart(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	b := newBridge(t, stream.URL()+"&start=new")
	source, _ := b.openSource()
	publish(t, stream, numbers(1, 5)...)
	b.take(source, 5)
	stream.Delete(t)
	stream.Create(t)
	publish(t, stream, numbers(6, 15)...)
	_, err := source.Check(soon(t))
	wantError(t, err, stream.Name, "created again")
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 10), numbers(6, 15))
	wantError(t, errors.New(b.warned()), "re-created", "5 of its messages")
}

func TestStartNewIsPinnedAtTheFirstRecover(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{})
	publish(t, stream, "old")
	b := newBridge(t, stream.URL()+"&start=new")
	source, _ := b.openSource()
	must(t, source.Close())
	must(t, stream.Handle(t).DeleteConsumer(soon(t), ownConsumer))
	publish(t, stream, "new")
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 1), []string{"new"})

	queue := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	_, err := New(Options{}).OpenSource(soon(t), newBridge(t, queue.URL()+"&start=new").link)
	wantError(t, err, "work queue", "start=new")
}

func TestAnotherStoreIsAStrangerUntilItTakesOver(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	publish(t, stream, numbers(1, 10)...)
	b, fresh := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	source, _ := b.openSource()
	b.take(source, 4)

	fresh.checkpoint.Journal = "another"
	_, proof := fresh.openSource()
	wantError(t, errors.New(proof.Stranger), ownConsumer, "another store")
	wantBodies(t, b.takeBodies(source, 2), numbers(5, 6))

	fresh.checkpoint.TakeOver = true
	source, _ = fresh.openSource()
	wantBodies(t, fresh.takeBodies(source, 4), numbers(7, 10))
	wantBodies(t, consumers(t, stream, ""), []string{ownConsumer})
}

func TestSecondReaderStandsByWhileTheFirstRuns(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	ctx, cancel := context.WithCancel(t.Context())
	var receiver sync.WaitGroup
	defer receiver.Wait()
	defer cancel()
	receiver.Go(func() {
		if _, err := source.Receive(ctx, roomy); err != nil {
			t.Errorf("the first reader was disturbed: %v", err)
		}
	})
	eventually(t, "the first reader waits", func() bool {
		consumer, err := stream.Handle(t).Consumer(soon(t), ownConsumer)
		return err == nil && consumer.CachedInfo().NumWaiting > 0
	})
	twin, err := New(Options{}).OpenSource(soon(t), b.link)
	must(t, err)
	defer twin.Close()
	if _, err := twin.Recover(soon(t), b.checkpoint); !errors.Is(err, adapters.ErrLocked) {
		t.Fatalf("the second reader got %v", err)
	}
}

func TestLooseReaderWorksBesideABridgeAndLeavesNothing(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	publish(t, stream, numbers(1, 10)...)
	b, guest := newBridge(t, stream.URL()), newBridge(t, stream.URL())
	source, _ := b.openSource()
	b.take(source, 4)
	guest.link.Durable, guest.checkpoint.Journal = false, "guest"
	guestSource, _ := guest.openSource()
	wantBodies(t, guest.takeBodies(guestSource, 10), numbers(1, 10))
	must(t, guestSource.Close())
	wantBodies(t, b.takeBodies(source, 3), numbers(5, 7))
	wantBodies(t, consumers(t, stream, ""), []string{ownConsumer})

	consumer, err := stream.Handle(t).Consumer(soon(t), ownConsumer)
	must(t, err)
	if info := consumer.CachedInfo(); info.AckFloor.Stream != 7 || info.NumPending != 3 {
		t.Errorf("lag tools see %d read and %d waiting, want 7 and 3", info.AckFloor.Stream, info.NumPending)
	}
}

func TestStoredMessagesLeaveTheStreamThoughTheirAcksWereLost(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, retention := range retentions[1:] {
		stream := peer.NewStream(t, jetstream.StreamConfig{Retention: retention})
		b := newBridge(t, stream.URL())
		source, _ := b.openSource()
		publish(t, stream, numbers(1, 10)...)
		delivery, err := source.Receive(soon(t), adapters.Limit{Messages: 4, Bytes: 1 << 20, Ahead: 2})
		must(t, err)
		b.keep(delivery.State)
		must(t, source.Close())
		source, _ = b.openSource()
		stored := len(delivery.Messages)
		wantBodies(t, b.takeBodies(source, 10-stored), numbers(stored+1, 10))
		eventually(t, "the stream is empty", func() bool { return stream.Count(t) == 0 })
		b.wantNoWarning()
	}
}

func TestRedeliveryIsNeitherGivenNorAcknowledged(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	consumer, err := stream.Handle(t).Consumer(soon(t), ownConsumer)
	must(t, err)
	config := consumer.CachedInfo().Config
	config.AckWait = 20 * time.Millisecond
	_, err = stream.Handle(t).UpdateConsumer(soon(t), config)
	must(t, err)
	publish(t, stream, "1")
	held, err := source.Receive(soon(t), roomy)
	must(t, err)
	eventually(t, "it has come again and again", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if again, err := source.Receive(ctx, roomy); err != nil || len(again.Messages) > 0 || stream.Count(t) != 1 {
			t.Fatalf("got %d messages and %v; the stream holds %d", len(again.Messages), err, stream.Count(t))
		}
		info, err := consumer.Info(soon(t))
		return err == nil && info.Delivered.Consumer > 3
	})
	must(t, held.Ack(soon(t), adapters.Mark{}))
	eventually(t, "the stream is empty", func() bool { return stream.Count(t) == 0 })
}

func TestNewFilterOnAWorkQueueTakesWhatTheOldLeft(t *testing.T) {
	peer, stream := newStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	publishElsewhere(t, stream, "left")
	publish(t, stream, "stored")
	publishElsewhere(t, stream, "later")
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	delivery, err := source.Receive(soon(t), roomy)
	must(t, err)
	b.keep(delivery.State)
	must(t, source.Close())
	b.link.Endpoint = endpoint(t, peer.URL("stream="+stream.Name))
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 2), []string{"left", "later"})
	b.wantNoWarning()
}

func TestAcksCountWhereTheStateLagsBelowExactlyOnce(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	publish(t, stream, numbers(1, 10)...)
	b := newBridge(t, stream.URL())
	b.checkpoint.Level = qos.AtMostOnce
	source, proof := b.openSource()
	b.take(source, 4)
	must(t, source.Close())
	b.checkpoint.State = proof.State
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 6), numbers(5, 10))
}

func TestEmptyMessageWithAStatusHeaderIsTaken(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	stream.PublishMsgs(t, 1, func(int) *nats.Msg { return &nats.Msg{Header: nats.Header{statusHeader: {"404"}}} })
	publish(t, stream, "next")
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	wantBodies(t, b.takeBodies(source, 2), []string{"", "next"})
}

func TestPullsAreBoundedByBytes(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	publish(t, stream, slices.Repeat([]string{strings.Repeat("x", 10<<10)}, 100)...)
	source, _ := newBridge(t, stream.URL()).openSource()
	first, err := source.Receive(soon(t), adapters.Limit{Messages: 1000, Bytes: 25 << 10, Ahead: 2})
	must(t, err)
	rest, err := source.Drain(soon(t))
	must(t, err)
	if held := len(first.Messages) + len(rest.Messages); held == 0 || held > 8 {
		t.Errorf("holds %d messages of 10 KiB within 75 KiB", held)
	}
}

func TestDeletedConsumerAndStolenMessagesAreErrors(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	publish(t, stream, numbers(1, 3)...)
	b := newBridge(t, stream.URL())
	source, _ := b.openSource()
	must(t, stream.Handle(t).DeleteConsumer(soon(t), ownConsumer))
	_, err := source.Receive(soon(t), roomy)
	wantError(t, err, ownConsumer)

	source, _ = b.openSource()
	thief, err := stream.Handle(t).Consumer(soon(t), ownConsumer)
	must(t, err)
	_, err = thief.Next()
	must(t, err)
	_, err = source.Receive(soon(t), roomy)
	wantError(t, err, "did not arrive here")
	source, _ = b.openSource()
	wantBodies(t, b.takeBodies(source, 3), numbers(1, 3))
}

func TestPlainSourceReportsWhatItDrops(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	b := newBridge(t, peer.URL("core=true&subject=plain.>"))
	source, _ := b.openSource()
	const size = 512 << 10
	for range coreBuffer/size + 3 {
		must(t, peer.Conn.Publish("plain.a", make([]byte, size)))
		must(t, peer.Conn.Flush())
	}
	eventually(t, "the drops are reported", func() bool {
		_, err := source.Check(soon(t))
		must(t, err)
		return source.(*coreSource).reported == 3
	})
	wantError(t, errors.New(b.warned()), "plain.>", "dropped")
	if held, err := source.Drain(soon(t)); err != nil || len(held.Messages) != coreBuffer/size {
		t.Errorf("Drain gave %d messages and %v", len(held.Messages), err)
	}
	must(t, peer.Conn.Publish("plain.b", []byte("after")))
	wantBodies(t, b.takeBodies(source, 1), []string{"after"})
}

// readLostTail reads "1" and "2". It then stands in for a power failure that took those
// from 3 to last after Ferry had read them.
func (b *bridge) readLostTail(stream *natspeer.Stream, last uint64) {
	source, _ := b.openSource()
	publish(b.t, stream, "1", "2")
	b.take(source, 2)
	must(b.t, source.Close())
	stored, err := decodeState[position](b.checkpoint.State)
	must(b.t, err)
	stored.Newest.Sequence = last
	b.keep(encodeState(stored.at(last)))
}

func TestStreamThatWentBackLosesAndRepeatsNothing(t *testing.T) {
	peer, _ := newStream(t, jetstream.StreamConfig{})
	for _, retention := range retentions {
		for _, last := range []int{5, 20} {
			stream := peer.NewStream(t, jetstream.StreamConfig{Retention: retention})
			b := newBridge(t, stream.URL())
			b.readLostTail(stream, 10)
			publish(t, stream, numbers(3, last)...)
			source, _ := b.openSource()
			publish(t, stream, "next")
			got := b.takeBodies(source, 1)
			if wantError(t, errors.New(b.warned()), "gone back from message 10 to 2"); len(b.warnings) != 1 {
				t.Errorf("warned %q", b.warnings)
			}
			wantBodies(t, append(got, b.takeBodies(source, last-2)...), append(numbers(3, last), "next"))
		}
	}
}

// A bridge that runs until its source is empty ends only after an empty Drain.
func TestOtherSubjectsLeaveNothingToDrain(t *testing.T) {
	_, stream := newStream(t, jetstream.StreamConfig{})
	source, _ := newBridge(t, stream.URL()).openSource()
	publishElsewhere(t, stream, "x")
	_, err := source.Check(soon(t))
	must(t, err)
	if held, err := source.Drain(soon(t)); err != nil || held.Ack != nil {
		t.Errorf("Drain gave the state %s and %v", held.State, err)
	}
}

// A replica of an interest stream drops what is published before it has the consumer.
func TestEveryReplicaHasTheFirstConsumerOnceRecoverReturns(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{Cluster: true, Apart: true})
	stream := peer.NewStream(t, jetstream.StreamConfig{Retention: jetstream.InterestPolicy, Replicas: 3})
	follower, leader := stream.Follower(t)
	b := newBridge(t, "nats://"+leader+"?"+stream.Query())
	// The follower is frozen until Ferry asks how its new consumer is doing.
	var created, asked atomic.Bool
	b.adapter = New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return tapped{conn, func(request string) {
			switch {
			case strings.Contains(request, "CONSUMER.CREATE"):
				follower.Freeze()
				created.Store(true)
			case strings.Contains(request, "CONSUMER.INFO") && created.Load():
				follower.Thaw()
				asked.Store(true)
			}
		}}, err
	}})
	if b.openSource(); !asked.Load() {
		t.Fatal("Recover returned while a replica could not have the consumer")
	}
	must(t, stream.ConsumersAgree(soon(t)))
}

// tapped is a link that shows what is written before it passes it on.
type tapped struct {
	net.Conn
	see func(string)
}

func (c tapped) Write(p []byte) (int, error) {
	c.see(string(p))
	return c.Conn.Write(p)
}
