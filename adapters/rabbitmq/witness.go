package rabbitmq

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
)

// takeLock fences earlier connections, moves the target's proof to this one's node, and says how far it can be trusted.
func (t *target) takeLock(unanswered []adapters.Item) (h health, err error) {
	t.ch, t.lock, err = t.conn.awaitLock(proofQueue(t.conn.link, asTarget, t.place), func(base string) (l *lock, err error) {
		if t.mayDropPublishes() {
			anchor, fenceErr := t.raiseFence(base)
			if fenceErr != nil {
				return nil, fenceErr
			}
			defer func() {
				if err != nil {
					_ = anchor.Close()
				}
			}()
		}
		l, h, err = t.moveProof(base, unanswered)
		return l, err
	})
	if err == nil {
		t.canary = &canary{queue: t.canaryOf(t.lock.queue)}
	}
	return h, err
}

func (t *target) moveProof(base string, unanswered []adapters.Item) (*lock, health, error) {
	found, err := t.conn.seize(base)
	if err != nil {
		return nil, broken, err
	}
	defer found.release()
	copies := t.history.choose(found.held, len(found.away) > 0)
	if len(copies) == 0 && len(found.away) > 0 && t.history.Turn == "" {
		return nil, broken, fmt.Errorf("another store has used it, and its node does not answer, so perhaps %w", adapters.ErrLocked)
	}
	// A stamp with no mark, so that an empty queue always means a lost proof, and a lost proof stays lost.
	stamp, h := formatStamp(adapters.Mark{}, t.history.Turn), broken
	if t.history.Turn == "" {
		stamp += rand.Text()[:8]
	}
	var keep *slot
	// A crash in the last move can have left two, of which only one has its canary.
	for _, s := range copies {
		own, err := t.conn.readCanary(t.canaryOf(s.name))
		if err != nil {
			return nil, broken, err
		}
		if keep == nil || own < h {
			keep, stamp, h = s, s.stamp, own
		}
	}
	if h, err = t.weigh(h, readStamp(stamp), unanswered); err != nil {
		return nil, broken, err
	}
	furnish := func(slot string) error {
		err := t.conn.hatchCanary(t.canaryOf(slot), h)
		if err == nil && h != broken && !t.place.isExchange() {
			h, err = t.conn.tryLargest(t.canaryOf(slot), h, unanswered)
		}
		return err
	}
	l, err := found.move(keep, stamp, furnish, t.removeCanary)
	if errors.Is(err, errNoMajority) && keep != nil && h == sound && len(unanswered) > 0 {
		_ = t.tell(t.canaryOf(keep.name), stalled) // the target may have had no majority either
	}
	return l, h, err
}

// weigh adds to the canary's health what the last connection knew, and what the queue's depth shows.
func (t *target) weigh(h health, held stamp, unanswered []adapters.Item) (health, error) {
	if len(unanswered) == 0 {
		return sound, nil
	}
	h = max(h, t.history.Health)
	routed := countWhile(unanswered, func(item adapters.Item) bool { return item.Mark.Number <= held.mark.Number })
	if h != sound || held.depth == 0 || held.turn != t.history.Turn || routed == 0 {
		return h, nil
	}
	short, err := t.staysShort(held.depth, routed)
	if short {
		h = stalled
	}
	return h, err
}

// choose gives the slots that have the latest proof. Others can have come back with their nodes.
func (h history) choose(held []*slot, someAway bool) []*slot {
	for _, isLatest := range []func(stamp string) bool{
		func(stamp string) bool { return stamp == formatStamp(adapters.Mark{}, h.Turn) },
		func(stamp string) bool { return readStamp(stamp).turn == h.Turn },
		func(stamp string) bool { return stamp == h.Found },
		func(stamp string) bool { return (!someAway || h.Turn == "") && stamp == newest(held).stamp },
	} {
		if copies := slices.DeleteFunc(slices.Clone(held), func(s *slot) bool { return s.stamp == "" || !isLatest(s.stamp) }); len(copies) > 0 {
			return copies
		}
	}
	return nil
}

func (t *target) prove(checkpoint adapters.Checkpoint, h health) adapters.Proof {
	proof := t.history.prove(checkpoint, t.lock.found, t.place.rejects)
	if t.transacts() {
		t.doubtUnrouted(&proof, checkpoint.Unanswered)
	} else {
		proof.Routed = true
		doubtExpired(&proof, checkpoint.Unanswered, time.Now())
	}
	switch {
	case h == broken && proof.Outcomes != nil:
		proof.Outcomes, proof.Doubt = nil, "a RabbitMQ node has restarted or failed without confirming these, or a policy has emptied Ferry's queues"
	case h == stalled && !t.history.Paced: // pacing never trusts the witness for the last message
		for i, outcome := range proof.Outcomes {
			if outcome == adapters.Accepted {
				proof.Outcomes[i] = adapters.Unknown
				proof.Doubt = "RabbitMQ routed these, but a queue was full, cut off, without a majority or on a drained node, and did not confirm them"
			}
		}
	case !t.history.Paced:
		t.unheard = countWhile(proof.Outcomes, func(o adapters.Outcome) bool { return o == adapters.Accepted })
	}
	return proof
}
