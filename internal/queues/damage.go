package queues

import (
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/store"
)

// noteDamage marks the queue if err is about a damaged page of the store, and passes it on with the
// destination's name. The mark lasts until the next start.
func (q *queue) noteDamage(err error) error {
	if !errors.Is(err, store.ErrDamaged) {
		return err
	}
	err = fmt.Errorf("%s has met damage: %w", q.destination.inWords(), err)
	if !q.damaged.Swap(true) {
		q.broker.log.Error("damaged", q.destination.kind(), q.destination.Name, "error", err)
	}
	return err
}

// blame marks the queues of a change that has met damage. One whose messages cannot be removed delivers
// no more, or it would deliver the same ones again and again. Where the change also stores something,
// the damage may lie there, so the queue goes on. The result is err with a destination's name.
func (c *change) blame(err error) error {
	blamed := err
	for _, a := range c.arrivals {
		for _, q := range a.queues {
			blamed = q.noteDamage(err)
		}
	}
	for _, r := range c.removals {
		named := r.queue.noteDamage(err)
		blamed = named
		if len(c.arrivals) == 0 && c.deadLetters.Messages == 0 {
			r.queue.stuck.Store(&named)
		}
	}
	return blamed
}

// commitApart makes each change of a plan that has met damage in a commit of its own, so that the
// damage fails only those that touch it.
func (b *Broker) commitApart(failed *plan, group []*change) map[*queue]*queuePlan {
	for _, relay := range failed.cutRelays {
		relay.failed = nil
	}
	touched := map[*queue]*queuePlan{}
	for _, c := range group {
		c.err = nil
		for q, planned := range b.commitGroup([]*change{c}) {
			touched[q] = planned
		}
	}
	return touched
}

// apartFromDamage is for the janitor, which goes on to the other queues.
func apartFromDamage(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return nil
	}
	return err
}
