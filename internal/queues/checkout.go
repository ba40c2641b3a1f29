package queues

import (
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// checkout is a message in hand. Only its holder may change or remove its row.
type checkout struct {
	entry
	queue *queue
	// consumer is nil where the broker itself has it.
	consumer *Consumer
	// mayStay is set where the broker has a message that can still be delivered,
	// as in a move that may fail.
	mayStay bool
	// why is set as it is given back.
	why Why
}

// unit is a unit of order some of whose messages a consumer holds.
type unit struct {
	holder *Consumer
	held   int
	// floor is a number below which all of the unit's messages are in hand.
	floor uint64
}

// checkout needs q.mu.
func (q *queue) checkout(r *row, c *Consumer) *checkout {
	h := &checkout{entry: r.entry, queue: q, consumer: c}
	q.held[r.at] = h
	if c != nil && r.unit != "" {
		if q.units[r.unit] == nil {
			q.units[r.unit] = &unit{holder: c}
		}
		q.units[r.unit].held++
		q.units[r.unit].floor = r.at.number() + 1
	}
	return h
}

// turn gives the unit's oldest message that is not in hand, or zero if there is none
// or an older one may stay. No other of the unit may be delivered. It needs q.mu.
func (q *queue) turn(name string) (next position, err error) {
	prefix := q.unitKeys(name)
	keys := store.Prefix(prefix)
	if u := q.units[name]; u != nil {
		keys.From += sortable(u.floor)
	}
	err = q.broker.db.Scan(keys, func(key string, _ []byte) bool {
		at := position(numberAt(key, len(prefix)+schema.Digits))
		h := q.held[at]
		if h == nil {
			next = at
		}
		return h != nil && !h.mayStay
	})
	return next, q.noteDamage(err)
}

// letGo ends checkouts: of messages whose removal is committed, and of those that
// can be delivered again. A queue's all end at once, which keeps their order.
func letGo(removed, returned []*checkout) {
	type ending struct{ removed, returned []*checkout }
	byQueue := map[*queue]*ending{}
	of := func(q *queue) *ending {
		if byQueue[q] == nil {
			byQueue[q] = &ending{}
		}
		return byQueue[q]
	}
	for _, h := range removed {
		e := of(h.queue)
		e.removed = append(e.removed, h)
	}
	for _, h := range returned {
		e := of(h.queue)
		e.returned = append(e.returned, h)
	}
	for q, e := range byQueue {
		q.letGo(e.removed, e.returned)
	}
}

func (q *queue) letGo(removed, returned []*checkout) {
	q.mu.Lock()
	defer q.mu.Unlock()
	touched := map[string]bool{}
	end := func(h *checkout) {
		delete(q.held, h.at)
		if q.fresh.from <= h.at && h.at < q.fresh.to {
			q.fresh = fresh{} // its row may have changed
		}
		if h.unit == "" {
			return
		}
		touched[h.unit] = true
		if u := q.units[h.unit]; h.consumer != nil {
			if u.held--; u.held == 0 {
				delete(q.units, h.unit)
			}
		}
	}
	for _, h := range removed {
		end(h)
	}
	for _, h := range returned {
		end(h)
		q.show(only(h.at))
		if u := q.units[h.unit]; u != nil {
			u.floor = min(u.floor, h.at.number())
		}
	}
	for name := range touched {
		if next, err := q.turn(name); err != nil {
			q.show(everywhere) // a consumer will meet the error, or find the message
		} else if next != 0 {
			q.show(only(next))
		}
	}
	q.nudge()
}
