package kafkapeer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Topic is a topic on a peer, as its plain client sees it.
type Topic struct {
	Name string

	peer       *Peer
	partitions int
	config     []string
	// replicas has the brokers of a topic with one partition, or else nothing.
	replicas []int32
}

// topicPrefix begins the name of each topic from NewTopic.
const topicPrefix = "ferry-test-"

// NewTopic creates a topic with a new name. Each config is like "cleanup.policy=compact".
func (p *Peer) NewTopic(t testing.TB, partitions int, config ...string) *Topic {
	t.Helper()
	return p.NewTopicNamed(t, NewName(), partitions, config...)
}

// NewTopicNamed is NewTopic for a name that begins with one from NewName.
func (p *Peer) NewTopicNamed(t testing.TB, name string, partitions int, config ...string) *Topic {
	t.Helper()
	topic := p.Topic(t, name)
	topic.partitions, topic.config = partitions, config
	topic.Create(t)
	return topic
}

// NewTopicOn is NewTopic for one partition, with replicas on these brokers. The first leads.
func (p *Peer) NewTopicOn(t testing.TB, replicas []int32, config ...string) *Topic {
	t.Helper()
	topic := p.Topic(t, NewName())
	topic.partitions, topic.config, topic.replicas = 1, config, replicas
	topic.Create(t)
	return topic
}

// NewName gives a name that no topic has.
func NewName() string { return topicPrefix + strings.ToLower(rand.Text()[:10]) }

// Topic refers to a topic that someone else creates. On the shared cluster, it is deleted when the test ends.
func (p *Peer) Topic(t testing.TB, name string) *Topic {
	topic := &Topic{Name: name, peer: p}
	if p.apache == &shared.cluster {
		t.Cleanup(func() { topic.Delete(t) })
	}
	return topic
}

// NewClient is that of the topic's peer.
func (k *Topic) NewClient(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	return k.peer.NewClient(t, options...)
}

// Query is the part of a URL after the "?" that names this topic.
func (k *Topic) Query() string { return "topic=" + k.Name }

// URL is the topic as a source or a target.
func (k *Topic) URL() string { return k.peer.URL(k.Query()) }

// Create makes the topic again, after Delete.
func (k *Topic) Create(t testing.TB) {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: k.Name, NumPartitions: int32(k.partitions), ReplicationFactor: -1}
	if k.replicas != nil {
		topic.NumPartitions, topic.ReplicaAssignment = -1, []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: k.replicas}}
	}
	for _, setting := range k.config {
		name, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topic)
	retry(t, "topic "+k.Name+" to be created", func(ctx context.Context) error {
		answer, err := req.RequestWith(ctx, k.peer.Client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(answer.Topics[0].ErrorCode)
	})
	k.awaitPartitions(t, k.partitions)
	k.Ends(t)
}

// awaitPartitions waits until every broker knows of so many.
func (k *Topic) awaitPartitions(t testing.TB, n int) {
	t.Helper()
	k.peer.onEveryBroker(t, "news of "+k.Name, func(ctx context.Context, broker kmsg.Requestor) error {
		partitions, err := k.describe(ctx, broker)
		if err == nil && len(partitions) != n {
			return fmt.Errorf("it has %d partitions", len(partitions))
		}
		return err
	})
}

func (k *Topic) describe(ctx context.Context, broker kmsg.Requestor) ([]kmsg.MetadataResponseTopicPartition, error) {
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &k.Name}}}).RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	return metadata.Topics[0].Partitions, nil
}

// AwaitInSync waits until broker 0 knows these replicas of partition 0, and no others, to be in sync.
func (k *Topic) AwaitInSync(t testing.TB, replicas ...int32) {
	t.Helper()
	retry(t, fmt.Sprint("replicas ", replicas, " to be in sync"), func(ctx context.Context) error {
		partitions, err := k.describe(ctx, k.peer.Client.SeedBrokers()[0])
		if err == nil && !slices.Equal(partitions[0].ISR, replicas) {
			return fmt.Errorf("%v are", partitions[0].ISR)
		}
		return err
	})
}

// Config gives every setting that the broker lists for the topic.
func (k *Topic) Config(t testing.TB) map[string]string {
	t.Helper()
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: k.Name}}
	answer, err := req.RequestWith(t.Context(), k.peer.Client)
	must(t, err)
	must(t, kerr.ErrorForCode(answer.Resources[0].ErrorCode))
	config := map[string]string{}
	for _, setting := range answer.Resources[0].Configs {
		config[setting.Name] = *cmp.Or(setting.Value, new(""))
	}
	return config
}

// Set changes one setting. Brokers learn of it a little later.
func (k *Topic) Set(t testing.TB, name, value string) {
	t.Helper()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: k.Name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}
	answer, err := req.RequestWith(t.Context(), k.peer.Client)
	must(t, err)
	must(t, kerr.ErrorForCode(answer.Resources[0].ErrorCode))
}

