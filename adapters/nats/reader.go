package nats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
)

// reader takes messages from a consumer, strictly in the stream's order.
//
// It makes its own pull requests. The client's cannot be ended without losing
// messages, bound messages and bytes at once, or tell an empty message with a
// Status header from the server's word.
type reader struct {
	on       *stream
	consumer *jetstream.ConsumerInfo
	from     position
	inbox    string
	started  time.Time
	// narrow is set where holes in the sequence are other subjects.
	narrow bool
	// history is the sequence up to which holes are older than the bridge, or than its rewind.
	history uint64

	mu    sync.Mutex // guards the fields below
	queue queue
	// receipts has one entry for each message in the queue.
	receipts []receipt
	// arrived counts deliveries, as the consumer does.
	arrived uint64
	// seen is the stream sequence up to which all has arrived, and given that up
	// to which the engine has it.
	seen, given uint64
	// waiting is how many messages the last to arrive had behind it.
	waiting uint64
	// thinned counts the holes inside the stream that have not been reported.
	thinned uint64
	// unacked is what the engine has been given and has not acknowledged.
	unackedMessages, unackedBytes int
	limit                         adapters.Limit
	// ahead is set while the reader may pull with no Receive waiting.
	ahead bool
	pull  pull
}

type receipt struct {
	stamp
	subject string
}

func newReader(s *stream, consumer *jetstream.ConsumerInfo, from position, history uint64) (*reader, error) {
	r := &reader{
		on: s, started: time.Now(), consumer: consumer, from: from, inbox: s.nc.NewInbox() + ".", narrow: s.place.narrows(s.config),
		history: history, queue: newQueue(), seen: from.Sequence, given: from.Sequence, pull: pull{heard: time.Now()},
	}
	subscription, err := s.nc.Subscribe(r.inbox+"*", r.arrive)
	if err == nil {
		// The pull requests are the bound.
		err = subscription.SetPendingLimits(-1, -1)
	}
	if threshold := consumer.Config.InactiveThreshold; threshold > 0 {
		go r.keepAlive(threshold)
	}
	return r, s.fault(err)
}

func (r *reader) Receive(ctx context.Context, limit adapters.Limit) (adapters.Delivery, error) {
	return r.await(ctx, func() (adapters.Delivery, bool) {
		r.limit, r.ahead = limit, limit.Ahead > 0
		delivery := r.take(limit)
		if delivery.Ack == nil || r.ahead {
			r.request()
		}
		return delivery, delivery.Ack != nil
	})
}

// Drain waits for the open pull request to end, as none can be withdrawn.
func (r *reader) Drain(ctx context.Context) (adapters.Delivery, error) {
	drained := false
	delivery, err := r.await(ctx, func() (adapters.Delivery, bool) {
		// A position that only other subjects have moved waits for Receive, or a
		// busy stream would never seem empty.
		if r.ahead, drained = false, !r.pull.open(); !drained || len(r.queue.messages) == 0 {
			return adapters.Delivery{}, drained
		}
		return r.take(adapters.Limit{}), true
	})
	if err == nil && !drained {
		err = r.on.fault(silence(ctx))
	}
	return delivery, err
}

// await calls try, with the lock, after each change until it is done or ctx ends.
func (r *reader) await(ctx context.Context, try func() (_ adapters.Delivery, done bool)) (adapters.Delivery, error) {
	for r.on.life.Err() == nil {
		r.mu.Lock()
		delivery, done := try()
		r.checkPull()
		r.mu.Unlock()
		if done {
			return delivery, nil
		}
		select {
		case <-r.queue.changed:
		case <-time.After(answerWait / 4):
		case <-r.on.life.Done():
		case <-ctx.Done():
			return adapters.Delivery{}, nil
		}
	}
	return adapters.Delivery{}, context.Cause(r.on.life)
}

// take needs r.mu.
func (r *reader) take(limit adapters.Limit) adapters.Delivery {
	messages, bytes := r.queue.take(limit)
	count, through := len(messages), r.seen
	receipts := slices.Clone(r.receipts[:count])
	if r.receipts = slices.Delete(r.receipts, 0, count); len(r.receipts) > 0 {
		through = receipts[count-1].Sequence
	}
	if count > 0 {
		r.from.Newest, r.from.Oldest = receipts[count-1].stamp, cmp.Or(r.from.Oldest, receipts[0].stamp)
	}
	r.reportThinned()
	if through == r.given {
		return adapters.Delivery{}
	}
	r.given = through
	r.unackedMessages += count
	r.unackedBytes += bytes
	return adapters.Delivery{
		Messages: messages, State: encodeState(r.from.at(through)),
		Ack: func(ctx context.Context, _ adapters.Mark) error { return r.ack(ctx, receipts, bytes) },
	}
}

func (r *reader) ack(ctx context.Context, receipts []receipt, bytes int) error {
	if len(receipts) == 0 {
		return nil
	}
	defer r.on.guard(ctx)()
	last := len(receipts) - 1
	if r.consumer.Config.AckPolicy == jetstream.AckExplicitPolicy {
		for _, receipt := range receipts[:last] {
			if err := r.on.nc.Publish(receipt.subject, nil); err != nil {
				return r.on.fault(err)
			}
		}
	}
	// The server takes acks in order, so the answer to the last covers them all.
	if _, err := r.on.nc.RequestWithContext(ctx, receipts[last].subject, nil); err != nil {
		return fmt.Errorf("acknowledging to consumer %q of %w", r.consumer.Name, r.on.fault(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unackedMessages -= len(receipts)
	r.unackedBytes -= bytes
	if r.ahead {
		r.request()
	}
	return nil
}

// backlog counts what the engine has not been given, by a fresh report on the
// consumer.
func (r *reader) backlog(now *jetstream.ConsumerInfo) (count int64, seen uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	onTheWay := int64(now.Delivered.Consumer) - int64(r.arrived)
	if onTheWay > 0 && !r.pull.open() {
		return 0, 0, r.errLostDeliveries()
	}
	return max(int64(now.NumPending)+onTheWay, 0) + int64(len(r.queue.messages)), r.seen, nil
}

func (r *reader) errLostDeliveries() error {
	return fmt.Errorf("consumer %q of stream %q delivered messages that did not arrive here; only one Ferry may read it",
		r.consumer.Name, r.on.config.Name)
}

func (r *reader) errConsumerGone() error {
	return fmt.Errorf("consumer %q is gone: it or stream %q was deleted, or has no leader", r.consumer.Name, r.on.config.Name)
}
