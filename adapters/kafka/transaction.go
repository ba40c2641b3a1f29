package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/addoffsetstotxn"
	"github.com/segmentio/kafka-go/protocol/addpartitionstotxn"
	"github.com/segmentio/kafka-go/protocol/endtxn"
	"github.com/segmentio/kafka-go/protocol/initproducerid"
	"github.com/segmentio/kafka-go/protocol/txnoffsetcommit"

	"github.com/ferry/ferry/adapters"
)

// abortWait bounds an abort, which only spares consumers a wait: the next
// producer aborts the transaction too, and so does its timeout.
const abortWait = 2 * time.Second

// startProducer gets an id with which brokers drop a batch that is sent twice. For
// transactions it also fences the link's earlier producers, and aborts their work.
func (t *target) startProducer(ctx context.Context) error {
	p := &t.producer
	*p = producer{origin: origin{attributes: int16(t.compression)}}
	p.limit.Store(largestBatch)
	req := &initproducerid.Request{TransactionTimeoutMs: t.timeoutMillis()}
	read := func(r *reader) error {
		err := readCode(r)
		p.producerID, p.epoch = r.int64(), r.int16()
		return err
	}
	if t.offered.version(protocol.InitProducerId) == none {
		p.producerID, p.epoch = none, none
		return nil
	}
	if !t.isExact() {
		err := t.persist(ctx, func() error { return t.call(ctx, t.layout.Load().guide, standard(req), read) })
		// Before Kafka 2.8 an id needs a right on the whole cluster, and these levels can do without one.
		if errors.Is(err, kafka.ClusterAuthorizationFailed) {
			p.producerID, p.epoch, err = none, none, nil
		}
		return err
	}
	p.name, p.attributes = t.producerName(), p.attributes|transactionalBit
	req.TransactionalID = p.name
	return t.coordinate(ctx, kafka.CoordinatorKeyTypeTransaction, req, read)
}

// transact commits the lanes' records together with the proof, or none of them.
func (t *target) transact(ctx context.Context, lanes lanes, mark adapters.Mark) error {
	next := proof{mark: mark, at: time.Now()}
	var proofErr error
	err := t.enlist(ctx, lanes)
	if err == nil {
		proved := make(chan error, 1)
		go func() { proved <- t.stageProof(ctx, next) }()
		err = t.produce(ctx, lanes)
		if proofErr = <-proved; err == nil {
			err = proofErr
		}
	}
	if err != nil {
		// An abort keeps the epoch, so a write that is still on its way could land
		// behind it and join the next transaction. The fence aborts with a new one.
		if !lanes.doubtful() && !errors.As(proofErr, new(finalError)) {
			ctx, cancel := context.WithTimeout(ctx, abortWait)
			defer cancel()
			_ = t.endTransaction(ctx, false) // what is never committed has not landed, either way
		}
		lanes.override(adapters.TryLater)
		return err
	}
	if err := t.endTransaction(ctx, true); err != nil {
		lanes.override(adapters.Unknown)
		return fmt.Errorf("committing: %w", err)
	}
	t.proof = next
	return nil
}

func (t *target) enlist(ctx context.Context, lanes lanes) error {
	if len(lanes) == 0 {
		return nil
	}
	p := &t.producer
	return t.coordinate(ctx, kafka.CoordinatorKeyTypeTransaction, &addpartitionstotxn.Request{
		TransactionalID: p.name, ProducerID: p.producerID, ProducerEpoch: p.epoch,
		Topics: []addpartitionstotxn.RequestTopic{{Name: t.topic, Partitions: slices.Sorted(maps.Keys(lanes))}},
	}, readPartitionCodes)
}

func (t *target) stageProof(ctx context.Context, next proof) error {
	p := &t.producer
	err := t.coordinate(ctx, kafka.CoordinatorKeyTypeTransaction, &addoffsetstotxn.Request{
		TransactionalID: p.name, ProducerID: p.producerID, ProducerEpoch: p.epoch, GroupID: p.name,
	}, readCode)
	if err == nil {
		err = t.coordinate(ctx, kafka.CoordinatorKeyTypeConsumer, &txnoffsetcommit.Request{
			TransactionalID: p.name, ProducerID: p.producerID, ProducerEpoch: p.epoch, GroupID: p.name,
			Topics: []txnoffsetcommit.RequestTopic{{Name: t.topic, Partitions: []txnoffsetcommit.RequestPartition{{
				Partition: proofPartition, CommittedOffset: int64(next.mark.Number), CommittedLeaderEpoch: none, CommittedMetadata: next.note(),
			}}}},
		}, readPartitionCodes)
	}
	if err != nil {
		return fmt.Errorf("group %q: %w", p.name, err)
	}
	return nil
}

func (t *target) endTransaction(ctx context.Context, commit bool) error {
	p := &t.producer
	return t.coordinate(ctx, kafka.CoordinatorKeyTypeTransaction, &endtxn.Request{
		TransactionalID: p.name, ProducerID: p.producerID, ProducerEpoch: p.epoch, Committed: commit,
	}, readCode)
}

// coordinate sends a step of a transaction to its coordinator. A step that gets
// no answer is not repeated: the first copy could arrive during the next
// transaction, and commit half of it. Only a new epoch rules that out.
func (t *target) coordinate(ctx context.Context, kind kafka.CoordinatorKeyType, step protocol.Message, read func(*reader) error) error {
	return t.persist(ctx, func() error {
		address, err := t.coordinator(ctx, kind, t.producer.name)
		if err != nil {
			return err
		}
		err = t.call(ctx, address, standard(step), read)
		if lost, ok := errors.AsType[*linkError](err); ok && lost.sent && ctx.Err() == nil {
			return finalError{err}
		}
		return err
	})
}

// readCode reads the start of an answer that has one error code.
func readCode(r *reader) error {
	r.int32() // throttle
	return r.code()
}
