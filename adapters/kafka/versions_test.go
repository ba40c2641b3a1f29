package kafka

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

// The newest versions that other brokers offer, where those differ from Kafka 2.8's. They lack those of none.
var (
	redpanda  = map[kmsg.Key]int16{kmsg.Produce: 7, kmsg.Fetch: 11, kmsg.ListOffsets: 4, kmsg.Metadata: 7, kmsg.AddPartitionsToTxn: 1, kmsg.AddOffsetsToTxn: 1}
	eventHubs = map[kmsg.Key]int16{
		kmsg.Produce: 7, kmsg.Fetch: 6, kmsg.ListOffsets: 2, kmsg.Metadata: 5, kmsg.OffsetCommit: 3, kmsg.OffsetFetch: 3, kmsg.FindCoordinator: 1,
		kmsg.CreateTopics: 2, kmsg.InitProducerID: none, kmsg.AddPartitionsToTxn: none, kmsg.AddOffsetsToTxn: none, kmsg.TxnOffsetCommit: none,
		kmsg.EndTxn: none, kmsg.OffsetDelete: none, kmsg.DescribeConfigs: none,
	}
)

// offering is a kfake that offers no more than these.
func offering(newest map[kmsg.Key]int16) kafkapeer.Options {
	versions := kversion.V2_8_0()
	for key, version := range newest {
		versions.SetMaxKeyVersion(int16(key), version)
	}
	return kafkapeer.Options{Fake: []kfake.Opt{kfake.MaxVersions(versions)}}
}

func TestRedpandasVersionsKeepTheContract(t *testing.T) {
	h := harness(t, start(t, offering(redpanda)), adapters.Login{})
	t.Run("source", func(t *testing.T) { adaptertest.Source(t, h) })
	t.Run("target", func(t *testing.T) { adaptertest.Target(t, h) })
}

func TestOlderVersionsWorkAtTheLevelThatTheyCanKeep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options kafkapeer.Options
		best    qos.Level
	}{
		"Kafka 2.8":  {offering(nil), qos.ExactlyOnce},
		"Kafka 2.5":  {kafkapeer.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_5_0())}}, qos.ExactlyOnce},
		"Kafka 2.1":  {kafkapeer.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_1_0())}}, qos.DuplicateOkay},
		"Redpanda":   {offering(redpanda), qos.ExactlyOnce},
		"Event Hubs": {offering(eventHubs), qos.DuplicateOkay},
	} {
		t.Run(name, func(t *testing.T) {
			topic := start(t, c.options).Topic(t, "orders")
			s, k := newSender(t, topic.URL()+"&create=true&partitions=2&replicas=1"), newTaker(t, topic.URL())
			s.checkpoint.Level = c.best
			s.connect()
			equal(t, "the target's best", c.best, s.target.Caps().Best)
			equal(t, "has an obstacle", c.best != qos.ExactlyOnce, s.target.Caps().Obstacle != "")
			for first := 0; first < 9; first += 3 {
				s.send(messagesOf(numbered(first, 3))...)
				k.connect()
				k.expect(numbered(first, 3)...)
			}
			k.disconnect()
			equal(t, "arrived", numbered(0, 9), topic.Bodies(t))
			equal(t, "offsets", 2, len(topic.Committed(t, k.link.Subscription)))
			k.forget()
			s.forget()
			equal(t, "offsets after Forget", nil, topic.Committed(t, k.link.Subscription))
			equal(t, "warnings", "", k.warned())
		})
	}
}

func TestKafkaBefore21IsRefusedByName(t *testing.T) {
	old := start(t, kafkapeer.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_0_0())}})
	_, err := New(Options{}).OpenSource(t.Context(), adapters.Link{Endpoint: endpoint(t, old.URL("topic=t"))})
	mentions(t, fmt.Sprint(err), "Produce", "Kafka 2.1 or later")
	equal(t, "unfit", true, errors.As(err, new(adapters.UnfitError)))
}

