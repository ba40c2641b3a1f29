package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// taker drives a source.
type taker struct {
	*driver
	limit adapters.Limit
	// held are the present connection's unacknowledged deliveries.
	held   []heldDelivery
	heldOn end
	// prepared are the bodies that count only once their ack is certain.
	prepared map[adapters.Mark][]string
	twoPhase bool
}

type heldDelivery struct {
	mark     adapters.Mark
	ack      func(context.Context, adapters.Mark) error
	beginAck func(context.Context, adapters.Mark) func() error
}

// newTaker connects, since a topic keeps nothing from before its subscription.
func newTaker(r *rig) *taker {
	r.t.Helper()
	k := &taker{
		driver:   newDriver(r, r.link),
		limit:    adapters.Limit{Messages: batchSize, Bytes: 1 << 20, Ahead: overlap - 1},
		prepared: map[adapters.Mark][]string{},
	}
	k.settle = k.settleAck
	k.connect()
	k.twoPhase = k.source().Caps().TwoPhase && r.level == qos.ExactlyOnce
	return k
}

func (k *taker) source() adapters.Source { return k.end.(adapters.Source) }

func (k *taker) publish(n int) { k.hook(func() { k.Publish(k.give(n)) }) }

// holding counts the unacknowledged deliveries. They die with their connection.
func (k *taker) holding() int {
	if k.heldOn != k.end {
		k.held, k.heldOn = nil, k.end
	}
	return len(k.held)
}

func (k *taker) settleAck(item adapters.Item, outcome adapters.Outcome) {
	for _, body := range k.prepared[item.Mark] {
		switch outcome {
		case adapters.Accepted:
			k.arrived = append(k.arrived, body)
		case adapters.Unknown:
			k.excused[body] = true
		default: // it comes again
		}
	}
	delete(k.prepared, item.Mark)
}

// receive checks a delivery against the limit, and does not store it.
func (k *taker) receive(ctx context.Context) (adapters.Delivery, error) {
	k.t.Helper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	delivery, err := k.source().Receive(ctx, k.limit)
	size := 0
	for i := range delivery.Messages {
		if i >= k.limit.Messages || size > k.limit.Bytes {
			k.t.Errorf("Receive gave a message after %d others of %d bytes, past %+v", i, size, k.limit)
			break
		}
		size += delivery.Messages[i].Size()
	}
	return delivery, errors.Join(err, k.ctx.Err())
}

// next waits for messages, and does not store them.
func (k *taker) next() adapters.Delivery {
	k.t.Helper()
	for {
		delivery, err := k.receive(k.ctx)
		k.must("Receive", err)
		if len(delivery.Messages) > 0 {
			return delivery
		}
		k.keep(delivery)
		k.must("Ack", k.ackAll(k.ctx))
	}
}

// keep stores a delivery, as the journal does before it acknowledges.
func (k *taker) keep(delivery adapters.Delivery) {
	k.t.Helper()
	k.store(delivery.State)
	if delivery.Ack == nil {
		if len(delivery.Messages) > 0 {
			k.t.Fatal("a delivery has messages and no Ack")
		}
		return
	}
	var bodies []string
	for _, m := range delivery.Messages {
		bodies = append(bodies, string(m.Body))
	}
	mark := k.nextMark()
	k.held = append(k.held[:k.holding()], heldDelivery{mark, delivery.Ack, delivery.BeginAck})
	switch {
	case k.twoPhase:
		k.stored.Unanswered = append(k.stored.Unanswered, adapters.Item{Mark: mark})
		k.prepared[mark] = bodies
	case k.level == qos.AtMostOnce:
		k.prepared[mark] = bodies
	default:
		k.arrived = append(k.arrived, bodies...)
	}
}

// acked records that the oldest delivery's Ack has returned.
func (k *taker) acked() {
	item := adapters.Item{Mark: k.held[0].mark}
	if k.held = k.held[1:]; k.forgetful {
		return
	}
	k.settleAck(item, adapters.Accepted)
	if k.twoPhase {
		k.stored.Last, k.stored.Unanswered = item.Mark, k.stored.Unanswered[1:]
	}
}

func (h heldDelivery) acknowledge(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := h.ack(ctx, h.mark); err != nil {
		return fmt.Errorf("ack %d: %w", h.mark.Number, err)
	}
	return nil
}

// begin is BeginAck, or for a source without one an Ack that runs in the wait.
func (h heldDelivery) begin(ctx context.Context) (wait func() error) {
	if h.beginAck == nil {
		return func() error { return h.acknowledge(ctx) }
	}
	return h.beginAck(ctx, h.mark)
}

func (k *taker) ackAll(ctx context.Context) error {
	for k.holding() > 0 {
		if err := k.held[0].acknowledge(ctx); err != nil {
			return err
		}
		k.acked()
	}
	return nil
}

// step receives for a moment, or until something comes if wait is set. Once
// enough deliveries are held, it acknowledges one meanwhile.
func (k *taker) step(wait bool) (quiet bool, err error) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.ctx, moment)
	defer cancel()
	if wait && k.holding() == 0 {
		ctx = k.ctx
	}
	var acking sync.WaitGroup
	var ackErr error
	full := k.holding() > 0 && k.holding() >= k.limit.Ahead
	if full {
		oldest := k.held[0]
		acking.Go(func() { ackErr = oldest.acknowledge(k.ctx) })
	}
	delivery, err := k.receive(ctx)
	acking.Wait()
	if full && ackErr == nil {
		k.acked()
	}
	if err = errors.Join(err, ackErr); err != nil {
		return false, err
	}
	k.keep(delivery)
	if quiet = delivery.Ack == nil; quiet || k.hasNewest() {
		err = k.ackAll(k.ctx)
	}
	return quiet, err
}

// hasNewest says whether the body that was published last has been received.
func (k *taker) hasNewest() bool {
	newest := k.given[len(k.given)-1]
	return slices.Contains(k.arrived, newest) ||
		k.holding() > 0 && slices.Contains(k.prepared[k.held[len(k.held)-1].mark], newest)
}

// takeAll publishes one more body, takes everything up to it, and judges.
func (k *taker) takeAll() {
	k.t.Helper()
	k.connect()
	k.publish(1)
	newest := k.given[len(k.given)-1]
	// Only at duplicate-okay may an older message still follow the newest.
	for !slices.Contains(k.arrived, newest) || k.level == qos.DuplicateOkay && k.troubled && k.missing() != "" {
		_, err := k.step(true)
		k.survive(err)
		k.connect()
	}
	k.survive(k.ackAll(k.ctx))
	k.judge()
}

// finishTaking is takeAll, and then makes sure that nothing comes back.
func (k *taker) finishTaking() {
	k.t.Helper()
	k.takeAll()
	k.disconnect()
	k.takeAll()
}

// hold receives and stores messages without acknowledging them.
func (k *taker) hold() {
	k.t.Helper()
	k.connect()
	k.publish(batchSize + 1)
	k.keep(k.next())
	k.keep(k.next())
}
