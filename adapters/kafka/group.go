package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/segmentio/kafka-go/protocol/offsetdelete"
)

const (
	// none stands for a generation, an epoch, a replica or an offset that is not given.
	none = -1
	// largestCommit is a quarter of Kafka's default message.max.bytes. A coordinator writes the
	// offsets of one request as one record batch, with the names and the note in each record.
	largestCommit = 256 << 10
	// offsetRecord is above what such a record takes besides.
	offsetRecord = 64
)

// askGroup sends a request that is safe to repeat to a group's coordinator.
func (c *cluster) askGroup(ctx context.Context, group string, req request, read func(*reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.link.Timeout)
	defer cancel()
	err := c.persist(ctx, func() error {
		address, err := c.coordinator(ctx, kafka.CoordinatorKeyTypeConsumer, group)
		if err != nil {
			return err
		}
		return c.call(ctx, address, req, read)
	})
	if err != nil {
		return fmt.Errorf("group %q: %w", group, err)
	}
	return nil
}

// notes gives the metadata of each offset that a group has committed for these
// partitions. With stable, it waits out a transaction that is about to change one.
func (c *cluster) notes(ctx context.Context, group string, partitions []int32, stable bool) (map[int32]string, error) {
	req := built(protocol.OffsetFetch, func(d *draft) {
		d.string(group).length(1).string(c.topic).length(len(partitions))
		for _, p := range partitions {
			d.int32(p)
		}
		if d.tags(); d.version >= stableOffsets {
			d.bool(stable)
		}
	})
	notes := map[int32]string{}
	err := c.askGroup(ctx, group, req, func(r *reader) (err error) {
		clear(notes)
		r.int32() // throttle
		r.eachPartition(func(partition int32) {
			offset, _, note := r.int64(), r.int32From(5), r.string()
			if err = graver(err, r.code()); offset != none {
				notes[partition] = note
			}
		})
		return graver(r.code(), err)
	})
	if errors.Is(err, kafka.GroupIdNotFound) {
		return nil, nil
	}
	return notes, err
}

// inParts calls do for as many partitions at a time as a coordinator can write.
func (c *cluster) inParts(group, note string, partitions []int32, do func([]int32) error) error {
	for part := range slices.Chunk(partitions, max(1, largestCommit/(offsetRecord+len(group)+len(c.topic)+len(note)))) {
		if err := do(part); err != nil {
			return err
		}
	}
	return nil
}

// commitOffsets stores an offset for each of these partitions, all with one note.
func (c *cluster) commitOffsets(ctx context.Context, group, note string, partitions []int32, offset func(partition int32) int64) error {
	return c.inParts(group, note, partitions, func(part []int32) error {
		topic := offsetcommit.RequestTopic{Name: c.topic}
		for _, p := range part {
			topic.Partitions = append(topic.Partitions, offsetcommit.RequestPartition{
				PartitionIndex: p, CommittedOffset: offset(p), CommittedLeaderEpoch: none, CommittedMetadata: note,
			})
		}
		req := &offsetcommit.Request{GroupID: group, GenerationID: none, RetentionTimeMs: none, Topics: []offsetcommit.RequestTopic{topic}}
		return c.askGroup(ctx, group, standard(req), readPartitionCodes)
	})
}

// forgetOffsets removes the group's offsets whose note begins with prefix.
func (c *cluster) forgetOffsets(ctx context.Context, group, prefix string) error {
	notes, err := c.notes(ctx, group, c.layout.Load().partitions(), false)
	maps.DeleteFunc(notes, func(_ int32, note string) bool { return !strings.HasPrefix(note, prefix) })
	// A login that may not look at a group has stored nothing in it.
	if errors.Is(err, kafka.GroupAuthorizationFailed) {
		return nil
	}
	if err != nil {
		return err
	}
	partitions := slices.Sorted(maps.Keys(notes))
	if c.offered.version(protocol.OffsetDelete) != none {
		err := c.inParts(group, "", partitions, func(part []int32) error { return c.deleteOffsets(ctx, group, part) })
		if !errors.Is(err, kafka.GroupAuthorizationFailed) {
			return err
		}
	}
	// Deleting needs a right of its own. The offset -1 reads as none too, and expires by itself.
	return c.commitOffsets(ctx, group, "", partitions, func(int32) int64 { return none })
}

func (c *cluster) deleteOffsets(ctx context.Context, group string, partitions []int32) error {
	topic := offsetdelete.RequestTopic{Name: c.topic}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions, offsetdelete.RequestPartition{PartitionIndex: p})
	}
	return c.askGroup(ctx, group, standard(&offsetdelete.Request{GroupID: group, Topics: []offsetdelete.RequestTopic{topic}}), func(r *reader) error {
		if err := graver(r.code(), readPartitionCodes(r)); !errors.Is(err, kafka.GroupIdNotFound) {
			return err
		}
		return nil
	})
}

// readPartitionCodes reads an answer that has only an error code for each partition.
func readPartitionCodes(r *reader) (err error) {
	r.int32() // throttle
	r.eachPartition(func(int32) {
		// BrokerAuthorizationFailed is kafka-go's name for OPERATION_NOT_ATTEMPTED,
		// which only points at another partition's error.
		if code := r.code(); !errors.Is(code, kafka.BrokerAuthorizationFailed) {
			err = graver(err, code)
		}
	})
	return err
}
