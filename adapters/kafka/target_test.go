package kafka

import (
	"bytes"
	"crypto/rand"
	"errors"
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

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

const (
	accepted, refused = adapters.Accepted, adapters.Refused
	tryLater, unknown = adapters.TryLater, adapters.Unknown
)

// atEachLevel runs a test with transactions and without.
func atEachLevel(t *testing.T, open func(testing.TB, kafkapeer.Options) *kafkapeer.Peer, test func(*testing.T, *kafkapeer.Peer, func(url string) *sender)) {
	t.Parallel()
	for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay} {
		t.Run(level.String(), func(t *testing.T) {
			t.Parallel()
			test(t, open(t, kafkapeer.Options{}), func(url string) *sender {
				s := newSender(t, url)
				s.checkpoint.Level = level
				s.connect()
				return s
			})
		})
	}
}

func padded(n, size int) []string {
	bodies := numbered(0, n)
	for i := range bodies {
		bodies[i] += strings.Repeat(".", size)
	}
	return bodies
}

func TestBatchesAreCutToTheTopicsLimit(t *testing.T) {
	atEachLevel(t, kafkapeer.Best, func(t *testing.T, peer *kafkapeer.Peer, connect func(string) *sender) {
		for _, limit := range []string{"1000000", "20000"} {
			topic, bodies := peer.NewTopic(t, 1, "max.message.bytes="+limit), padded(1000, 3000)
			connect(topic.URL()).send(messagesOf(bodies)...)
			equal(t, "arrived", bodies, topic.Bodies(t))
		}
	})
}

func TestScreenRefusesExactlyWhatIsTooLarge(t *testing.T) {
	topic := best(t).NewTopic(t, 1, "max.message.bytes=5000")
	s := newSender(t, topic.URL())
	s.connect()
	m := message.Message{Body: make([]byte, 5000), Timestamp: time.UnixMilli(time.Now().UnixMilli())}
	mentions(t, fmt.Sprint(s.target.Screen(&m)), "5000", "max.message.bytes")
	for s.target.Screen(&m) != nil {
		m.Body = m.Body[1:]
	}
	s.send(m)
	m.Body = append(m.Body, 0)
	equal(t, "the broker's word on one more byte", []adapters.Outcome{refused}, outcomes(s.offer(m)))

	packed := newSender(t, topic.URL()+"&compression=zstd")
	packed.connect()
	packed.send(message.Message{Body: make([]byte, 100_000)})
	_, _ = rand.Read(m.Body)
	mentions(t, fmt.Sprint(packed.target.Screen(&m)), "max.message.bytes")
}

func TestWithoutSeeingTheConfigOnlyARecordThatFailsAloneIsRefused(t *testing.T) {
	atEachLevel(t, kafkapeer.Start, func(t *testing.T, peer *kafkapeer.Peer, connect func(string) *sender) {
		peer.Fake(t).Fault(kfake.Fault{Keys: keys(kmsg.DescribeConfigs), Err: kerr.TopicAuthorizationFailed, Count: -1})
		topic, bodies := peer.NewTopic(t, 1, "max.message.bytes=20000"), padded(50, 3000)
		s := connect(topic.URL())
		s.send(messagesOf(bodies)...)

		s.connect()
		first := s.target.Send(s.ctx, s.items(messagesOf([]string{"before", strings.Repeat("x", 30000), "after"})...))
		second := s.target.Send(s.ctx, s.items(messagesOf([]string{"later"})...))
		report, before := first(), tryLater
		if s.checkpoint.Level != qos.ExactlyOnce {
			bodies, before = append(bodies, "before"), accepted
		}
		equal(t, "outcomes", []adapters.Outcome{before, refused, tryLater}, outcomes(report))
		mentions(t, report.Results[1].Reason, "size", "max.message.bytes")
		equal(t, "the batch behind", []adapters.Outcome{tryLater}, outcomes(second()))
		equal(t, "arrived", bodies, topic.Bodies(t))
	})
}

