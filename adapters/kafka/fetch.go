package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

const (
	// fetchWait is how long a broker may hold a fetch while no record comes.
	fetchWait = 500 * time.Millisecond
	// maxBatch bounds the record batch that a broker sends whole, whatever a fetch asks for.
	// By default brokers take no request over 100 MiB.
	maxBatch = 256 << 20

	readUncommitted, readCommitted = 0, 1
)

// fetch is one request for records to one leader, and then its answer.
type fetch struct {
	leader   string
	topicID  topicID
	wants    []want
	maxBytes int
	cancel   context.CancelFunc

	// slices has an entry for each partition that has records or an error.
	slices []slice
	// unanchored are the wants that had no lastEpoch, and whose offset the leader has accepted.
	unanchored []want
	// spans has the partitions whose offset was out of range.
	spans map[int32]span
	// eventful is set if the answer had any slice.
	eventful bool
	// err ends the source.
	err error
}

// want is what a fetch asks of one partition.
type want struct {
	partition int32
	// next is the position, and from the offset that is asked for.
	next, from int64
	// leaderEpoch has a broker refuse unless it leads in that epoch. lastEpoch, that of the
	// batch before next, has it say if its log has been truncated there.
	leaderEpoch, lastEpoch int32
}

// span is the offsets that a partition holds.
type span struct{ start, end int64 }

func (c *cluster) fetchRequest(f *fetch) request {
	req := built(protocol.Fetch, func(d *draft) {
		d.int32(none).int32(int32(fetchWait.Milliseconds())).int32(1).int32(int32(f.maxBytes)).int8(readCommitted)
		d.int32From(7, 0).int32From(7, none) // no fetch session
		if d.length(1); d.version >= fetchByID {
			d.raw(f.topicID[:])
		} else {
			d.string(c.topic)
		}
		d.length(len(f.wants))
		for _, w := range f.wants {
			d.int32(w.partition).int32From(9, w.leaderEpoch).int64(w.from).int32From(12, w.lastEpoch).int64(none).int32(int32(f.maxBytes)).tags()
		}
		if d.tags(); d.version >= 7 {
			d.length(0) // no topics for a session to forget
		}
		if d.version >= 11 {
			d.string("") // no rack
		}
	})
	if req.most += f.maxBytes + maxBatch; f.topicID == (topicID{}) {
		req.newest = fetchByID - 1
	}
	return req
}

// fetch also says whether the broker went by the topic's name, and not by its id.
func (c *cluster) fetch(ctx context.Context, f *fetch) (got []slice, byName bool, err error) {
	asked := make(map[int32]*want, len(f.wants))
	for i, w := range f.wants {
		asked[w.partition] = &f.wants[i]
	}
	err = c.call(ctx, f.leader, c.fetchRequest(f), func(r *reader) (err error) {
		if r.int32(); r.version >= 7 { // throttle
			err, _ = r.code(), r.int32()
		}
		first := true
		r.each(func() {
			if byName = r.version < fetchByID; byName {
				r.string()
			} else {
				r.take(int64(len(f.topicID)))
			}
			for n := r.length(); n > 0 && !r.broken; n-- {
				s := readSlice(r)
				w := asked[s.partition]
				switch r.broken = r.broken || w == nil; {
				case r.broken || s.err != nil:
				case w.from < w.next && len(s.data) == 0 && s.end == w.from:
					s.err = kafka.OffsetOutOfRange // as the position is, though the offset before it is not
				case w.lastEpoch == none && w.next > 0:
					f.unanchored = append(f.unanchored, *w)
				}
				delete(asked, s.partition)
				if len(s.data) > 0 && first && stuck(s.data) {
					s.err = errCutShort
				} else if s.err != nil {
					s.err = fmt.Errorf("broker %s: %w", f.leader, s.err)
				}
				if first = first && len(s.data) == 0; s.err != nil || s.fork != nil || len(s.data) > 0 {
					got = append(got, s)
				}
			}
		})
		return err
	})
	return got, byName, err
}

var errCutShort = errors.New("the record batch is shorter than it claims")

// readSlice reads a partition's answer, with its tagged fields.
func readSlice(r *reader) slice {
	const divergingEpoch = 0
	s := slice{partition: r.int32(), err: r.code()}
	s.end, _, s.start = r.int64(), r.int64(), r.int64() // with the last stable offset between
	r.each(func() { s.aborted = append(s.aborted, abortedTransaction{producerID: r.int64(), first: r.int64()}) })
	slices.SortFunc(s.aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.first, b.first) })
	r.int32From(11) // the preferred replica
	s.data = r.take(r.length())
	r.eachTag(func(tag uint64, data []byte) {
		field := reader{rest: data}
		if f := (fork{epoch: field.int32(), end: field.int64()}); tag == divergingEpoch && !field.broken && f.end >= 0 && s.err == nil {
			s.fork, s.data = &f, nil
		}
	})
	return s
}

// edge is one end of a partition, or a time in it.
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

// offsets gives the offset at an edge for each of these partitions, in their order. It is none
// for a time that is after every record.
func (c *cluster) offsets(ctx context.Context, at edge, partitions []int32) ([]int64, error) {
	offsets, index := make([]int64, len(partitions)), make(map[int32]int, len(partitions))
	for i, p := range partitions {
		index[p] = i
	}
	ask := func(leader string, share []int32) error {
		topic := listoffsets.RequestTopic{Topic: c.topic}
		for _, p := range share {
			topic.Partitions = append(topic.Partitions, listoffsets.RequestPartition{Partition: p, CurrentLeaderEpoch: c.layout.Load().epoch(p), Timestamp: at.timestamp})
		}
		req := &listoffsets.Request{ReplicaID: none, IsolationLevel: at.isolation, Topics: []listoffsets.RequestTopic{topic}}
		return c.call(ctx, leader, standard(req), func(r *reader) (err error) {
			found := map[int32]int64{}
			r.int32() // throttle
			r.eachPartition(func(p int32) {
				code, _, offset, _ := r.code(), r.int64(), r.int64(), r.int32From(4)
				if found[p] = offset; code != nil {
					err = graver(err, fmt.Errorf("partition %d: %w", p, code))
				}
			})
			for _, p := range share {
				offset, given := found[p]
				offsets[index[p]], r.broken = offset, r.broken || err == nil && (!given || offset < 0 && (offset != none || !at.isTime()))
			}
			return err
		})
	}
	return offsets, c.persist(ctx, func() error { return c.byLeader(partitions, ask) })
}
