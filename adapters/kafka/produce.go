package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/rawproduce"

	"github.com/ferry/ferry/adapters"
)

const (
	// largestBatch is what consumers fetch from a partition by default, and just
	// inside Kafka's default limit.
	largestBatch = 1 << 20
	// largestRequest is the size past which a request takes no further batch.
	largestRequest = 8 << 20
	// keylessPartition stays the same when a topic grows, so that order holds then too.
	keylessPartition = 0
)

var errRefused = errors.New("a message was refused")

// producer is one epoch of a Kafka producer.
type producer struct {
	origin
	// name is the transactional id, or empty.
	name string
	// sequences has the next number for each partition.
	sequences []int32
	// limit shrinks when a broker finds a batch too large.
	limit atomic.Int64
}

// lane is the records of one Send that go to one partition.
type lane struct {
	records []*record
	results []*adapters.Result
	// done counts the records that the leader has taken.
	done int
	// batch holds the next count records. Until the leader has taken or refused it,
	// it is sent again just as it is, so that the leader can tell a repeat.
	batch []byte
	count int
	// doubtful is set if batch may be in the log already.
	doubtful bool
}

// lanes are by partition.
type lanes map[int32]*lane

// divide puts each record in the partition that the Java client would choose.
func (t *target) divide(records []*record, results []adapters.Result) lanes {
	partitions := make([]int, len(t.layout.Load().leaders))
	for i := range partitions {
		partitions[i] = i
	}
	t.producer.sequences = extended(t.producer.sequences, len(partitions), 0)
	divided := lanes{}
	for i, rec := range records {
		p := int32(keylessPartition)
		if rec.key != nil {
			p = int32(kafka.Murmur2Balancer{}.Balance(kafka.Message{Key: rec.key}, partitions...))
		}
		l := divided[p]
		if l == nil {
			l = &lane{}
			divided[p] = l
		}
		l.records, l.results = append(l.records, rec), append(l.results, &results[i])
	}
	return divided
}

// override gives every record that was not refused the outcome of its transaction.
func (all lanes) override(outcome adapters.Outcome) {
	for _, l := range all {
		for _, result := range l.results {
			if result.Outcome != adapters.Refused {
				result.Outcome = outcome
			}
		}
	}
}

// doubtful says whether any batch may yet reach the log.
func (all lanes) doubtful() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(all)), func(l *lane) bool { return l.doubtful })
}

// produce sends each lane's records in order, one batch at a time.
func (t *target) produce(ctx context.Context, all lanes) error {
	finished := func(p int32) bool { return all[p].done == len(all[p].records) }
	return t.persist(ctx, func() error {
		err := t.byLeader(slices.DeleteFunc(slices.Collect(maps.Keys(all)), finished), func(leader string, share []int32) (err error) {
			for ; err == nil && len(share) > 0; share = slices.DeleteFunc(share, finished) {
				err = t.offer(ctx, leader, all, share)
			}
			return err
		})
		if err != nil && t.producer.producerID == none && all.doubtful() {
			return finalError{err} // without an id, the broker could not tell a repeat
		}
		return err
	})
}

// offer sends one request, with the next batch of each of these partitions.
func (t *target) offer(ctx context.Context, leader string, all lanes, share []int32) error {
	topic, size := rawproduce.RequestTopic{Topic: t.topic}, 0
	for _, p := range share {
		l := all[p]
		if err := t.cut(l, p); err != nil {
			return err
		}
		if size += len(l.batch); size > largestRequest && len(topic.Partitions) > 0 {
			break
		}
		framed := &net.Buffers{writer{}.int32(int32(len(l.batch))), l.batch}
		topic.Partitions = append(topic.Partitions, rawproduce.RequestPartition{Partition: p, RecordSet: protocol.RawRecordSet{Reader: framed}})
	}
	share = share[:len(topic.Partitions)]
	req := &rawproduce.Request{TransactionalID: t.producer.name, Acks: int16(kafka.RequireAll), Timeout: t.timeoutMillis(), Topics: []rawproduce.RequestTopic{topic}}
	var verdicts map[int32]verdict
	err := t.call(ctx, leader, standard(req), func(r *reader) error {
		verdicts = readVerdicts(r)
		r.broken = r.broken || slices.ContainsFunc(share, func(p int32) bool { _, given := verdicts[p]; return !given })
		return nil
	})
	if err != nil {
		if lost, ok := errors.AsType[*linkError](err); leader != "" && (!ok || lost.sent) {
			for _, p := range share {
				all[p].doubt()
			}
		}
		return err
	}
	for _, p := range share {
		if fault := t.heed(all[p], p, verdicts[p]); fault != nil {
			err = graver(err, fmt.Errorf("broker %s: partition %d: %w", leader, p, fault))
		}
	}
	return err
}

