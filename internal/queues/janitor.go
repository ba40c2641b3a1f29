package queues

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// janitor does what is due by the clock, and clears away dropped queues.
type janitor struct {
	worker
	// next is the earliest stored timer, or zero. Broker.mu guards it.
	next int64
}

// round is the longest that the janitor sleeps.
const round = time.Second

// remind needs Broker.mu.
func (j *janitor) remind(timer int64) {
	if first := earlier(j.next, timer); first != j.next {
		j.next = first
		await.Signal(j.wake)
	}
}

func (b *Broker) tidy() {
	b.mu.Lock()
	b.janitor.remind(1) // whatever came due while the broker was down
	b.mu.Unlock()
	var complained string
	for sleep, expiredAt := time.Duration(0), time.Now(); ; {
		select {
		case <-b.janitor.stopping:
			return
		case <-b.janitor.wake:
		case <-time.After(sleep):
		}
		var resumeErr error
		if time.Since(expiredAt) >= round {
			b.expireSubscriptions()
			resumeErr = b.resumeDisposal()
			expiredAt = time.Now()
		}
		busy, clearErr := b.clearDropped()
		next, err := b.fireTimers()
		switch err = cmp.Or(err, clearErr, resumeErr); {
		case err != nil:
			if err.Error() != complained {
				b.log.Error("expiry and tidying wait for the store", "error", err)
			}
			sleep, complained = round, err.Error()
		case busy:
			sleep = 0
		default:
			sleep = time.Until(time.UnixMilli(earlier(next, millis(time.Now().Add(round)))))
		}
	}
}

// fireTimers handles a page of those that are due, and says when the next one is.
func (b *Broker) fireTimers() (next int64, err error) {
	now := time.Now().UnixMilli()
	b.mu.Lock()
	if next = b.janitor.next; next == 0 || next > now {
		b.mu.Unlock()
		return next, nil
	}
	b.janitor.next, next = 0, 0 // the writer reminds it of whatever the scan misses
	b.mu.Unlock()

	fired, byQueue := &change{}, map[string][]position{}
	err = b.db.Scan(store.Prefix(schema.Timer), func(key string, _ []byte) bool {
		if at := int64(numberAt(key, len(schema.Timer))); at > now || len(fired.deletes) >= pageRows {
			next = at
			return false
		}
		fired.deletes = append(fired.deletes, store.Only(key))
		subject := key[min(len(schema.Timer)+schema.Digits, len(key)):]
		if rest, isMessage := strings.CutPrefix(subject, schema.Message); isMessage {
			id, at, _ := strings.Cut(rest, "/")
			byQueue[id] = append(byQueue[id], position(numberAt(at, 0)))
		} else if strings.HasPrefix(subject, schema.Once) {
			fired.deletes = append(fired.deletes, store.Only(subject))
		}
		return true
	})
	for id, positions := range byQueue {
		b.mu.Lock()
		q := b.queues[id]
		b.mu.Unlock()
		if q != nil && err == nil {
			if err = apartFromDamage(q.revisit(runs(positions), now)); errors.Is(err, errPostponed) {
				err = nil
			}
		}
	}
	if err == nil {
		err = b.commit(fired)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		next = now
	}
	b.janitor.next = earlier(b.janitor.next, next)
	return b.janitor.next, err
}

// revisit shows consumers the messages that have come due, and disposes of those
// that have expired. One that is in hand is looked at when it is released.
func (q *queue) revisit(all []span, now int64) error {
	for len(all) > 0 {
		var doomed []claimed
		var bytes int64
		q.mu.Lock()
		var err error
		for len(all) > 0 && bytes < pageBytes && err == nil && !q.gone {
			var rows []*row
			var end position
			rows, end, err = q.page(all[0], pageRows)
			for _, r := range rows {
				if q.held[r.at] == nil && q.doom(r, now) != "" {
					doomed, bytes = append(doomed, claimed{r, q.checkout(r, nil)}), bytes+r.size
				} else {
					q.show(only(r.at))
				}
			}
			if all[0].from = end; end == all[0].to {
				all = all[1:]
			}
		}
		q.nudge()
		gone := q.gone
		q.mu.Unlock()
		postponed, failed := q.disposeOrPostpone(doomed)
		if err = cmp.Or(failed, err); err != nil || gone {
			return err
		}
		if postponed {
			q.postpone(all)
			return errPostponed
		}
	}
	return nil
}

func (b *Broker) expireSubscriptions() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.queues {
		life := q.settings().SubscriptionExpiry
		if life > 0 && q.consumers == 0 && !q.definition.NonDurable && !q.destination.orphaned() && time.Since(q.idleSince) >= life {
			b.log.Warn("deleted by subscription_expiry", q.attributes("messages", q.counts.Stored.Messages)...)
			q.drop()
			b.enqueue(&change{defines: []*queue{q}})
		}
	}
}

// clearDropped deletes a page of each dropped queue, and says whether there may be more.
func (b *Broker) clearDropped() (busy bool, err error) {
	b.mu.Lock()
	var all []*queue
	for _, q := range b.dropped {
		if len(all) == pageRows {
			break
		}
		if !q.damaged.Load() { // a damaged one waits for a repair
			all = append(all, q)
		}
	}
	b.mu.Unlock()
	c := &change{}
	for _, q := range all {
		b.mu.Lock()
		end, empty := q.counts.Last+1, q.counts.Stored.Messages+q.reserved.Messages == 0
		b.mu.Unlock()
		if empty {
			c.forgets = append(c.forgets, q)
		}
		var taken []claimed
		for first := uint64(0); !empty && len(taken) == 0 && first < end && err == nil && len(c.removals) < pageRows; {
			taken, first, err = q.checkOutOldest(first, end, pageRows, func(*row) bool { return true })
		}
		c.removals = append(c.removals, removals(taken, dropped)...)
	}
	if len(c.removals)+len(c.forgets) == 0 {
		return false, err
	}
	return true, cmp.Or(b.commit(c), err)
}
