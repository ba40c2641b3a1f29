package kafka

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

// decision is what a topic's setting means for Ferry: on a source, on a target, and on the two topics
// in which Kafka keeps Ferry's offsets and transactions. Those two a login need not be able to see.
type decision struct{ source, target, bookkeeping string }

const harmless = "harmless"

var (
	// ofStorage are about files, or where and how fast they are copied.
	ofStorage = decision{harmless, harmless, harmless}
	// ofPacking: every compression is read, and a batch that grows too large is the broker's to refuse.
	ofPacking = decision{harmless, harmless, harmless}
	// ofCleaning say only when compaction runs. See cleanup.policy.
	ofCleaning = decision{harmless, harmless, harmless}
	// ofSyncing: by default Kafka never syncs before it confirms, which is a stated limit.
	ofSyncing   = decision{harmless, harmless, harmless}
	ofTimestamp = decision{harmless, "handled: a message outside the limit is a dead letter", harmless}
)

const (
	gapReported = "handled: records that go unread are reported as a gap"
	proofGone   = "handled: a proof that is gone is a doubt"
)

var decisions = map[string]decision{
	"cleanup.policy": {
		"handled: holes are no gap, and that compaction removes unread records is a stated limit",
		"handled: with compact, a message without a key is a dead letter; with delete, see retention.ms", proofGone,
	},
	"retention.ms":          {gapReported, "handled: an old message gets the time of sending", proofGone},
	"retention.bytes":       {gapReported, "harmless: the oldest offsets go first, whatever their timestamps", proofGone},
	"min.compaction.lag.ms": {harmless, "handled: an old message gets the time of sending", harmless},
	"max.message.bytes": {
		"handled: a record past Ferry's limit is a dead letter", "handled: batches are cut, and a larger message is a dead letter",
		"handled: offsets are committed in parts",
	},
	"max.decompressed.message.bytes":      {harmless, "handled: the broker refuses a larger record, and it alone is a dead letter", harmless},
	"message.timestamp.type":              {"handled: the time of arrival is read", "handled: a stated limit, and no timestamp is refused", harmless},
	"message.timestamp.before.max.ms":     ofTimestamp,
	"message.timestamp.after.max.ms":      ofTimestamp,
	"message.timestamp.difference.max.ms": ofTimestamp,
	"message.format.version": {
		"handled: records from before Kafka 0.11 are dead letters", "refused: by the broker, and Ferry names the setting", "refused: by the broker",
	},
	"min.insync.replicas": {harmless, "handled: Ferry waits for all in-sync replicas, and while there are too few", "handled: Ferry waits"},
	"unclean.leader.election.enable": {
		"handled: a truncation is reported, and read from where it was cut", "refused: above at-most-once, on a topic with replicas",
		"stated: a cluster that loses what it has confirmed",
	},

	"compression.type": ofPacking, "compression.gzip.level": ofPacking, "compression.lz4.level": ofPacking, "compression.zstd.level": ofPacking,
	"message.downconversion.enable": ofPacking,

	"delete.retention.ms": ofCleaning, "max.compaction.lag.ms": ofCleaning, "min.cleanable.dirty.ratio": ofCleaning,

	"flush.messages": ofSyncing, "flush.ms": ofSyncing,

	"file.delete.delay.ms": ofStorage, "index.interval.bytes": ofStorage, "preallocate": ofStorage,
	"segment.bytes": ofStorage, "segment.index.bytes": ofStorage, "segment.jitter.ms": ofStorage, "segment.ms": ofStorage,
	"follower.replication.throttled.replicas": ofStorage, "leader.replication.throttled.replicas": ofStorage,
	"local.retention.bytes": ofStorage, "local.retention.ms": ofStorage,
	"remote.storage.enable": ofStorage, "remote.log.copy.disable": ofStorage, "remote.log.delete.on.disable": ofStorage,
}

func expectDecided(t *testing.T, peer *kafkapeer.Peer) {
	t.Helper()
	config := peer.NewTopic(t, 1).Config(t)
	if config["retention.ms"] == "" {
		t.Fatalf("the broker lists only %v", config)
	}
	for name, value := range config {
		if d := decisions[name]; d.source == "" || d.target == "" || d.bookkeeping == "" {
			t.Errorf("%s (%s by default) has no decision", name, value)
		}
	}
}

func TestEveryTopicConfigHasADecision(t *testing.T) { expectDecided(t, apache(t, kafkapeer.Options{})) }

func TestATargetWithUncleanElectionsKeepsOnlyAtMostOnce(t *testing.T) {
	const setting = "unclean.leader.election.enable"
	peer := best(t)
	topic := peer.NewTopicOn(t, []int32{0, 1, 2})
	s := newSender(t, topic.URL())
	s.connect()
	topic.Set(t, setting, "true")
	var err error
	eventually(t, "a running target to notice", func() bool { err = s.target.Check(s.ctx); return err != nil })
	mentions(t, fmt.Sprint(err), topic.Name, setting, "false")
	equal(t, "unfit", true, errors.As(err, new(adapters.UnfitError)))
	equal(t, "outcomes", []adapters.Outcome{tryLater}, outcomes(s.offer(message.Message{})))

	for replicas, best := range map[int]qos.Level{1: qos.ExactlyOnce, 2: qos.AtMostOnce} {
		s := newSender(t, peer.NewTopicOn(t, []int32{0, 1}[:replicas], setting+"=true").URL())
		opened, err := New(Options{}).OpenTarget(s.ctx, s.link)
		must(t, err)
		equal(t, fmt.Sprint("the best with replicas: ", replicas), best, opened.Caps().Best)
		must(t, opened.Close())
	}
}

func TestOnlyASourceThatStartsAtTheEndCanMissWhatIsSent(t *testing.T) {
	for url, want := range map[string]string{"kafka://h?topic=t": "", "kafka://h?topic=t&start=new": "t"} {
		caps, err := New(Options{}).DescribeSource(adapters.Link{Endpoint: endpoint(t, url)})
		must(t, err)
		equal(t, url, want, caps.Topic)
	}
	caps, err := New(Options{}).DescribeTarget(adapters.Link{Endpoint: endpoint(t, "kafka://h?topic=t")})
	must(t, err)
	equal(t, "a target's topic", "t", caps.Topic)
}

func TestARecordThatUnpacksPastTheTopicsLimitIsRefusedAlone(t *testing.T) {
	topic := apache(t, kafkapeer.Options{}).NewTopic(t, 1, "max.decompressed.message.bytes=5000")
	s := newSender(t, topic.URL()+"&compression=zstd")
	s.connect()
	small, large := message.Message{Body: []byte("small")}, message.Message{Body: make([]byte, 10_000)}
	report := s.offer(small, large)
	equal(t, "blames one, or asks for a split", true, report.Results[1].Outcome == refused || errors.Is(report.Err, adapters.ErrSplit))
	s.connect()
	s.send(small)
	equal(t, "alone", []adapters.Outcome{refused}, outcomes(s.offer(large)))
	equal(t, "arrived", []string{"small"}, topic.Bodies(t))
}
