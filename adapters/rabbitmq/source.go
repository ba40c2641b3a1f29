package rabbitmq

import (
	"cmp"
	"context"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// source takes from a queue: the user's, or Ferry's own on an exchange.
type source struct {
	side
	// queueType is that of the queue that deliveries come from, or "".
	queueType     string
	deliveryLimit int

	// consumer is nil until Recover.
	consumer *consumer
	// others is how many other consumers Check last saw.
	others int
	// endOthers and endLeft end the warnings of other consumers and of state.Left. Each is nil while there is none.
	endOthers, endLeft func()
	// state is the latest that the engine was given.
	state sourceState
}

type sourceState struct {
	// Ceiling is the most messages that a connection may hold.
	Ceiling int `json:"prefetch"`
	// Binding is kept in order to remove it later: AMQP cannot list bindings.
	Binding binding `json:"binding,omitzero"`
	// Left is the queue of an earlier subscription, until that is seen to be gone.
	Left string `json:"left,omitempty"`
	// Shuffled and Others are for the next connection's lineUp.
	Shuffled bool     `json:"shuffled,omitempty"`
	Others   int      `json:"others,omitempty"`
	Attempts attempts `json:"attempts,omitzero"`
}

func (s *source) Caps() adapters.SourceCaps {
	caps := sourceCaps(s.place, s.conn.link.Durable, s.queueType, s.deliveryLimit)
	caps.Place = s.where
	return caps
}

// queue is the place that deliveries come from.
func (s *source) queue() place {
	if s.place.isExchange() {
		return place{queue: s.conn.link.Subscription, create: true}
	}
	return s.place
}

func (s *source) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (proof adapters.Proof, err error) {
	defer s.conn.watch(ctx)()
	s.state.Ceiling = firstCeiling
	if err := decodeState(checkpoint.State, &s.state); err != nil {
		return adapters.Proof{}, s.place.explain(err)
	}
	exact := checkpoint.Level == qos.ExactlyOnce
	var crashed bool
	var away []string
	if exact {
		crashed, away, err = s.takeLock()
	} else {
		s.ch, err = s.conn.channel()
	}
	if err != nil {
		return adapters.Proof{}, err
	}
	if err := s.conn.ensure(s.place); err != nil {
		return adapters.Proof{}, err
	}
	if s.place.isExchange() {
		old := s.state.Binding
		if s.state.Binding, err = s.conn.subscribe(s.place, old); err != nil {
			return adapters.Proof{}, err
		}
		s.noteUnbound(old)
		s.noteLeft(old)
	}
	if s.queueType == "" {
		if err := s.learnQueue(); err != nil {
			return adapters.Proof{}, err
		}
	}
	if s.where, err = s.conn.identify(s.place); err != nil {
		return adapters.Proof{}, err
	}
	s.consumer = &consumer{feed: newFeed(s.ch, s.queue(), s.queueType, s.state.Ceiling), classic: s.queueType == classicQueue}
	lost, err := s.prepareLineUp(crashed, exact && checkpoint.State != nil, away)
	if err != nil {
		return adapters.Proof{}, err
	}
	if exact {
		s.consumer.canary = &canary{queue: s.canaryOf(s.lock.queue)}
		proof = checkpoint.Through(readStamp(s.lock.found).mark)
		proof.Undoable, proof.Crashed = s.undoable(), crashed || lost
	}
	proof.State = encodeState(s.state)
	// At every level, since only a commit tells that an ack was processed.
	if err := s.ch.beginTransactions(); err != nil {
		return adapters.Proof{}, err
	}
	s.conn.workers.Go(s.consumer.run)
	if exact {
		s.conn.workers.Go(s.consumer.watchQueue)
	}
	if b := s.state.Binding; s.place.isExchange() {
		s.conn.workers.Go(func() { s.consumer.fail(s.conn.keepBound(b)) })
	}
	return proof, nil
}

// undoable is how many confirmed acks the queue can have yet to store. It delivers no more
// than the prefetch beyond those that it has seen, and a classic queue then buffers them.
func (s *source) undoable() int {
	const buffered = 2048
	if s.queueType == quorumQueue {
		return 2 * s.state.Ceiling
	}
	return 2*s.state.Ceiling + buffered
}

func (s *source) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	b, err := s.consumer.next(ctx, limit)
	return s.delivery(b), err
}