func TestWithoutAProducerIDAnUnansweredBatchIsNotSentAgain(t *testing.T) {
	peer := start(t, offering(eventHubs))
	topic := peer.NewTopic(t, 1)
	s := newSender(t, topic.URL())
	s.checkpoint.Level = qos.AtMostOnce
	s.connect()
	peer.Fake(t).Fault(kfake.Fault{Keys: keys(kmsg.Produce), Err: kerr.RequestTimedOut})
	equal(t, "outcomes", []adapters.Outcome{unknown}, outcomes(s.offer(message.Message{})))
}

func TestWithoutTopicIDsARecreatedTopicShowsByItsRecords(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]map[kmsg.Key]int16{"Redpanda": redpanda, "Event Hubs": eventHubs} {
		t.Run(name, func(t *testing.T) {
			topic := start(t, offering(versions)).Topic(t, "orders")
			fill := func(at int64, bodies ...string) {
				s := newSender(t, topic.URL()+"&create=true&partitions=1&replicas=1")
				s.checkpoint.Level = qos.DuplicateOkay
				s.connect()
				topic.PublishWith(t, topic.NewClient(t, kgo.DisableIdempotentWrite()), len(bodies), func(i int) *kgo.Record {
					return &kgo.Record{Value: []byte(bodies[i]), Timestamp: time.UnixMilli(at)}
				})
			}
			fill(1000, "a", "b")
			k := newTaker(t, topic.URL())
			k.connect()
			k.expect("a", "b")
			k.disconnect()

			// The record that would be compared is gone, which is no sign of anything.
			topic.Trim(t, 0, 2)
			fill(2000, "c")
			k.connect()
			k.expect("c")
			k.disconnect()
			equal(t, "warnings", "", k.warned())

			topic.Delete(t)
			fill(3000, numbered(0, 5)...)
			k.connect()
			k.expect(numbered(0, 5)...)
			mentions(t, k.warned(), "re-created", "offset 2")
			var stored position
			must(t, json.Unmarshal(k.checkpoint.State, &stored))
			equal(t, "stamps", []int64{3000}, stored.Stamps)
		})
	}
}

// To a client, a topic that is created again with the same first records is one that was truncated.
func TestWithoutTopicIDsATruncatedPartitionRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, after := range map[string][]int64{"shorter": {1, 2}, "shorter by one": {1, 2, 8}, "grown again": {1, 2, 8, 9, 10, 3}} {
		t.Run(name, func(t *testing.T) {
			topic := start(t, offering(redpanda)).Topic(t, "orders")
			refill(t, topic, 1, 1, 2, 5, 4)
			k := newTaker(t, topic.URL())
			k.connect()
			k.expect("1", "2", "5", "4")
			k.disconnect()
			topic.Delete(t)
			refill(t, topic, 1, after...)
			k.limit.Messages = 1
			var taken []string
			for len(taken) < len(after) {
				k.connect()
				more, err := k.receive()
				must(t, err)
				for i := range more {
					flaw, _ := adapters.TakeFlaw(&more[i])
					taken = append(taken, string(more[i].Body)+string(flaw))
				}
			}
			equal(t, "taken", []string{"1in-doubt", "2in-doubt", "8", "9", "10", "3"}[:len(after)], taken)
			mentions(t, k.warned(), "truncated", "dead letters")
		})
	}
}

func TestWithoutTopicIDsARecreatedTopicShowsThoughNoRecordReadIsLeft(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start   string
		trimmed bool
	}{"none was read": {"new", false}, "none was there": {"oldest", true}, "retention took them": {"", true}} {
		t.Run(name, func(t *testing.T) {
			topic := start(t, offering(redpanda)).Topic(t, "orders")
			refill(t, topic, 1, 1, 2)
			k := newTaker(t, topic.URL()+"&start="+cmp.Or(c.start, "oldest"))
			if c.start == "" {
				k.connect()
				k.expect("1", "2")
				k.disconnect()
			}
			if c.trimmed {
				topic.Trim(t, 0, 2)
			}
			k.connect()
			more, err := k.receive()
			must(t, err)
			equal(t, "taken", nil, bodiesOf(more))
			k.disconnect()
			equal(t, "warnings", "", k.warned())

			topic.Delete(t)
			refill(t, topic, 1, 3, 4, 5)
			k.connect()
			k.expect("3", "4", "5")
			mentions(t, k.warned(), "re-created", "offset 1")
		})
	}
}