func TestNoProofPassesARefusalOnItsConnection(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	s := newSender(t, peer.NewTopic(t, 1).URL())
	s.connect()
	peer.Fake(t).Fault(kfake.Fault{Keys: keys(kmsg.Produce), Err: kerr.InvalidRecord})
	report := s.offer(message.Message{})
	must(t, report.Err)
	equal(t, "alone", []adapters.Outcome{refused}, outcomes(report))
	equal(t, "next", []adapters.Outcome{tryLater}, outcomes(s.offer(message.Message{})))
	equal(t, "proof", []adapters.Mark{adapters.Origin()}, s.connect().Marks)
}

func TestARefusalWithoutACulpritAsksForASplit(t *testing.T) {
	atEachLevel(t, kafkapeer.Start, func(t *testing.T, peer *kafkapeer.Peer, connect func(string) *sender) {
		s := connect(peer.NewTopic(t, 1).URL())
		peer.Fake(t).Fault(kfake.Fault{Keys: keys(kmsg.Produce), Err: kerr.InvalidRecord})
		report := s.offer(message.Message{}, message.Message{})
		equal(t, "outcomes", []adapters.Outcome{tryLater, tryLater}, outcomes(report))
		equal(t, "asks for a split", true, errors.Is(report.Err, adapters.ErrSplit))
	})
}

func TestARecordRefusedForItsTimestampSaysSo(t *testing.T) {
	atEachLevel(t, kafkapeer.Start, func(t *testing.T, peer *kafkapeer.Peer, connect func(string) *sender) {
		topic := peer.NewTopic(t, 1)
		s := connect(topic.URL())
		peer.Fake(t).ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
			answer := req.ResponseKind().(*kmsg.ProduceResponse)
			answer.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Name, Partitions: []kmsg.ProduceResponseTopicPartition{{
				ErrorCode:    kerr.InvalidTimestamp.Code,
				ErrorRecords: []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: 1, ErrorMessage: new("out of range")}},
			}}}}
			return answer, nil, true
		})
		report := s.offer(messagesOf(numbered(0, 3))...)
		equal(t, "outcomes", []adapters.Outcome{tryLater, refused, tryLater}, outcomes(report))
		mentions(t, report.Results[1].Reason, "timestamp", "out of range")
	})
}

func TestScreenGoesByTheTopicsTimestampLimits(t *testing.T) {
	const hour, unset = "3600000", "9223372036854775807"
	for want, config := range map[string]map[string]string{
		"neither": {"message.timestamp.after.max.ms": unset, "message.timestamp.difference.max.ms": unset},
		"future":  {"message.timestamp.after.max.ms": hour, "message.timestamp.before.max.ms": unset},
		"past":    {"message.timestamp.before.max.ms": hour},
		"past or future": {
			"message.timestamp.difference.max.ms": hour, "message.timestamp.before.max.ms": unset,
		},
		"overwritten": {"message.timestamp.difference.max.ms": hour, "message.timestamp.type": "LogAppendTime"},
	} {
		end := newTarget(&cluster{})
		end.rules.Store(parseRules(config))
		for when, offset := range map[string]time.Duration{"past": -2 * time.Hour, "near the limit": 61 * time.Minute, "future": 2 * time.Hour} {
			err := end.Screen(&message.Message{Timestamp: time.Now().Add(offset)})
			equal(t, want+" refuses "+when, strings.Contains(want, when), strings.Contains(fmt.Sprint(err), "timestamp"))
		}
		must(t, end.Screen(&message.Message{}))
	}
}

func TestTimestampsArriveAsTheSameInstantOrTheTimeOfSending(t *testing.T) {
	topic := best(t).NewTopic(t, 1, "retention.ms=-1")
	s := newSender(t, topic.URL())
	s.connect()
	inSeconds, began := time.Unix(1_700_000_000, 0), time.Now().Truncate(time.Millisecond)
	s.send(message.Message{}, message.Message{Timestamp: inSeconds}, message.Message{Timestamp: time.Unix(-5, 0)})
	records := topic.Records(t)
	equal(t, "a timestamp in seconds", inSeconds, records[1].Timestamp)
	for _, r := range []*kgo.Record{records[0], records[2]} {
		if r.Timestamp.Before(began) || r.Timestamp.After(time.Now()) {
			t.Errorf("offset %d has %v, not the time of sending", r.Offset, r.Timestamp)
		}
	}
}

