package kafka

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

func TestNewPartitionsAreReadFromTheirStartEvenWithStartNew(t *testing.T) {
	topic := best(t).NewTopic(t, 2)
	publish(t, topic, 0, "old")
	k := newTaker(t, topic.URL()+"&start=new")
	k.connect()
	topic.Grow(t, 4)
	publish(t, topic, 3, "a", "b")
	// With no Check, so that Receive must notice by itself.
	var got []string
	for len(got) < 2 {
		more, err := k.receive()
		must(t, err)
		got = append(got, bodiesOf(more)...)
	}
	equal(t, "taken", []string{"a", "b"}, got)

	k.disconnect()
	topic.Grow(t, 5)
	publish(t, topic, 4, "while away")
	k.connect()
	k.expect("while away")
	equal(t, "warnings", "", k.warned())
}

func TestStartNewIsPinnedAtTheFirstRecovery(t *testing.T) {
	topic := best(t).NewTopic(t, 1)
	publish(t, topic, 0, "old")
	k := newTaker(t, topic.URL()+"&start=new")
	k.connect()
	k.disconnect()
	publish(t, topic, 0, "new")
	k.connect()
	k.expect("new")
}

func TestEveryLevelResumesInsideABatch(t *testing.T) {
	topic := best(t).NewTopic(t, 1)
	publish(t, topic, 0, numbered(0, 10)...)
	for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay, qos.AtMostOnce} {
		k := newTaker(t, topic.URL())
		k.checkpoint.Level, k.limit.Messages = level, 3
		k.connect()
		first, err := k.receive()
		must(t, err)
		k.connect()
		k.expect(numbered(len(first), 10-len(first))...)
	}
}

func TestRetentionIsReportedAsAGapOfItsSize(t *testing.T) {
	topic := best(t).NewTopic(t, 2)
	publish(t, topic, 1, numbered(0, 10)...)
	topic.Trim(t, 1, 5)
	k := newTaker(t, topic.URL())
	k.connect()
	k.expect(numbered(5, 5)...)
	equal(t, "warnings about what went before the first start", "", k.warned())

	k.disconnect()
	publish(t, topic, 1, numbered(10, 40)...)
	topic.Trim(t, 1, 40)
	k.connect()
	k.expect(numbered(40, 10)...)
	mentions(t, k.warned(), "gap of 30", "partition 1", topic.Name)
	equal(t, "gaps", 1, strings.Count(k.warned(), "gap"))
}

func TestHolesFromCompactionAreNoGap(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 1, "cleanup.policy=compact")
	k := newTaker(t, topic.URL())
	k.connect()
	k.disconnect()
	// The first batch loses its tail, and the second all that it has.
	for n, batch := range []string{"abc", "bc", "bc", "d"} {
		topic.PublishRecords(t, len(batch), func(i int) *kgo.Record {
			return &kgo.Record{Key: []byte{batch[i]}, Value: fmt.Appendf(nil, "%c%d", batch[i], n)}
		})
	}
	fake.Compact()
	k.limit.Messages = 1
	k.connect()
	k.expect("a0", "b2", "c2", "d3")
	equal(t, "warnings", "", k.warned())
}

func TestOnlyCommittedRecordsAreTakenAndAMarkerEndsTheBacklog(t *testing.T) {
	peer := best(t)
	topic := peer.NewTopic(t, 1)
	begin := func(client *kgo.Client, bodies ...string) {
		must(t, client.BeginTransaction())
		topic.PublishWith(t, client, len(bodies), func(i int) *kgo.Record { return kgo.StringRecord(bodies[i]) })
	}
	a, b := peer.NewClient(t, kgo.TransactionalID(topic.Name+"a")), peer.NewClient(t, kgo.TransactionalID(topic.Name+"b"))
	begin(a, "aborted", "aborted")
	begin(b, "1", "2")
	publish(t, topic, 0, "3")
	must(t, a.EndTransaction(t.Context(), kgo.TryAbort))
	begin(a, "4")
	must(t, b.EndTransaction(t.Context(), kgo.TryCommit))
	begin(b, "aborted")
	must(t, a.EndTransaction(t.Context(), kgo.TryCommit))
	must(t, b.EndTransaction(t.Context(), kgo.TryAbort))
	begin(a, "5")

	k := newTaker(t, topic.URL())
	k.limit.Messages = 1
	// A new connection for each message resumes inside transactions too.
	var got []string
	for len(got) < 4 {
		k.connect()
		more, err := k.receive()
		must(t, err)
		got = append(got, bodiesOf(more)...)
	}
	equal(t, "taken", []string{"1", "2", "3", "4"}, got)
	k.expect()
	must(t, a.EndTransaction(t.Context(), kgo.TryCommit))
	k.expect("5")
	equal(t, "warnings", "", k.warned())
}

