package kafka

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// timedTopic has records that are named for their partition and their minute after zero.
func timedTopic(t *testing.T) (topic *kafkapeer.Topic, minute func(int) time.Time) {
	zero := time.Now().Add(-time.Hour).Truncate(time.Second)
	minute = func(n int) time.Time { return zero.Add(time.Duration(n) * time.Minute) }
	topic = best(t).NewTopic(t, 4)
	for partition, minutes := range [][]int{{1, 3, 5}, {1, 2}, {4, 2, 6}} {
		topic.PublishRecords(t, len(minutes), func(i int) *kgo.Record {
			return &kgo.Record{Partition: int32(partition), Timestamp: minute(minutes[i]), Value: fmt.Appendf(nil, "%c%d", 'a'+partition, minutes[i])}
		})
	}
	return topic, minute
}

func (k *taker) expectInAnyOrder(bodies ...string) {
	k.t.Helper()
	equal(k.t, "taken", bodies, slices.Sorted(slices.Values(bodiesOf(k.take(len(bodies))))))
}

func (k *taker) rewind(to time.Time) (adapters.Rewound, error) {
	return New(Options{}).(adapters.Rewinder).Rewind(k.ctx, k.link, k.checkpoint.State, to)
}

func TestStartAtATimeBeginsEachPartitionAtItsFirstRecordFromThen(t *testing.T) {
	topic, minute := timedTopic(t)
	var takers []*taker
	for at, want := range map[time.Time][]string{
		time.Unix(0, 0): {"a1", "a3", "a5", "b1", "b2", "c2", "c4", "c6"},
		minute(3):       {"a3", "a5", "c2", "c4", "c6"},
		minute(7):       nil,
	} {
		k := newTaker(t, topic.URL()+"&start="+at.In(time.FixedZone("", 3600)).Format(time.RFC3339))
		k.connect()
		k.expectInAnyOrder(want...)
		k.disconnect()
		takers = append(takers, k)
	}
	publish(t, topic, 1, "b-later")
	publish(t, topic, 3, "d-later")
	for _, k := range takers {
		k.connect()
		k.expectInAnyOrder("b-later", "d-later")
		equal(t, "warnings", "", k.warned())
	}
}

func TestStartThatIsMistypedOrYetToComeIsRefused(t *testing.T) {
	for start, words := range map[string]string{"2027-01-31T09:00:00": "no zone", "2027-01-31": "not a time", "yesterday": "oldest, new or a time", "": "or a time"} {
		_, err := New(Options{}).DescribeSource(adapters.Link{Endpoint: endpoint(t, "kafka://h?topic=t&start="+start)})
		mentions(t, fmt.Sprint(err), "start", words)
	}
	k := newTaker(t, best(t).NewTopic(t, 1).URL()+"&start=9000-01-01T00:00:00Z")
	_, err := New(Options{}).OpenSource(k.ctx, k.link)
	mentions(t, fmt.Sprint(err), "in the future")
	equal(t, "unfit", true, errors.As(err, new(adapters.UnfitError)))
}

func TestRewindTakesEachPartitionBackAndNoneForward(t *testing.T) {
	topic, minute := timedTopic(t)
	k := newTaker(t, topic.URL())
	k.connect()
	k.take(8)
	rewind := func(to int, want int64) {
		t.Helper()
		back, err := k.rewind(minute(to))
		must(t, err)
		equal(t, "messages", want, back.Messages)
		k.checkpoint.State = back.State
	}
	rewind(7, 0)
	rewind(3, 5)
	rewind(5, 0)
	k.connect()
	k.expectInAnyOrder("a3", "a5", "c2", "c4", "c6")

	topic.Trim(t, 0, 2)
	rewind(0, 6)
	k.connect()
	k.expectInAnyOrder("a5", "b1", "b2", "c2", "c4", "c6")
	equal(t, "warnings", "", k.warned())
}

func TestRewindRefusesAPositionThatIsNotOfThisTopic(t *testing.T) {
	topic, minute := timedTopic(t)
	k := newTaker(t, topic.URL())
	_, err := k.rewind(minute(0))
	mentions(t, fmt.Sprint(err), "yet to read", "start=TIME")
	k.connect()
	k.take(8)
	k.disconnect()
	topic.Delete(t)
	topic.Create(t)
	_, err = k.rewind(minute(0))
	mentions(t, fmt.Sprint(err), "re-created")
}
