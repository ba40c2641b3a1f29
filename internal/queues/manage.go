package queues

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
)

// Selection is some of the messages of a queue or of a subscription.
type Selection struct {
	From Destination
	// Subscription is needed for a topic.
	Subscription string
	// Selector is empty for all.
	Selector string
}

func (b *Broker) selection(s Selection) (q *queue, matches func(*row) bool, err error) {
	filter, err := parseSelector(s.Selector)
	if err != nil {
		return nil, nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	q, err = b.findQueue(s.From, s.Subscription)
	return q, func(r *row) bool {
		wanted, _ := q.selects(filter, r) // what cannot be read stays where it is
		return wanted && !r.damaged
	}, err
}

// Browsed is a message that stays where it is. Its DeliveryCount is of the
// deliveries so far.
type Browsed struct {
	message.Message
	// Position is where a later Browse can go on from.
	Position uint64
	// InFlight is set while a consumer has it.
	InFlight bool
	// Arrived is when the queue got it, or zero for one that has gone on to a journal.
	Arrived time.Time
}

// Browse gives the messages after a Position, or all after zero, by priority and
// then by age. Those that are delayed or in flight are among them.
func (b *Broker) Browse(ctx context.Context, s Selection, after uint64) iter.Seq2[Browsed, error] {
	return func(yield func(Browsed, error) bool) {
		q, matches, err := b.selection(s)
		for from := min(position(after), everywhere.to) + 1; err == nil && from < everywhere.to; {
			var rows []*row
			if err = ctx.Err(); err == nil {
				rows, from, err = q.page(span{from, everywhere.to}, pageRows/4)
			}
			for _, r := range rows {
				if err != nil || !matches(r) {
					continue
				}
				// A body that is gone belongs to a message that has just left.
				if err = q.loadBody(r); err != nil || r.damaged {
					continue
				}
				q.mu.Lock()
				found := Browsed{Message: r.message, Position: uint64(r.at), InFlight: q.held[r.at] != nil}
				q.mu.Unlock()
				if found.DeliveryCount, found.Arrived = int(r.deliveries), time.UnixMilli(r.arrived); !yield(found, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Browsed{}, err)
		}
	}
}

// Count tallies the selected messages within an extent, or all that are there now if that is nil.
func (b *Broker) Count(ctx context.Context, s Selection, within effect.Extent) (effect.Tally, error) {
	q, matches, err := b.selection(s)
	if err != nil {
		return effect.Tally{}, err
	}
	b.mu.Lock()
	stored, last := q.counts, q.lastWithin(within)
	b.mu.Unlock()
	t := effect.Tally{Extent: effect.Extent{q.id: last}}
	if s.Selector == "" && last == stored.Last {
		q.mu.Lock()
		defer q.mu.Unlock()
		t.Messages, t.InFlight = stored.Stored.Messages, min(int64(len(q.held)), stored.Stored.Messages)
		return t, nil
	}
	for band := range bands {
		for left := (span{positionOf(band, 0), positionOf(band, last+1)}); stored.Bands&(1<<band) != 0 && left.from < left.to; {
			var rows []*row
			if rows, left.from, err = q.page(left, pageRows); err != nil || ctx.Err() != nil {
				return t, cmp.Or(err, ctx.Err())
			}
			rows = slices.DeleteFunc(rows, func(r *row) bool { return s.Selector != "" && !matches(r) })
			q.mu.Lock()
			for _, r := range rows {
				if t.Messages++; q.held[r.at] != nil {
					t.InFlight++
				}
			}
			q.mu.Unlock()
		}
	}
	return t, nil
}

// lastWithin needs broker.mu. A queue that an extent lacks is newer than it.
func (q *queue) lastWithin(within effect.Extent) uint64 {
	if within == nil {
		return q.counts.Last
	}
	return min(within[q.id], q.counts.Last)
}

// Purge deletes the selected messages that are within the extent and not in flight. A nil extent
// is all that are there now. It says how many, even if it fails part of the way.
func (b *Broker) Purge(ctx context.Context, s Selection, within effect.Extent) (int64, error) {
	q, matches, err := b.selection(s)
	if err != nil {
		return 0, err
	}
	if s.Selector == "" {
		matches = func(*row) bool { return true } // the damaged too
	}
	return q.sweep(ctx, within, matches, nil, func(taken []claimed) error {
		return b.commit(&change{removals: removals(taken, dropped)})
	})
}

// Move is Purge, with each message sent to another destination in the same commit,
// oldest first. It stops where that has no room or no subscription that selects a message,
// and leaves a unit of order alone while a consumer holds any of it.
func (b *Broker) Move(ctx context.Context, s Selection, to Destination, within effect.Extent) (int64, error) {
	return b.MoveThrough(ctx, s, to, within, func() (store.Usage, error) { return sweepPage, nil })
}

// MoveThrough is Move to a queue that passes the messages on. Before each page, onward
// gives the room that lies beyond it, with the error for a page that does not fit.
func (b *Broker) MoveThrough(ctx context.Context, s Selection, to Destination, within effect.Extent, onward func() (room store.Usage, full error)) (int64, error) {
	q, matches, err := b.selection(s)
	if err != nil {
		return 0, err
	}
	if to == s.From {
		return 0, failure.Of(ErrInvalid, "the messages are in %s already; name another destination", to.inWords())
	}
	b.mu.Lock()
	d, err := b.openToKeep(to)
	b.mu.Unlock()
	if err != nil {
		return 0, err
	}
	var beyond store.Usage
	var full error
	room := func() store.Usage {
		beyond, full = onward()
		b.mu.Lock()
		defer b.mu.Unlock()
		return d.room(store.Usage{Messages: min(beyond.Messages, sweepPage.Messages), Bytes: min(beyond.Bytes, sweepPage.Bytes)}, true)
	}
	return q.sweep(ctx, within, matches, room, func(taken []claimed) (err error) {
		if !taken[0].usage().Within(beyond) { // a page has its first message whatever the room
			err = full
		}
		r := &request{change: &change{removals: removals(taken, moved)}}
		for i := 0; i < len(taken) && err == nil; i++ {
			m := taken[i]
			if err = q.loadBody(m.row); err == nil && m.damaged {
				err = failure.Of(ErrInvalid, "a message has changed in the store; receive from %s, which makes it a dead letter", s.From.inWords())
			}
			if err == nil {
				err = b.Screen(to, &m.message)
			}
			r.add(d, m.message, time.Now())
		}
		if err == nil {
			err = b.admit(ctx, r)
		}
		if err != nil {
			letGo(nil, checkoutsOf(taken))
			return err
		}
		return r.change.wait()
	})
}

// sweepPage is the most that one commit of a purge or a move takes.
var sweepPage = store.Usage{Messages: bands * pageRows, Bytes: bands * pageBytes}

// sweep hands over the selected messages a page at a time. A move gives the room at its
// destination, to which each page is cut. remove must let go of them.
func (q *queue) sweep(
	ctx context.Context, within effect.Extent, matches func(*row) bool, roomToMove func() store.Usage, remove func([]claimed) error,
) (count int64, err error) {
	q.broker.mu.Lock()
	end := q.lastWithin(within) + 1
	q.broker.mu.Unlock()
	staying, moving := map[string]bool{}, roomToMove != nil
	for first := uint64(0); first < end; {
		room := sweepPage
		if moving {
			room = roomToMove()
		}
		var some bool
		var stop uint64
		taken, next, err := q.checkOutOldest(first, end, pageRows, func(r *row) bool {
			// A unit that a consumer is working on stays whole.
			if moving && r.unit != "" && (q.units[r.unit] != nil || staying[r.unit]) {
				staying[r.unit] = true
				return false
			}
			if stop != 0 || !matches(r) {
				return false
			}
			if room = room.Minus(r.usage()); some && (room.Messages < 0 || room.Bytes < 0) {
				stop = r.at.number()
			}
			some = true
			return stop == 0
		})
		if err == nil && len(taken) > 0 {
			err = remove(taken)
		}
		if err != nil {
			return count, err
		}
		if count, first = count+int64(len(taken)), next; stop != 0 {
			first = stop
		}
		if ctx.Err() != nil {
			return count, ctx.Err()
		}
	}
	return count, nil
}
