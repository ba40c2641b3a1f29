package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

const (
	// fetchByID is the first version of Fetch that names a topic by its id, so that
	// a position in one topic is never used in its successor.
	fetchByID = 13
	// fetchWait is how long a broker may hold a fetch while no record comes.
	fetchWait = 500 * time.Millisecond

	readUncommitted, readCommitted = 0, 1
)

// fetch is one request for records to one leader, and then its answer.
type fetch struct {
	leader     string
	topicID    topicID
	partitions []int32
	offsets    []int64
	maxBytes   int
	cancel     context.CancelFunc

	// slices has an entry for each partition that has records or an error.
	slices []slice
	// spans has the partitions whose offset was out of range.
	spans map[int32]span
	// eventful is set if the answer had any slice.
	eventful bool
	// err ends the source.
	err error
}

// span is the offsets that a partition holds.
type span struct{ start, end int64 }

func (c *cluster) fetch(ctx context.Context, f *fetch) (got []slice, err error) {
	byID := c.fetchesByID && f.topicID != topicID{}
	version := versions[protocol.Fetch]
	body := writer{}.int32(none).int32(int32(fetchWait.Milliseconds())).int32(1).int32(int32(f.maxBytes)).int8(readCommitted).
		int32(0).int32(none). // no fetch session
		length(1)
	if byID {
		version, body = fetchByID, body.raw(f.topicID[:])
	} else {
		body = body.string(c.topic)
	}
	body = body.length(len(f.partitions))
	asked := make(map[int32]bool, len(f.partitions))
	for i, p := range f.partitions {
		asked[p] = true
		body = body.int32(p).int32(none).int64(f.offsets[i]).int32(none).int64(none).int32(int32(f.maxBytes)).tags()
	}
	req := flexible(protocol.Fetch, version, body.tags().length(0).string("").tags())
	req.records = f.maxBytes + maxRecord
	err = c.call(ctx, f.leader, req, func(r *reader) error {
		_, err, _ := r.int32(), r.code(), r.int32()
		first := true
		r.each(func() {
			if byID {
				r.take(int64(len(f.topicID)))
			} else {
				r.string()
			}
			r.each(func() {
				s := readSlice(r)
				r.broken = r.broken || !asked[s.partition]
				delete(asked, s.partition)
				if len(s.data) > 0 && first && stuck(s.data) {
					s.err = errCutShort
				} else if s.err != nil {
					s.err = fmt.Errorf("broker %s: %w", f.leader, s.err)
				}
				if first = first && len(s.data) == 0; s.err != nil || len(s.data) > 0 {
					got = append(got, s)
				}
			})
		})
		return err
	})
	return got, err
}

var errCutShort = errors.New("the record batch is shorter than it claims")

func readSlice(r *reader) slice {
	s := slice{partition: r.int32(), err: r.code()}
	r.take(3 * 8) // the high watermark, the last stable offset and the log's start
	r.each(func() { s.aborted = append(s.aborted, abortedTransaction{producerID: r.int64(), first: r.int64()}) })
	slices.SortFunc(s.aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.first, b.first) })
	r.int32() // the preferred replica
	s.data = r.take(r.length())
	return s
}

// edge is one end of a partition.
type edge struct {
	timestamp int64
	isolation int8
}

var (
	logStart = edge{timestamp: -2}
	logEnd   = edge{timestamp: -1, isolation: readUncommitted}
	// stableEnd is where the oldest open transaction begins, or else logEnd.
	stableEnd = edge{timestamp: -1, isolation: readCommitted}
)

// offsets gives the offset at an edge for each of these partitions, in their order.
func (c *cluster) offsets(ctx context.Context, at edge, partitions []int32) ([]int64, error) {
	offsets, index := make([]int64, len(partitions)), make(map[int32]int, len(partitions))
	for i, p := range partitions {
		index[p] = i
	}
	ask := func(leader string, share []int32) error {
		topic := listoffsets.RequestTopic{Topic: c.topic}
		for _, p := range share {
			topic.Partitions = append(topic.Partitions, listoffsets.RequestPartition{Partition: p, CurrentLeaderEpoch: none, Timestamp: at.timestamp})
		}
		req := &listoffsets.Request{ReplicaID: none, IsolationLevel: at.isolation, Topics: []listoffsets.RequestTopic{topic}}
		return c.call(ctx, leader, standard(req), func(r *reader) (err error) {
			found := map[int32]int64{}
			r.int32() // throttle
			r.eachPartition(func(p int32) {
				code, _, offset, _ := r.code(), r.int64(), r.int64(), r.int32()
				if found[p] = offset; code != nil {
					err = graver(err, fmt.Errorf("partition %d: %w", p, code))
				}
			})
			for _, p := range share {
				offset, given := found[p]
				offsets[index[p]], r.broken = offset, r.broken || err == nil && (!given || offset < 0)
			}
			return err
		})
	}
	return offsets, c.persist(ctx, func() error { return c.byLeader(partitions, ask) })
}
