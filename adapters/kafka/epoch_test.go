package kafka

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

// Broker 1 leads two topics, and is then cut off from the cluster, but not from Ferry.
// It goes on answering as their leader.
func TestALeaderIsDeposedAndALogTruncated(t *testing.T) {
	t.Parallel()
	cluster := kafkapeer.Own(t, kafkapeer.Setup{Brokers: 2, Cuttable: true, Config: []string{
		"unclean.leader.election.enable=true", "offsets.topic.replication.factor=2", "replica.lag.time.max.ms=3000", "broker.session.timeout.ms=6000",
	}})
	peer, deposed := cluster.Peer(t, kafkapeer.Options{}), cluster.Brokers[1]
	whole, cut := peer.NewTopicOn(t, []int32{1, 0}), peer.NewTopicOn(t, []int32{1, 0})
	via := func(broker int, topic *kafkapeer.Topic) string {
		return "kafka://" + peer.Addresses[broker] + "?" + topic.Query()
	}
	publish(t, whole, 0, "a")
	publish(t, cut, 0, "kept")
	halved := peer.Topic(t, kafkapeer.NewName()) // with a partition on each broker
	half := newTaker(t, via(0, halved)+"&create=true&partitions=2&replicas=1")
	half.connect()
	half.disconnect()
	publish(t, halved, 0, "x", "y")
	publish(t, halved, 1, "x", "y")
	cluster.AwaitWhole(t)
	peer.Rebalance(t)
	deposed.FromBrokers.Down()
	publish(t, cut, 0, "lost", "lost") // confirmed once broker 0 has been dropped from those in sync
	running, truncated := newTaker(t, via(1, whole)), newTaker(t, via(1, cut))
	running.connect()
	running.expect("a")
	truncated.connect()
	truncated.expect("kept", "lost", "lost")
	truncated.disconnect()
	late, upgraded := newTaker(t, via(1, cut)+"&start=new"), newTaker(t, via(1, cut))
	late.connect()
	late.disconnect()
	upgraded.checkpoint.State = withoutEpochs(t, truncated.checkpoint.State)
	upgraded.connect()
	upgraded.awaitEpoch()
	upgraded.disconnect()

	deposed.ToController.Down()
	whole.AwaitInSync(t, 0)
	cut.AwaitInSync(t, 0)
	writer := peer.NewClient(t, kgo.SeedBrokers(peer.Addresses[0]), kgo.DisableIdempotentWrite())
	write := func(topic *kafkapeer.Topic, bodies ...string) {
		topic.PublishWith(t, writer, len(bodies), func(i int) *kgo.Record { return kgo.StringRecord(bodies[i]) })
	}
	write(whole, "b", "c")
	write(cut, numbered(0, 5)...)
	stale, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &whole.Name}}}).RequestWith(t.Context(), peer.Client.SeedBrokers()[1])
	must(t, err)
	equal(t, "the leader, as broker 1 sees it", 1, stale.Topics[0].Partitions[0].Leader)

	t.Run("a running source finds the new leader", func(t *testing.T) {
		running.t = t
		running.expect("b", "c")
	})
	t.Run("a source that starts at the deposed leader repeats nothing", func(t *testing.T) {
		running.t = t
		running.connect()
		write(whole, "d")
		running.expect("d")
		equal(t, "warnings", "", running.warned())
	})
	t.Run("a target that starts there finds the new leader", func(t *testing.T) {
		s := newSender(t, via(1, whole))
		s.checkpoint.Level = qos.AtMostOnce
		s.connect()
		s.send(messagesOf([]string{"e"})...)
		running.t = t
		running.expect("e")
	})
	t.Run("a log that has grown again is read from where it was cut", func(t *testing.T) {
		for _, k := range []*taker{truncated, late, upgraded} {
			k.t, k.link.Endpoint = t, endpoint(t, via(0, cut))
			k.connect()
			k.expect(numbered(0, 5)...)
			mentions(t, k.warned(), "truncated at offset 1", "up to 3", cut.Name)
			k.disconnect()
		}
	})
	t.Run("a partition without a leader holds up no other", func(t *testing.T) {
		half.t = t
		half.connect()
		equal(t, "backlog", 3, half.backlog())
		var taken []string
		for len(taken) < 2 {
			more, err := half.receive()
			must(t, err)
			taken = append(taken, bodiesOf(more)...)
		}
		equal(t, "taken", []string{"x", "y"}, taken)
		equal(t, "backlog", 1, half.backlog())
		half.disconnect()
	})
	running.t = t
}

