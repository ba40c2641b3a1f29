package kafka

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

const day = 24 * time.Hour

func TestOldMessagesOutliveTheTargetsRetention(t *testing.T) {
	peer := apache(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
	long := time.Now().Add(-30 * day).Truncate(time.Millisecond).UTC()
	var topics []*kafkapeer.Topic
	for _, seesConfig := range []bool{true, false} {
		topic := peer.NewTopicOn(t, []int32{0})
		s, right := newSender(t, topic.URL()), kafkapeer.OnTopic(topic.Name, kafkapeer.Write)
		if seesConfig {
			right = kafkapeer.OnTopic(topic.Name, kafkapeer.Write, kafkapeer.DescribeConfigs)
		}
		s.allow(peer, right)
		s.checkpoint.Level = qos.DuplicateOkay // a transaction's marker would date the segment
		s.connect()
		s.send(slices.Repeat([]message.Message{{Body: []byte("old"), Timestamp: long}}, 100)...)
		topics = append(topics, topic)
	}
	// The second of these to go shows that a whole round of retention has passed.
	for range 2 {
		doomed := peer.NewTopicOn(t, []int32{0})
		doomed.PublishRecords(t, 1, func(int) *kgo.Record { return &kgo.Record{Timestamp: long} })
		eventually(t, "retention to act", func() bool { return doomed.Starts(t)[0] > 0 })
	}
	for _, topic := range topics {
		records := topic.Records(t)
		equal(t, "records", 100, len(records))
		equal(t, "the first header", kgo.RecordHeader{Key: "ferry-timestamp", Value: []byte(long.Format(time.RFC3339Nano))}, records[0].Headers[0])
		k := newTaker(t, topic.URL())
		k.link.Endpoint.Login.Token = newToken(peer)
		k.connect()
		equal(t, "what a later Ferry reads", message.Message{Body: []byte("old"), Timestamp: long}, k.take(100)[0])
	}
}

func TestATimestampIsKeptUnlessItShortensTheRecordsLife(t *testing.T) {
	peer := best(t)
	ages := []time.Duration{time.Minute / 2, 3 * day, 4 * day, 3000 * day}
	for _, c := range []struct {
		config []string
		kept   int
	}{
		{nil, 2},
		{[]string{"retention.ms=3600000"}, 1},
		{[]string{"retention.ms=-1"}, 4},
		{[]string{"cleanup.policy=compact"}, 4},
		{[]string{"cleanup.policy=compact,delete"}, 2},
		{[]string{"cleanup.policy=compact", "min.compaction.lag.ms=3600000"}, 1},
	} {
		topic, now := peer.NewTopic(t, 1, c.config...), time.Now().Truncate(time.Millisecond)
		s := newSender(t, topic.URL())
		s.connect()
		for _, age := range ages {
			s.send(message.Message{Key: []byte(age.String()), Timestamp: now.Add(-age)})
		}
		records := topic.Records(t)
		for i, age := range ages {
			equal(t, fmt.Sprint(c.config, " keeps a timestamp from ", age, " ago"), i < c.kept, records[i].Timestamp.Equal(now.Add(-age)))
		}
	}
}