// A broker sends a batch whole, with the records that lie before the log's start.
func TestWithoutTopicIDsAGapThatEndsInsideABatchIsOnlyAGap(t *testing.T) {
	topic := start(t, offering(redpanda)).NewTopic(t, 1)
	k := newTaker(t, topic.URL())
	k.connect()
	k.disconnect()
	s := newSender(t, topic.URL())
	s.checkpoint.Level = qos.DuplicateOkay
	s.connect()
	s.send(messagesOf([]string{"a", "b", "c"})...)
	topic.Trim(t, 0, 2)
	k.connect()
	k.expect("c")
	mentions(t, k.warned(), "a gap of 2")
	equal(t, "warnings", 1, len(k.warnings))
}

// refill creates a topic, with a record in partition 0 for each timestamp.
func refill(t *testing.T, topic *kafkapeer.Topic, partitions int, stamps ...int64) {
	newSender(t, fmt.Sprintf("%s&create=true&partitions=%d&replicas=1", topic.URL(), partitions)).connect()
	topic.PublishWith(t, topic.NewClient(t, kgo.DisableIdempotentWrite()), len(stamps), func(i int) *kgo.Record {
		return &kgo.Record{Value: fmt.Append(nil, stamps[i]), Timestamp: time.UnixMilli(stamps[i])}
	})
}

func TestWithoutTopicIDsATopicMayComeBackWithFewerPartitions(t *testing.T) {
	topic := start(t, offering(redpanda)).Topic(t, "orders")
	refill(t, topic, 3, 1)
	k := newTaker(t, topic.URL())
	k.connect()
	k.expect("1")
	k.disconnect()
	topic.Delete(t)
	refill(t, topic, 1, 2, 3)
	k.connect()
	k.expect("2", "3")
}

func TestALoginThatMayNotBeIdempotentSendsBelowExactlyOnce(t *testing.T) {
	peer := start(t, kafkapeer.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_1_0())}})
	topic := peer.NewTopic(t, 1)
	peer.Fake(t).Fault(kfake.Fault{Keys: keys(kmsg.InitProducerID), Err: kerr.ClusterAuthorizationFailed})
	s := newSender(t, topic.URL())
	s.checkpoint.Level = qos.DuplicateOkay
	s.connect()
	s.send(messagesOf(numbered(0, 3))...)
	equal(t, "arrived", numbered(0, 3), topic.Bodies(t))
}

func TestARecordThatKafka21CallsCorruptIsRefused(t *testing.T) {
	peer := start(t, kafkapeer.Options{Fake: []kfake.Opt{kfake.MaxVersions(kversion.V2_1_0())}})
	s := newSender(t, peer.NewTopic(t, 1).URL())
	s.checkpoint.Level = qos.DuplicateOkay
	s.connect()
	peer.Fake(t).Fault(kfake.Fault{Keys: keys(kmsg.Produce), Err: kerr.CorruptMessage})
	equal(t, "outcomes", []adapters.Outcome{refused}, outcomes(s.offer(message.Message{})))
	s.send(message.Message{})
}

func TestKafka39(t *testing.T) {
	t.Parallel()
	peer := kafkapeer.Own(t, kafkapeer.Setup{Version: kafkapeer.V3, Brokers: 1}).Peer(t, kafkapeer.Options{SASL: "SCRAM-SHA-512"})
	h := harness(t, peer, byPassword)
	t.Run("source", func(t *testing.T) { adaptertest.Source(t, h) })
	t.Run("target", func(t *testing.T) { adaptertest.Target(t, h) })
	t.Run("configs", func(t *testing.T) { expectDecided(t, peer) })
}