// cut makes a lane's next batch, unless it has one.
func (t *target) cut(l *lane, partition int32) (err error) {
	if l.batch == nil {
		left := l.records[l.done:]
		l.count, _ = fitting(left, min(int(t.producer.limit.Load()), t.rules.Load().maxBytes))
		sequence := t.producer.sequences[partition]
		if t.producer.producerID == none {
			sequence = none
		}
		l.batch, err = encodeBatch(left[:l.count], t.producer.origin, sequence)
	}
	return err
}

func (l *lane) mark(outcome adapters.Outcome) {
	for _, result := range l.results[l.done:][:l.count] {
		result.Outcome = outcome
	}
}

func (l *lane) doubt() {
	l.doubtful = true
	l.mark(adapters.Unknown)
}

// verdict is a leader's answer to one batch.
type verdict struct {
	err error
	// culprits are the records that it objects to, by their place in the batch.
	culprits map[int]string
}

func readVerdicts(r *reader) map[int32]verdict {
	verdicts := map[int32]verdict{}
	r.eachPartition(func(p int32) {
		code, culprits := r.code(), map[int]string{}
		r.take(3 * 8) // the offset, the time of arrival and the log's start
		if r.version < namesCulprits {
			verdicts[p] = verdict{err: code}
			return
		}
		r.each(func() {
			index := int(r.int32())
			culprits[index] = r.string()
		})
		verdicts[p] = verdict{err: detailed(code, r.string()), culprits: culprits}
	})
	return verdicts
}

// heed acts on a verdict. It gives no error if the lane can go on.
func (t *target) heed(l *lane, partition int32, v verdict) error {
	code := codeOf(v.err)
	tooLarge := code == kafka.MessageSizeTooLarge || code == kafka.RecordListTooLarge
	// Before Kafka 2.4, an invalid record, such as one that lacks a key, gets the code InvalidMessage.
	invalid := code == kafka.InvalidRecord || code == kafka.InvalidTimestamp || code == kafka.InvalidMessage && t.offered.version(protocol.Produce) < namesCulprits
	switch {
	case v.err == nil, code == kafka.DuplicateSequenceNumber:
		l.mark(adapters.Accepted)
		if !l.doubtful { // or an abandoned request may still be reading it
			spares.Put(new(writer(l.batch)))
		}
		l.done, l.batch, l.doubtful = l.done+l.count, nil, false
		next := &t.producer.sequences[partition]
		*next = (*next + int32(l.count)) & math.MaxInt32
		return nil
	case code == kafka.TopicAuthorizationFailed, code == kafka.NotEnoughReplicas, code == kafka.UnknownTopicOrPartition:
		return v.err // given before anything is written
	case l.doubtful, !tooLarge && !invalid:
		// Even a leader that says it is none may have written the batch first.
		l.doubt()
		return v.err
	case tooLarge && l.count > 1:
		_, size := fitting(l.records[l.done:][:l.count], math.MaxInt)
		t.producer.limit.Store(int64(size / 2))
		l.batch = nil
		return nil
	}
	return t.refuse(l, v)
}

// refuse marks the records that a verdict blames.
func (t *target) refuse(l *lane, v verdict) error {
	reason := fmt.Sprintf("topic %q does not take the message", t.topic)
	switch codeOf(v.err) {
	case kafka.InvalidTimestamp:
		reason += " for its timestamp; " + timestampFix
	case kafka.MessageSizeTooLarge, kafka.RecordListTooLarge:
		reason += fmt.Sprintf(" for its size of %d bytes; %s", len(l.batch), sizeFix)
	}
	err := fmt.Errorf("%w: %w", adapters.ErrSplit, v.err)
	for i, result := range l.results[l.done:][:l.count] {
		if words, blamed := v.culprits[i]; blamed || l.count == 1 {
			*result = adapters.Result{Outcome: adapters.Refused, Reason: fmt.Sprintf("%s: %.400s", reason, cmp.Or(words, v.err.Error()))}
			err = fmt.Errorf("%w: %w", errRefused, v.err)
		}
	}
	return err
}