func TestACompactedTopicNeedsKeys(t *testing.T) {
	s := newSender(t, best(t).NewTopic(t, 1, "cleanup.policy=compact").URL()+"&key_from=id")
	s.connect()
	mentions(t, fmt.Sprint(s.target.Screen(&message.Message{})), "no key", "compacted", "key_from")
	s.send(message.Message{Key: []byte{}}, message.Message{ID: "7"})
	mentions(t, fmt.Sprint(s.target.Caps().Limits), "compacted")
}

func TestMessagesWithoutAKeyLandInOnePartitionInOrder(t *testing.T) {
	atEachLevel(t, kafkapeer.Best, func(t *testing.T, peer *kafkapeer.Peer, connect func(string) *sender) {
		topic := peer.NewTopic(t, 6)
		s := connect(topic.URL())
		for first := 0; first < 500; first += 100 {
			s.send(messagesOf(numbered(first, 100))...)
			s.connect()
		}
		equal(t, "arrived", numbered(0, 500), topic.Bodies(t))
		equal(t, "the other partitions", make([]int64, 5), topic.Ends(t)[1:])
	})
}

func TestKeysGoWhereTheJavaClientPutsThem(t *testing.T) {
	topic := best(t).NewTopic(t, 7)
	s := newSender(t, topic.URL())
	s.connect()
	all := messagesOf(numbered(0, 300))
	for i := range all {
		all[i].Key = bytes.Repeat([]byte{byte(i), 0xf3, 'k'}, 5)[:i%15] // the empty key too
	}
	s.send(all...)
	topic.Grow(t, 11)
	eventually(t, "the new partitions", func() bool {
		must(t, s.target.Check(s.ctx))
		return len(s.target.(*target).layout.Load().leaders) == 11
	})
	later := slices.Clone(all)
	for i := range later {
		later[i].Body = []byte("later")
	}
	s.send(later...)

	java, records := kgo.StickyKeyPartitioner(nil).ForTopic(topic.Name), topic.Records(t)
	equal(t, "records", 600, len(records))
	for _, r := range records {
		partitions := map[bool]int{false: 7, true: 11}[string(r.Value) == "later"]
		equal(t, fmt.Sprintf("the partition of %q", r.Key), java.Partition(r, partitions), int(r.Partition))
	}
}

func TestEachCompressionIsWrittenAndRead(t *testing.T) {
	peer := best(t)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for code, name := range compressions {
		topic, bodies := peer.NewTopic(t, 1), padded(200, 1000)
		s, k := newSender(t, topic.URL()+"&compression="+name), newTaker(t, topic.URL())
		s.connect()
		s.send(messagesOf(bodies[:100])...)
		topic.PublishWith(t, peer.NewClient(t, kgo.ProducerBatchCompression(codecs[code])), 100, func(i int) *kgo.Record {
			return kgo.StringRecord(bodies[100+i])
		})
		records := topic.Records(t)
		equal(t, name+" read by a plain client", bodies, topic.Bodies(t))
		equal(t, name+" codes", []uint8{uint8(code), uint8(code)}, []uint8{records[0].Attrs.CompressionType(), records[199].Attrs.CompressionType()})
		k.connect()
		k.expect(bodies...)
	}
}

