//go:build linux

package e2e

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestBatchLargerThanTheTopicTakesArrivesWhole(t *testing.T) {
	t.Parallel()
	source := limits.open(t)
	target, _ := newCluster(t).open(1, "max.message.bytes=1000000")
	source.publishBodies(source.next(1000, 3000))
	startFerry(t, source, target).expectDelivered(source, target)
}

func TestAddedPartitionsAreReadFromTheirStartEvenWithStartNew(t *testing.T) {
	t.Parallel()
	source, topic := newCluster(t).open(2)
	source.query += "&start=new"
	source.publish(10)
	target := limits.open(t)
	f := startFerry(t, source, target)
	f.awaitState("forwarding")

	// The records are there before Ferry can hear of their partitions.
	want := source.next(200, small)
	source.proxy.Silence()
	topic.Grow(t, 4)
	topic.PublishRecords(t, len(want), func(i int) *kgo.Record { return &kgo.Record{Partition: int32(i % 4), Value: []byte(want[i])} })
	source.proxy.Up()
	f.awaitSettled(len(want))
	f.stop()
	if got := slices.Sorted(slices.Values(target.take())); !slices.Equal(got, want) {
		t.Errorf("%+v", compare(want, got))
	}
}

func TestMessagesWithoutAKeyLandInOnePartitionInOrder(t *testing.T) {
	t.Parallel()
	for _, k := range []kind{classic, kafka} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			source := k.open(t)
			target, topic := newCluster(t).open(6)
			source.publish(500)
			startFerry(t, source, target, "batch: {size: 50}").expectDelivered(source, target)
			if used := slices.DeleteFunc(topic.Ends(t), func(end int64) bool { return end == 0 }); len(used) != 1 {
				t.Errorf("%d partitions have records", len(used))
			}
		})
	}
}

func TestRecordsThatRetentionRemovedUnreadAreAWarningOfTheGap(t *testing.T) {
	t.Parallel()
	source, topic := newCluster(t).open(1)
	target := limits.open(t)
	source.publish(10)
	f := startFerry(t, source, target)
	f.awaitSettled(10)
	f.stop()
	source.publish(50)
	topic.Trim(t, 0, 40)

	f.start()
	if s := f.awaitSettled(30); len(s.Warnings) != 1 || !hasAll(s.Warnings[0].Text, "gap of 30", topic.Name) {
		t.Errorf("want one warning of a gap of 30, got %+v", s.Warnings)
	}
	target.expect(slices.Delete(source.published, 10, 40))
}

func TestHolesFromCompactionAndMarkersAreNoGap(t *testing.T) {
	t.Parallel()
	c, target := clusterOn(t, kafkapeer.Start, "PLAIN"), limits.open(t) // which compacts when told
	source, topic := c.open(1, "cleanup.policy=compact")
	bodies := numbered(0, 5, small)
	write := func(client *kgo.Client, key string, i int) {
		topic.PublishWith(t, client, 1, func(int) *kgo.Record { return kgo.KeyStringRecord(key, bodies[i]) })
	}
	write(c.Client, "first", 0)
	f := startFerry(t, source, target)
	f.awaitSettled(1)
	f.stop()
	write(c.Client, "replaced", 1)
	write(c.Client, "replaced", 2)
	writer := c.NewClient(t, kgo.TransactionalID("writer"))
	must(t, writer.BeginTransaction())
	write(writer, "committed", 3)
	must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	write(c.Client, "last", 4)
	c.Fake(t).Compact()

	f.start()
	if s := f.awaitSettled(4); len(s.Warnings) > 0 {
		t.Errorf("warnings: %+v", s.Warnings)
	}
	target.expect(slices.Delete(bodies, 1, 2))
}

func TestUntilEmptyExitsOnATopicThatEndsInAMarker(t *testing.T) {
	t.Parallel()
	c, target, f := newCluster(t), limits.open(t), newFerry(t)
	source, topic := c.open(1)
	writer := c.NewClient(t, kgo.TransactionalID("writer:"+topic.Name))
	for _, committed := range []bool{true, false, true} {
		bodies := numbered(len(source.published), 100, small)
		must(t, writer.BeginTransaction())
		topic.PublishWith(t, writer, len(bodies), func(i int) *kgo.Record { return kgo.StringRecord(bodies[i]) })
		must(t, writer.EndTransaction(t.Context(), kgo.TransactionEndTry(committed)))
		topic.Count(t) // waits for the marker
		if source.published = append(source.published, bodies...); !committed {
			bodies = nil
		}
		if said := f.command(0, "run", "--from", source.url(), "--to", target.url(), "--until-empty"); hasAll(said, "gap") {
			t.Error("a marker was taken for a gap")
		}
		target.expect(bodies)
	}
}

func TestTimestampsReachKafkaAsTheSameInstantOrMakeADeadLetter(t *testing.T) {
	t.Parallel()
	source := classic.open(t)
	target, topic := newCluster(t).open(1, "message.timestamp.after.max.ms=3600000", "retention.ms=-1")
	began, past := time.Now().Truncate(time.Millisecond), time.Unix(1_700_000_000, 0)
	rabbitpeer.Shared(t, rabbitpeer.V3).Publish(t, "", source.name,
		amqp.Publishing{Body: []byte("past"), Timestamp: past},
		amqp.Publishing{Body: []byte("tomorrow"), Timestamp: began.Add(24 * time.Hour)},
		amqp.Publishing{Body: []byte("none")})
	f := startFerry(t, source, target)
	f.awaitSettled(3)

	records := topic.Records(t)
	if len(records) != 2 {
		t.Fatalf("%d records arrived, want 2", len(records))
	}
	if got := records[0].Timestamp; !got.Equal(past) {
		t.Errorf("%s arrived as %s", past, got)
	}
	if got := records[1].Timestamp; got.Before(began) || got.After(time.Now()) {
		t.Errorf("a message with no timestamp got %s, not the time of sending", got)
	}
	if l := f.deadLetters(); len(l) != 1 || l[0].Message.Body != "tomorrow" || l[0].Reason != "refused" || !hasAll(l[0].Detail, "timestamp") {
		t.Errorf("want one dead letter that blames the timestamp, got %+v", l)
	}
}