func withoutEpochs(t *testing.T, state []byte) []byte {
	var p position
	must(t, json.Unmarshal(state, &p))
	p.Epochs, p.Since = nil, nil
	return p.encode()
}

// awaitEpoch receives until partition 0 has an epoch in the stored position.
func (k *taker) awaitEpoch() {
	for p := (position{}); p.epoch(0) == none; must(k.t, json.Unmarshal(k.checkpoint.State, &p)) {
		more, err := k.receive()
		must(k.t, err)
		equal(k.t, "taken", nil, bodiesOf(more))
	}
}

func TestAPositionGetsAnEpochBeforeAnyRecordIsRead(t *testing.T) {
	topic := start(t, kafkapeer.Options{Brokers: 1}).NewTopic(t, 1)
	publish(t, topic, 0, "a")
	k := newTaker(t, topic.URL()+"&start=new")
	first := k.connect().State
	mentions(t, string(first), `"epochs":[0],"since":[1]`)
	k.checkpoint.State = withoutEpochs(t, first)
	k.connect()
	k.awaitEpoch()
	equal(t, "state", string(first), string(k.checkpoint.State))
}

// A follower learns of an epoch only by its records.
func TestANewLeaderThatLacksOnlyAnAnchorsEpochIsNoTruncation(t *testing.T) {
	for _, end := range []int64{7, 9} {
		p := position{Next: []int64{7}}
		p.follow(&layout{topicID: topicID{1}, leaders: []string{"a"}})
		p.anchor(0, 4)
		equal(t, "warning", "", p.rewind(0, fork{epoch: 3, end: end}))
		equal(t, "offset", 7, p.Next[0])
		equal(t, "epoch", 3, p.epoch(0))
	}
}

// With no other broker to ask, only the stored epoch shows that a leader is behind.
func TestALeaderOfAnOlderEpochMovesNoPosition(t *testing.T) {
	topic := start(t, kafkapeer.Options{Brokers: 1}).NewTopic(t, 1)
	publish(t, topic, 0, "a")
	k := newTaker(t, topic.URL())
	k.connect()
	k.expect("a")
	var later position
	must(t, json.Unmarshal(k.checkpoint.State, &later))
	later.Next[0], later.Epochs[0] = 9, later.Epochs[0]+1
	k.checkpoint.State, k.link.Timeout = later.encode(), lookEvery
	k.connect()
	_, err := k.receive()
	mentions(t, fmt.Sprint(err), "partition 0", "cut off from its controller")
	equal(t, "state", string(later.encode()), string(k.checkpoint.State))
	equal(t, "warnings", "", k.warned())
}

// A log is the epoch of each record. Two logs have the same record where they have the same epoch.
func TestARewindRepeatsNothingAndSkipsNothingWrittenAfterTheCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		read := slices.Sorted(slices.Values(rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 12).Draw(t, "read")))
		cut := rapid.IntRange(0, len(read)-1).Draw(t, "cut")
		leaders := slices.Clone(read[:cut])
		// The new leader may have records that Ferry never saw, of the epoch before the one that it lacks.
		if last := read[len(read)-1]; cut > 0 && read[cut-1] < last && read[cut] == last {
			leaders = append(leaders, slices.Repeat([]int32{read[cut-1]}, rapid.IntRange(0, 12).Draw(t, "unseen"))...)
		}
		f := fork{epoch: read[len(read)-1], end: int64(len(leaders))}
		if len(leaders) > 0 {
			f.epoch = leaders[len(leaders)-1]
		}
		var p position
		p.follow(&layout{topicID: topicID{1}, leaders: []string{"a"}})
		for offset, epoch := range read {
			p.Next[0]++
			p.passed(0, int64(offset), epoch, 0)
		}
		if p.rewind(0, f); p.Next[0] != int64(cut) {
			t.Fatalf("goes on from %d", p.Next[0])
		}
	})
}

