package kafka

import (
	"fmt"
	"math"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

const durabilityLimit = "Kafka confirms a record before it is on disk, so it can lose one if all in-sync replicas fail at once or an unclean leader is elected"

func sourceCaps(p place, link adapters.Link) adapters.SourceCaps {
	twins := "a source topic cannot tell Ferry from a copy of its store, nor from a second Ferry that first starts at the same moment"
	if !link.Durable {
		twins = "with durable: false, a source topic cannot tell two Ferries of one name apart"
	}
	var topic string
	if p.startNew {
		topic = p.topic
	}
	return adapters.SourceCaps{Topic: topic, Caps: qos.Caps{
		Name: "Kafka topic " + p.topic, Best: qos.ExactlyOnce,
		Means:      "each partition's position is stored together with the messages",
		OnceLimits: []string{twins},
		Limits: []string{
			"order holds within each partition of the source topic, not between them",
			"records that the source topic's retention removes before Ferry reads them are lost, and reported as a gap; those that compaction removes are not reported",
			durabilityLimit,
		},
	}}
}

func targetCaps(p place, r *rules) adapters.TargetCaps {
	caps := qos.Caps{
		Name: "Kafka topic " + p.topic, Best: qos.ExactlyOnce,
		Means: "the proof is committed in the same transaction as the messages",
		OnceLimits: []string{
			"consumers of the target topic must read committed (isolation.level=read_committed), or they also see aborted attempts",
			"unconfirmed messages are in doubt if the target topic is re-created, or Ferry stays away for longer than the cluster's offsets.retention.minutes (7 days)",
		},
		Limits: []string{
			"order at the target topic holds for each key while the number of partitions stays the same; messages without a key all go to partition 0",
			durabilityLimit,
		},
	}
	if r.known {
		caps.Limits = append(caps.Limits, fmt.Sprintf("a message that takes more than the target topic's max.message.bytes (%d) becomes a dead letter", r.maxBytes))
	}
	if r.compacted {
		caps.Limits = append(caps.Limits, "the target topic is compacted, so a message without a key becomes a dead letter")
	}
	const restamped = " gets the time of sending as its record's timestamp, and its own in the header " + timestampHeader + ", so that retention spares it"
	switch {
	case r.appendTime:
		caps.Limits = append(caps.Limits, "the target topic replaces each timestamp with the time of arrival")
	case r.maxAge == math.MaxInt64 || r.at.IsZero():
	case r.known:
		caps.Limits = append(caps.Limits, "a message that has used up half of the target topic's retention"+restamped)
	default:
		caps.Limits = append(caps.Limits, "a message that is over a minute old"+restamped+"; with DescribeConfigs on the target topic, Ferry goes by its retention")
	}
	return adapters.TargetCaps{Caps: caps, Topic: p.topic}
}

// whereabouts gives the topic's Place. That has the topic's id too, since clusters that
// were set up from one example share a cluster id.
func (c *cluster) whereabouts() adapters.Place {
	l := c.layout.Load()
	if l.clusterID == "" || len(l.leaders) == 0 {
		return adapters.Place{}
	}
	return adapters.Place{ID: fmt.Sprintf("kafka/%s/%s/%x", l.clusterID, c.topic, l.topicID)}
}