func TestTargetWaitsOutRoutineErrors(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 3)
	var faults []kfake.Fault
	for key, errs := range map[kmsg.Key][]*kerr.Error{
		kmsg.FindCoordinator:    {kerr.CoordinatorNotAvailable},
		kmsg.InitProducerID:     {kerr.ConcurrentTransactions, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator},
		kmsg.OffsetFetch:        {kerr.UnstableOffsetCommit, kerr.CoordinatorLoadInProgress},
		kmsg.AddPartitionsToTxn: {kerr.ConcurrentTransactions, kerr.NotCoordinator},
		kmsg.AddOffsetsToTxn:    {kerr.ConcurrentTransactions, kerr.CoordinatorNotAvailable},
		kmsg.TxnOffsetCommit:    {kerr.CoordinatorLoadInProgress, kerr.RequestTimedOut},
		kmsg.Produce:            {kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut, kerr.NotLeaderForPartition},
		kmsg.EndTxn:             {kerr.ConcurrentTransactions, kerr.NotCoordinator},
	} {
		for _, err := range errs {
			faults = append(faults, kfake.Fault{Keys: keys(key), Err: err})
		}
	}
	handle := fake.Fault(faults...)
	s := newSender(t, topic.URL())
	s.connect()
	s.send(messagesOf(numbered(0, 10))...)
	equal(t, "faults met", len(faults), handle.Hits())
	equal(t, "arrived", numbered(0, 10), topic.Bodies(t))
}

func TestTargetFollowsLeadersAndCoordinatorsOnOneConnection(t *testing.T) {
	atEachLevel(t, kafkapeer.Start, func(t *testing.T, peer *kafkapeer.Peer, connect func(string) *sender) {
		fake, topic := peer.Fake(t), peer.NewTopic(t, 1)
		s := connect(topic.URL())
		for round := range 9 {
			must(t, fake.MoveTopicPartition(topic.Name, 0, int32(round%3)))
			fake.RehashCoordinators()
			s.send(messagesOf(numbered(round*10, 10))...)
		}
		// A leader hangs up, as one that dies does.
		fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("gone"), true })
		s.send(messagesOf(numbered(90, 10))...)
		equal(t, "arrived", numbered(0, 100), topic.Bodies(t))
	})
}

func TestACommitWithoutAnAnswerIsLeftToTheProof(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 1)
	s := newSender(t, topic.URL())
	s.connect()
	fake.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("gone"), true })
	s.checkpoint.Unanswered = s.items(message.Message{})
	equal(t, "outcomes", []adapters.Outcome{unknown}, outcomes(s.target.Send(s.ctx, s.checkpoint.Unanswered)()))
	equal(t, "proof", []adapters.Outcome{tryLater}, s.connect().Outcomes)
	equal(t, "records", 0, topic.Count(t))
}

func TestMissingRightsRefuseNothing(t *testing.T) {
	peer := start(t, kafkapeer.Options{})
	fake, topic := peer.Fake(t), peer.NewTopic(t, 1)
	for key, fault := range map[kmsg.Key]*kerr.Error{
		kmsg.AddPartitionsToTxn: kerr.TransactionalIDAuthorizationFailed,
		kmsg.Produce:            kerr.TopicAuthorizationFailed,
		kmsg.TxnOffsetCommit:    kerr.GroupAuthorizationFailed,
	} {
		s := newSender(t, topic.URL())
		s.connect()
		fake.Fault(kfake.Fault{Keys: keys(key), Err: fault})
		report := s.offer(message.Message{})
		equal(t, "outcomes", []adapters.Outcome{tryLater}, outcomes(report))
		mentions(t, fmt.Sprint(report.Err), topic.Name, "allow the login")
		equal(t, "records, with no open transaction to wait for", 0, topic.Count(t))
	}
}

func TestAFencedProducerLandsNothingAndSeesTheOthersProof(t *testing.T) {
	topic := best(t).NewTopic(t, 1)
	old, twin := newSender(t, topic.URL()), newSender(t, topic.URL())
	twin.link.Name, twin.mark.Run = old.link.Name, 78
	old.connect()
	twin.connect()
	twin.send(messagesOf([]string{"twin"})...)
	for range 2 {
		report := old.offer(message.Message{})
		equal(t, "outcomes", []adapters.Outcome{tryLater}, outcomes(report))
		mentions(t, fmt.Sprint(report.Err), "another Ferry")
	}
	twin.send(messagesOf([]string{"twin"})...)
	equal(t, "marks", []adapters.Mark{twin.mark}, old.connect().Marks)
	equal(t, "arrived", []string{"twin", "twin"}, topic.Bodies(t))
}