func TestNoOrderOfAnswersBringsBackAnEarlierLeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c cluster
		c.layout.Store(&layout{})
		var newest []int32
		for _, epochs := range rapid.SliceOf(rapid.SliceOfN(rapid.Int32Range(0, 5), 1, 4)).Draw(t, "answers") {
			l := &layout{topicID: topicID{1}, epochs: slices.Clone(epochs)}
			newest = extended(newest, len(epochs), none)
			for p, epoch := range epochs {
				l.leaders, newest[p] = append(l.leaders, fmt.Sprint(epoch)), max(newest[p], epoch)
			}
			if c.adopt(l); !slices.Equal(l.epochs, newest) || fmt.Sprint(l.leaders) != fmt.Sprint(newest) {
				t.Fatalf("leaders %v in epochs %v, after %v", l.leaders, l.epochs, newest)
			}
		}
	})
}

func TestAnotherBrokerReplacesAGuideThatIsBehindOrHasDroppedOut(t *testing.T) {
	both, other := []string{"guide", "other"}, []string{"other"}
	for name, c := range map[string]struct {
		id, theirID topicID
		epoch       int32
		brokers     []string
		outdates    bool
	}{
		"the same news":                  {topicID{1}, topicID{1}, 5, both, false},
		"a later epoch":                  {topicID{1}, topicID{1}, 6, both, true},
		"an earlier epoch":               {topicID{1}, topicID{1}, 4, both, false},
		"no guide":                       {topicID{1}, topicID{1}, 5, other, true},
		"another topic of the name":      {topicID{1}, topicID{2}, 6, other, false},
		"a later epoch, without any ids": {topicID{}, topicID{}, 6, both, false},
		"no guide, without any ids":      {topicID{}, topicID{}, 5, other, true},
	} {
		known := &layout{guide: "guide", brokers: both, topicID: c.id, epochs: []int32{5}}
		equal(t, name, c.outdates, (&layout{brokers: c.brokers, topicID: c.theirID, epochs: []int32{c.epoch}}).outdates(known))
	}
}

// A plain client lays out what a release before leader epochs left, when it was killed
// with one batch committed and unanswered, and the next in an open transaction.
func TestBookkeepingWithoutEpochsIsTakenOver(t *testing.T) {
	peer := best(t)
	topic := peer.NewTopic(t, 2)
	s := newSender(t, topic.URL())
	s.checkpoint.Last, s.checkpoint.Unanswered = adapters.Origin(), s.items(messagesOf([]string{"a", "b", "c"})...)
	name := s.link.Name + ":" + topic.Name
	old := peer.NewClient(t, kgo.TransactionalID(name))
	write := func(bodies ...string) {
		must(t, old.BeginTransaction())
		topic.PublishWith(t, old, len(bodies), func(i int) *kgo.Record { return kgo.StringRecord(bodies[i]) })
	}
	write("a", "b")
	must(t, old.EndTransaction(t.Context(), kgo.TryCommit))
	topic.Commit(t, name, 2, "ferry proof 25.2 at 1700000000")
	write("c")
	unanswered := s.checkpoint.Unanswered
	equal(t, "proof", []adapters.Outcome{accepted, accepted, tryLater}, s.connect().Outcomes)
	must(t, s.target.Send(s.ctx, unanswered[2:])().Err)
	equal(t, "arrived", []string{"a", "b", "c"}, topic.Bodies(t))

	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}}).RequestWith(t.Context(), peer.Client)
	must(t, err)
	id, err := json.Marshal(metadata.Topics[0].TopicID[:])
	must(t, err)
	k := newTaker(t, topic.URL())
	k.checkpoint.State = fmt.Appendf(nil, `{"cluster":%q,"topic":%q,"topic_id":%s,"next":[1,0]}`, *metadata.ClusterID, topic.Name, id)
	topic.Commit(t, k.link.Subscription, 1, "ferry store "+k.checkpoint.Journal)
	equal(t, "signs of another store", "", k.connect().Stranger)
	k.expect("b", "c")
	equal(t, "warnings", "", k.warned())
}