func (s *source) Drain(ctx context.Context) (adapters.Delivery, error) {
	b, err := s.consumer.drain(ctx)
	return s.delivery(b), err
}

func (s *source) delivery(b batch) adapters.Delivery {
	count, ceiling := len(b.messages), b.ceiling
	if count == 0 {
		return adapters.Delivery{}
	}
	d := adapters.Delivery{Messages: b.messages}
	state := s.state
	if state.Ceiling = ceiling; s.queueType != classicQueue {
		state.Shuffled, state.Attempts.Spent = b.shuffled, b.messages[0].DeliveryCount
		if s.others < state.Others || time.Now().After(s.consumer.lineUp.deadline) {
			state.Others = s.others
		}
	}
	if state != s.state {
		s.state, d.State = state, encodeState(state)
	}
	b.messages = nil // the Ack must not keep them
	d.Ack = func(ctx context.Context, mark adapters.Mark) error {
		defer s.conn.watch(ctx)()
		if err := s.consumer.awaitSettles(); err != nil {
			s.consumer.noteFault(err)
			return err
		}
		s.ch.mu.Lock()
		defer s.ch.mu.Unlock()
		if err := s.commit(b, mark); err != nil {
			s.consumer.noteFault(err)
			return s.queue().explain(err)
		}
		s.consumer.settle(count, ceiling)
		return nil
	}
	return d
}

// commit acknowledges a batch, and moves the marker. It needs ch.mu.
func (s *source) commit(b batch, mark adapters.Mark) (err error) {
	if err := s.lock.check(); err != nil {
		return err
	}
	for i := 0; i < len(b.tags) && err == nil; i++ {
		err = s.ch.Ack(b.tags[i], false)
	}
	if b.tags == nil {
		// This also takes the held marker if its tag is lower, which is safe only
		// because the same commit publishes the next.
		err = s.ch.Ack(b.lastTag, true)
	}
	if err == nil && s.lock != nil {
		s.consumer.canary.feed(s.ch, time.Now())
		err = s.lock.record(s.ch, mark.String())
	}
	if err == nil {
		err = s.ch.TxCommit()
	}
	if err != nil {
		return s.ch.explain(err)
	}
	if b.tags == nil {
		s.ch.acked = b.lastTag
	}
	return nil
}

func (s *source) Check(ctx context.Context) (int64, error) {
	defer s.conn.watch(ctx)()
	counts, err := s.conn.inspect(s.queue())
	s.consumer.noteFault(err)
	if err == nil && s.place.isExchange() {
		err = s.conn.bind(s.state.Binding)
	}
	if err == nil && s.queueType == classicQueue {
		err = s.refuseOthers(counts.Consumers - 1)
	} else if own, known := s.consumer.ownConsumers(); known && counts.Consumers > 0 {
		s.others = counts.Consumers - own
		if s.consumer.share(s.others > 0); s.others <= 0 && s.endOthers != nil {
			s.endOthers()
			s.endOthers = nil
		}
	}
	if s.endLeft != nil && s.conn.isGone(s.state.Left) {
		s.endLeft()
		s.endLeft = nil
	}
	waiting, feedErr := s.consumer.waiting()
	return int64(counts.Messages + waiting), cmp.Or(err, feedErr, s.ch.broken(), s.lock.check())
}

func (s *source) Close() error {
	if s.lock != nil && s.queueType != classicQueue && isDrain(s.ch.broken()) {
		s.adapter.drained.Store(s.conn.link.Name, true)
	}
	s.conn.close()
	return nil
}