func TestARecreatedTopicIsReportedAndReadFromItsStart(t *testing.T) {
	peer := best(t)
	for _, connected := range []bool{false, true} {
		topic := peer.NewTopic(t, 1)
		k := newTaker(t, topic.URL()+"&start=new")
		k.limit.Ahead = 0
		k.connect()
		publish(t, topic, 0, "a", "b")
		k.expect("a", "b")
		topic.Delete(t)
		topic.Create(t)
		publish(t, topic, 0, numbered(0, 5)...) // past the old position
		if !connected {
			k.connect()
		}
		k.expect(numbered(0, 5)...)
		mentions(t, k.warned(), "re-created", topic.Name)
	}
}

func TestATruncatedPartitionIsReportedAndNotReadAgain(t *testing.T) {
	topic := best(t).NewTopic(t, 1)
	publish(t, topic, 0, "a", "b")
	k := newTaker(t, topic.URL())
	k.connect()
	k.expect("a", "b")
	k.checkpoint.State = []byte(strings.Replace(string(k.checkpoint.State), "[2]", "[9]", 1)) // as if 7 were lost
	k.connect()
	_, err := k.receive()
	must(t, err)
	mentions(t, k.warned(), "truncated", "offset 2", "up to 9")
	publish(t, topic, 0, "c")
	k.expect("c")
}

func TestAPositionInAnotherTopicIsNotUsed(t *testing.T) {
	peer := best(t)
	before, after := peer.NewTopic(t, 1), peer.NewTopic(t, 1)
	publish(t, before, 0, "a")
	publish(t, after, 0, "b", "c")
	k := newTaker(t, before.URL())
	k.connect()
	k.expect("a")
	k.link.Endpoint = endpoint(t, after.URL())
	k.connect()
	k.expect("b", "c")
	mentions(t, k.warned(), before.Name, after.Name, "again")
}

func TestSourceFollowsLeadersOnOneConnection(t *testing.T) {
	peer := start(t, kafkapeer.Options{Proxied: true})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 4)
	k := newTaker(t, topic.URL())
	k.connect()
	for round := range 8 {
		p := int32(round % 4)
		must(t, fake.MoveTopicPartition(topic.Name, p, (fake.LeaderFor(topic.Name, p)+1)%3))
		publish(t, topic, p, numbered(round*10, 10)...)
		k.expect(numbered(round*10, 10)...)
	}
	// A broker dies, and it is the one that Ferry asks about the others.
	dead := slices.Index(peer.Addresses, k.source.(*source).layout.Load().guide)
	must(t, fake.MoveTopicPartition(topic.Name, 0, int32(dead)))
	k.expect()
	peer.Proxies[dead].Down()
	for p := range int32(4) {
		must(t, fake.MoveTopicPartition(topic.Name, p, int32(dead+1)%3))
	}
	publish(t, topic, 0, "after")
	k.expect("after")
}