// Delete removes the topic with its records and its groups' offsets.
func (k *Topic) Delete(t testing.TB) {
	t.Helper()
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames, req.Topics = []string{k.Name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &k.Name}}
	retry(t, "topic "+k.Name+" to be deleted", func(ctx context.Context) error {
		answer, err := req.RequestWith(ctx, k.peer.Client)
		if err != nil || answer.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
			return err
		}
		return kerr.ErrorForCode(answer.Topics[0].ErrorCode)
	})
	k.awaitPartitions(t, 0)
	k.peer.Client.PurgeTopicsFromClient(k.Name)
}

// Grow adds partitions, up to this many.
func (k *Topic) Grow(t testing.TB, partitions int) {
	t.Helper()
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: k.Name, Count: int32(partitions)}}
	answer, err := req.RequestWith(t.Context(), k.peer.Client)
	must(t, err)
	must(t, kerr.ErrorForCode(answer.Topics[0].ErrorCode))
	k.partitions = partitions
	k.awaitPartitions(t, partitions)
	k.Ends(t)
	k.peer.Client.PurgeTopicsFromClient(k.Name)
}

// Trim removes a partition's records below an offset, as retention does.
func (k *Topic) Trim(t testing.TB, partition int32, below int64) {
	t.Helper()
	req := kmsg.NewPtrDeleteRecordsRequest()
	req.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: k.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: below}}}}
	answer, err := req.RequestWith(t.Context(), k.peer.Client)
	must(t, err)
	must(t, kerr.ErrorForCode(answer.Topics[0].Partitions[0].ErrorCode))
}

// Starts gives the offset of each partition's first record.
func (k *Topic) Starts(t testing.TB) []int64 {
	t.Helper()
	return k.offsets(t, earliest, readUncommitted)
}

// Ends gives the offset behind each partition's last record, committed or not.
func (k *Topic) Ends(t testing.TB) []int64 {
	t.Helper()
	return k.offsets(t, latest, readUncommitted)
}

const (
	earliest, latest               = -2, -1
	readUncommitted, readCommitted = 0, 1
)

func (k *Topic) offsets(t testing.TB, timestamp int64, isolation int8) (offsets []int64) {
	t.Helper()
	retry(t, "the offsets of "+k.Name, func(ctx context.Context) error {
		partitions, err := k.describe(ctx, k.peer.Client)
		if err != nil {
			return err
		}
		offsets = make([]int64, len(partitions))
		if len(offsets) < max(1, k.partitions) {
			return fmt.Errorf("it has %d partitions", len(offsets))
		}
		req := kmsg.NewPtrListOffsetsRequest()
		req.IsolationLevel, req.Topics = isolation, []kmsg.ListOffsetsRequestTopic{{Topic: k.Name}}
		for p := range offsets {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions,
				kmsg.ListOffsetsRequestTopicPartition{Partition: int32(p), CurrentLeaderEpoch: -1, Timestamp: timestamp})
		}
		answer, err := req.RequestWith(ctx, k.peer.Client)
		if err != nil {
			return err
		}
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				offsets[p.Partition], err = p.Offset, errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return err
	})
	return offsets
}

// Commit stores a group's offset for partition 0, with a note.
func (k *Topic) Commit(t testing.TB, group string, offset int64, note string) {
	t.Helper()
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = group, []kmsg.OffsetCommitRequestTopic{{
		Topic: k.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Metadata: &note}},
	}}
	answer, err := req.RequestWith(t.Context(), k.NewClient(t, kgo.MaxVersions(kversion.V2_8_0()))) // which names topics
	must(t, err)
	must(t, kerr.ErrorForCode(answer.Topics[0].Partitions[0].ErrorCode))
}

// Committed gives a group's offsets on this topic, by partition.
func (k *Topic) Committed(t testing.TB, group string) map[int32]int64 {
	t.Helper()
	offsets := map[int32]int64{}
	retry(t, "the offsets of group "+group, func(ctx context.Context) error {
		answer, err := (&kmsg.OffsetFetchRequest{Group: group}).RequestWith(ctx, k.peer.Client)
		if err != nil || answer.ErrorCode == kerr.GroupIDNotFound.Code {
			return err
		}
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				if topic.Topic == k.Name && p.Offset >= 0 {
					offsets[p.Partition] = p.Offset
				}
			}
		}
		return kerr.ErrorForCode(answer.ErrorCode)
	})
	return offsets
}

// retry repeats what a cluster refuses while news of a change spreads.
func retry(t testing.TB, what string, try func(context.Context) error) {
	t.Helper()
	// Not the test's context, which has ended when cleanups run.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	defer cancel()
	for err := try(ctx); err != nil; err = try(ctx) {
		if time.Sleep(20 * time.Millisecond); ctx.Err() != nil {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}
