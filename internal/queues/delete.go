package queues

import (
	"context"
	"maps"
	"slices"

	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
)

// Unsubscribe deletes a durable subscription that has no consumer, with its messages.
func (b *Broker) Unsubscribe(topic, subscription string) error {
	if subscription == "" { // which to Drop means the whole topic
		return checkName("subscription", subscription)
	}
	_, err := b.Drop(context.Background(), Selection{From: Topic(topic), Subscription: subscription}, func(effect.Tally) error { return nil })
	return err
}

// MayDelete refuses to discard a destination's messages without force.
func MayDelete(name Destination, held effect.Tally, force bool) error {
	if held.Messages > 0 && !force {
		return failure.Of(ErrInUse, "%s still has messages (%d); move them, or discard them with --force (force=true)", name, held.Messages)
	}
	return nil
}

// Drop deletes a subscription or, if none is named, a destination. It shows approve the
// messages that would go, and none arrives between that and the deletion. approve must not
// use the broker.
func (b *Broker) Drop(_ context.Context, s Selection, approve func(effect.Tally) error) (held int64, err error) {
	err = b.commitLocked(func() (*change, error) {
		d, err := b.findDeletion(s)
		if err == nil {
			held, err = d.tally.Messages, approve(d.tally)
		}
		if err != nil {
			return nil, err
		}
		return b.drop(d), nil
	})
	return held, err
}

// PrepareDrop is Drop in two steps, for a destination that several brokers share. Until
// finish is called, sends wait and what is to go gets no consumer.
func (b *Broker) PrepareDrop(s Selection) (_ effect.Tally, finish func(approved bool) error, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d, err := b.findDeletion(s)
	if err != nil {
		return effect.Tally{}, nil, err
	}
	unseal := d.seal()
	return d.tally, func(approved bool) error {
		return b.commitLocked(func() (*change, error) {
			defer b.admitWaiting()
			if unseal(); !approved {
				return &change{}, nil
			}
			still, err := b.findDeletion(s) // a reload may have declared it
			if err != nil {
				return nil, err
			}
			return b.drop(still), nil
		})
	}, nil
}

// deletion is a destination, or one subscription of it, that can be dropped.
type deletion struct {
	*destination
	// subscription is "" for the whole.
	subscription string
	queues       []*queue
	tally        effect.Tally
}

// seal and unseal need Broker.mu.
func (d deletion) seal() (unseal func()) {
	d.seals = append(d.seals, d.subscription)
	return func() {
		i := slices.Index(d.seals, d.subscription)
		d.seals = slices.Delete(d.seals, i, i+1)
	}
}

// findDeletion needs b.mu.
func (b *Broker) findDeletion(s Selection) (d deletion, err error) {
	if d.destination, err = b.find(s.From); err != nil {
		return d, err
	}
	switch d.subscription = s.Subscription; {
	case d.subscription == "" && d.declared:
		return d, failure.Of(ErrInUse, "%s is in the config, or a bridge uses it; purge it, or first remove what names it", d.inWords())
	case d.subscription == "":
		d.queues = slices.Collect(maps.Values(d.destination.queues))
	default:
		q, err := b.findQueue(s.From, s.Subscription)
		if err != nil {
			return d, err
		}
		d.queues = []*queue{q}
	}
	for _, q := range d.queues {
		if q.consumers > 0 {
			return d, failure.Of(ErrInUse, "%s has a consumer; stop that first", q.inWords())
		}
		d.tally.Add(effect.Tally{
			Messages: q.counts.Stored.Messages + q.reserved.Messages, Extent: effect.Extent{q.id: q.counts.Last + uint64(q.reserved.Messages)},
		})
	}
	return d, nil
}

// drop needs b.mu.
func (b *Broker) drop(d deletion) *change {
	defer d.seal()() // a send that waits for one queue must not enter the next to go
	for _, q := range d.queues {
		q.drop()
	}
	c := &change{defines: d.queues}
	if d.subscription == "" {
		delete(b.destinations, d.Destination)
		c.deletes = []store.Range{store.Only(d.record().Key)}
	}
	return c
}

// commitLocked is commit for a change that is made under b.mu.
func (b *Broker) commitLocked(prepare func() (*change, error)) error {
	b.mu.Lock()
	c, err := prepare()
	if err == nil {
		b.enqueue(c)
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	return c.wait()
}