func TestSourceWaitsOutRoutineErrors(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 1)
	publish(t, topic, 0, "a")
	faults := []kfake.Fault{
		{Keys: keys(kmsg.FindCoordinator), Err: kerr.CoordinatorNotAvailable},
		{Keys: keys(kmsg.OffsetFetch), Err: kerr.CoordinatorLoadInProgress},
		{Keys: keys(kmsg.OffsetCommit), Err: kerr.NotCoordinator},
		{Keys: keys(kmsg.ListOffsets), Err: kerr.OffsetNotAvailable},
		{Keys: keys(kmsg.Fetch), Err: kerr.KafkaStorageError},
		{Keys: keys(kmsg.Fetch), Err: kerr.OffsetOutOfRange}, // from a leader that lags
		{Keys: keys(kmsg.Metadata), Topic: topic.Name, Partitions: []int32{0}, Err: kerr.LeaderNotAvailable},
	}
	handle := fake.Fault(faults...)
	k := newTaker(t, topic.URL())
	k.connect()
	k.expect("a")
	equal(t, "faults met", len(faults), handle.Hits())
	equal(t, "warnings", "", k.warned())
}

func TestAPartitionThatStaysInTroubleIsAnError(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 2)
	for fault, words := range map[*kerr.Error]string{kerr.NotLeaderForPartition: "Not Leader", kerr.TopicAuthorizationFailed: "allow the login"} {
		k := newTaker(t, topic.URL())
		k.link.Timeout = 2 * time.Second
		k.connect()
		handle := fake.Fault(kfake.Fault{Keys: keys(kmsg.Fetch), Topic: topic.Name, Partitions: []int32{1}, Err: fault, Count: -1})
		_, err := k.receive()
		mentions(t, fmt.Sprint(err), topic.Name, "partition 1", words)
		handle.Remove()
	}
}

func TestABusyPartitionStarvesNoOther(t *testing.T) {
	topic := start(t, kafkapeer.Options{Brokers: 1}).NewTopic(t, 2)
	for range 10 {
		publish(t, topic, 0, strings.Repeat("x", 2*smallestFetch))
	}
	publish(t, topic, 1, "quiet")
	k := newTaker(t, topic.URL())
	k.limit.Bytes = smallestFetch
	k.connect()
	equal(t, "the place of the quiet partition's record", 1, slices.Index(bodiesOf(k.take(11)), "quiet"))
}

func TestFetchesAskForTheLimitAcrossAllPartitions(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 300)
	topic.PublishRecords(t, 3000, func(i int) *kgo.Record { return &kgo.Record{Partition: int32(i % 300), Value: make([]byte, 1000)} })
	k := newTaker(t, topic.URL())
	k.limit.Bytes = 150_000
	greedy := fake.Fault(kfake.Fault{Keys: keys(kmsg.Fetch), Observe: true, Count: -1, When: func(req kmsg.Request) bool {
		return req.(*kmsg.FetchRequest).MaxBytes > 50_000
	}})
	k.connect()
	equal(t, "messages", 3000, len(k.take(3000)))
	equal(t, "fetches past a leader's share", 0, greedy.Hits())
}

func TestLagToolsSeeAcknowledgedPositions(t *testing.T) {
	topic := best(t).NewTopic(t, 2)
	publish(t, topic, 1, "a", "b")
	durable, passing := newTaker(t, topic.URL()), newTaker(t, topic.URL())
	passing.link.Durable = false
	for _, k := range []*taker{passing, durable} {
		k.connect()
		k.expect("a", "b")
	}
	passing.disconnect()
	eventually(t, "the position to show", func() bool { return topic.Committed(t, durable.link.Subscription)[1] == 2 })
	equal(t, "offsets without durable", nil, topic.Committed(t, passing.link.Subscription))
}

func TestAGroupThatRefusesPositionsStopsNothing(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 1)
	fault := fake.Fault(kfake.Fault{Keys: keys(kmsg.OffsetCommit), Err: kerr.GroupAuthorizationFailed, Count: -1})
	k := newTaker(t, topic.URL())
	var lasting testpeer.Warnings
	k.checkpoint.Level, k.link.Lasting = qos.DuplicateOkay, lasting.While
	k.connect()
	eventually(t, "a warning", func() bool { return lasting.Has("lag tools") })
	publish(t, topic, 0, "a")
	k.expect("a")
	fault.Remove()
	eventually(t, "the warning's end", func() bool { return !lasting.Has("lag tools") })
}