// expire removes the proof, as Kafka does when it has aged.
func (s *sender) expire() {
	end := s.target.(*target)
	_, err := end.notes(s.ctx, end.producerName(), []int32{proofPartition}, true) // waits for the last commit to finish
	must(s.t, err)
	s.forget()
}

func TestAProofThatExpiresWhileIdleCausesNoDoubt(t *testing.T) {
	peer := best(t)
	for _, awaken := range []func(*sender){
		func(s *sender) { s.connect() },
		func(s *sender) {
			s.target.(*target).proof.at = time.Now().Add(-renewEvery)
			must(t, s.target.Check(s.ctx))
		},
	} {
		s := newSender(t, peer.NewTopic(t, 1).URL())
		s.connect()
		s.send(message.Message{})
		s.expire()
		awaken(s)
		s.checkpoint.Unanswered = s.items(message.Message{})
		equal(t, "proof", []adapters.Outcome{tryLater}, s.connect().Outcomes)
	}
}

func TestAProofThatIsLostWithTheFirstBatchUnansweredIsDoubt(t *testing.T) {
	s := newSender(t, best(t).NewTopic(t, 1).URL())
	s.connect()
	s.checkpoint.Unanswered = s.items(message.Message{})
	must(t, s.target.Send(s.ctx, s.checkpoint.Unanswered)().Err)
	s.expire()
	for range 2 { // a restart meets the same doubt
		proof := s.connect()
		equal(t, "outcomes", nil, proof.Outcomes)
		mentions(t, proof.Doubt, "gone")
	}
	s.send(message.Message{})
	s.checkpoint.Unanswered = nil
	equal(t, "marks", []adapters.Mark{s.mark}, s.connect().Marks)
}

// An abort keeps the epoch. Where brokers do not verify transactions (before Kafka
// 3.6), a straggler would then join the next transaction.
func TestATransactionWithAnUnansweredWriteIsLeftToTheFence(t *testing.T) {
	for _, key := range keys(kmsg.Produce, kmsg.TxnOffsetCommit) {
		t.Run(key.Name(), func(t *testing.T) {
			peer := start(t, kafkapeer.Options{})
			fake, topic := peer.Fake(t), peer.NewTopic(t, 1)
			s := newSender(t, topic.URL())
			s.connect()
			var asked, ended atomic.Bool
			fake.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
				if asked.Swap(true) {
					return nil, nil, false
				}
				return nil, errors.New("gone"), true
			})
			fake.Fault(kfake.Fault{Keys: keys(kmsg.Produce), Err: kerr.TopicAuthorizationFailed})
			fake.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
				ended.Store(true)
				return nil, nil, false
			})
			equal(t, "outcomes", []adapters.Outcome{tryLater}, outcomes(s.offer(message.Message{})))
			equal(t, "aborted in the same epoch", false, ended.Load())
			s.connect()
			s.send(messagesOf([]string{"again"})...)
			equal(t, "arrived", []string{"again"}, topic.Bodies(t))
		})
	}
}

func TestForgetEndsATransactionThatAKilledFerryLeftOpen(t *testing.T) {
	topic := apache(t, kafkapeer.Options{}).NewTopic(t, 1)
	s := newSender(t, topic.URL())
	s.link.Timeout = 10 * time.Minute // so the broker does not end it
	s.connect()
	killed := s.target.(*target)
	lanes := killed.divide([]*record{{timestamp: time.Now().UnixMilli()}}, make([]adapters.Result, 1))
	must(t, errors.Join(killed.enlist(s.ctx, lanes), killed.produce(s.ctx, lanes), killed.stageProof(s.ctx, proof{})))
	s.disconnect()
	s.forget()
	equal(t, "offsets", nil, topic.Committed(t, killed.producerName()))
	equal(t, "records, with no open transaction to wait for", 0, topic.Count(t))
}
