package kafkapeer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic on a peer, as its plain client sees it.
type Topic struct {
	Name string

	peer       *Peer
	partitions int
	config     []string
}

// NewTopic creates a topic with a new name. Each config is like "cleanup.policy=compact".
func (p *Peer) NewTopic(t testing.TB, partitions int, config ...string) *Topic {
	t.Helper()
	topic := p.Topic(t, "ferry-test-"+strings.ToLower(rand.Text()[:10]))
	topic.partitions, topic.config = partitions, config
	topic.Create(t)
	return topic
}

// Topic refers to a topic that someone else creates. It is deleted when the test ends.
func (p *Peer) Topic(t testing.TB, name string) *Topic {
	topic := &Topic{Name: name, peer: p}
	if p.fake == nil {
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
	k.Ends(t)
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

// Ends gives the offset behind each partition's last record, committed or not.
func (k *Topic) Ends(t testing.TB) []int64 {
	t.Helper()
	return k.offsets(t, -1)
}

func (k *Topic) offsets(t testing.TB, timestamp int64) (offsets []int64) {
	t.Helper()
	retry(t, "the offsets of "+k.Name, func(ctx context.Context) error {
		metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &k.Name}}}).RequestWith(ctx, k.peer.Client)
		if err != nil {
			return err
		}
		offsets = make([]int64, len(metadata.Topics[0].Partitions))
		if len(offsets) < max(1, k.partitions) {
			return fmt.Errorf("it has %d partitions", len(offsets))
		}
		req := kmsg.NewPtrListOffsetsRequest()
		req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: k.Name}}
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