func TestAnotherStoresGroupIsAStrangerUntilItIsTakenOver(t *testing.T) {
	topic := best(t).NewTopic(t, 2)
	first, second := newTaker(t, topic.URL()), newTaker(t, topic.URL())
	second.link.Subscription = first.link.Subscription
	first.connect()
	mentions(t, second.connect().Stranger, "another store", first.link.Subscription)
	second.disconnect()
	equal(t, "after a stranger has looked", "", first.connect().Stranger)
	first.disconnect()

	second.checkpoint.TakeOver = true
	equal(t, "taking over", "", second.connect().Stranger)
	second.checkpoint.TakeOver = false
	equal(t, "after taking over", "", second.connect().Stranger)
	mentions(t, first.connect().Stranger, "another store")
}

func TestForgetLeavesAGroupsOtherTopics(t *testing.T) {
	peer := best(t)
	gone, kept := peer.NewTopic(t, 2), peer.NewTopic(t, 1)
	k := newTaker(t, kept.URL())
	k.connect()
	k.link.Endpoint = endpoint(t, gone.URL())
	k.connect()
	k.disconnect()
	equal(t, "offsets before", 2, len(gone.Committed(t, k.link.Subscription)))
	must(t, New(Options{}).Forget(k.ctx, k.link))
	equal(t, "offsets forgotten", 0, len(gone.Committed(t, k.link.Subscription)))
	equal(t, "offsets kept", 1, len(kept.Committed(t, k.link.Subscription)))
	gone.Delete(t)
	must(t, New(Options{}).Forget(k.ctx, k.link))
}

func TestForgetLeavesAGroupThatOnlySharesTheSubscriptionsName(t *testing.T) {
	peer := best(t)
	topic := peer.NewTopic(t, 1)
	k := newTaker(t, topic.URL())
	topic.Commit(t, k.link.Subscription, 7, "")
	must(t, New(Options{}).Forget(k.ctx, k.link))
	equal(t, "the application's offsets", 1, len(topic.Committed(t, k.link.Subscription)))
}

// Kafka writes one commit as one record batch, of at most message.max.bytes. Each offset's
// record has the group's name, so a long name shows what many partitions do.
func TestOffsetsThatOutgrowOneBatchAreCommittedAndForgotten(t *testing.T) {
	const partitions = 40
	topic := best(t).Topic(t, kafkapeer.NewName())
	k := newTaker(t, topic.URL()+fmt.Sprint("&create=true&replicas=1&partitions=", partitions))
	k.link.Subscription += strings.Repeat("x", 30_000)
	k.connect()
	k.disconnect()
	equal(t, "offsets", partitions, len(topic.Committed(t, k.link.Subscription)))
	k.forget()
	equal(t, "offsets after Forget", 0, len(topic.Committed(t, k.link.Subscription)))
}

func TestTheMostPartitionsAreReadAndCommittedInParts(t *testing.T) {
	peer := start(t, kafkapeer.Options{Brokers: 1, Fake: []kfake.Opt{kfake.SeedTopics(maxPartitions, "wide")}})
	var committed, largest atomic.Int64
	peer.Fake(t).ControlKey(int16(kmsg.OffsetCommit), func(req kmsg.Request) (kmsg.Response, error, bool) {
		n := int64(len(req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions))
		committed.Add(n)
		largest.Store(max(n, largest.Load()))
		return nil, nil, false
	})
	topic := peer.Topic(t, "wide")
	publish(t, topic, maxPartitions-1, "last")
	k := newTaker(t, topic.URL())
	k.connect()
	k.expect("last")
	eventually(t, "each offset, and then the one that has moved", func() bool { return committed.Load() > maxPartitions })
	equal(t, "offsets committed", maxPartitions+1, committed.Load())
	if largest.Load() > 5000 {
		t.Errorf("one commit had %d offsets", largest.Load())
	}
}
