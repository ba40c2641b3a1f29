package queues

import (
	"errors"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/failure"
)

// claimed is a row in hand.
type claimed struct {
	*row
	checkout *checkout
}

// Size is that of the message.
func (m claimed) Size() int { return int(m.size) }

// claim is one consumer's search for messages.
type claim struct {
	consumer *Consumer
	// left is what it may still take.
	left  Limit
	taken []claimed
	// doomed may never be delivered, and are to be disposed of.
	doomed []claimed
	// rows is the size of the next page. It grows while pages yield nothing.
	rows int

	// These hold for one page.
	now   int64
	turns map[string]position
}

func (cl *claim) full() bool { return cl.left.Messages <= 0 || cl.left.Bytes <= 0 }

// search looks at one page. If more is false there is nothing left to look at,
// and a consumer that has found nothing is among the waiting.
func (q *queue) search(cl *claim) (more bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c, v := cl.consumer, cl.consumer.view
	if q.gone {
		return false, failure.Of(ErrNotFound, "what this consumer reads of %s has been deleted", q.destination.inWords())
	}
	if stuck := q.stuck.Load(); stuck != nil {
		return false, *stuck
	}
	if c.standsBy() {
		return false, nil
	}
	next, found := c.nextSpan()
	if !found || q.destination.halted.Load() {
		if len(cl.taken) == 0 && !slices.Contains(v.waiting, c) {
			v.waiting = append(v.waiting, c)
		}
		return false, nil
	}
	if v.stopWaiting(c); len(v.waiting) > 0 && len(cl.taken) == 0 {
		// Leave those who wait their share.
		ready := int(q.length.Load()) - len(q.held)
		cl.left.Messages = min(cl.left.Messages, max(1, (ready+len(v.waiting))/(len(v.waiting)+1)))
	}
	rows, end, err := q.freshOrPage(next, max(cl.rows, cl.left.Messages))
	if err != nil {
		return false, err
	}
	cl.now, cl.turns = time.Now().UnixMilli(), map[string]position{}
	before := len(cl.taken)
	for _, r := range rows {
		if cl.full() {
			return true, nil
		}
		// Before the look, which may add to what the consumer has yet to see.
		c.saw(span{next.from, r.at + 1})
		next.from = r.at + 1
		if err := q.examine(cl, r); errors.As(err, new(*Oversize)) {
			q.show(only(r.at))
			return false, err
		} else if err != nil {
			q.show(everywhere)
			return false, err
		}
	}
	c.saw(span{next.from, end})
	if len(cl.taken) == before && len(rows) > 0 {
		cl.rows = min(4*len(rows), pageRows)
		// What is in hand does not wait for a long search.
		return before == 0 || len(rows) < pageRows/4, nil
	}
	return true, nil
}

func (q *queue) examine(cl *claim, r *row) error {
	c := cl.consumer
	switch {
	case q.held[r.at] != nil:
		return nil
	case q.doom(r, cl.now) != "":
		q.takeDoomed(cl, r)
		return nil
	case r.due > cl.now:
		return nil
	}
	if wanted, err := q.selects(c.view.selector, r); !wanted {
		return err
	}
	if r.unit != "" {
		if mine, err := q.mayTake(cl, r); !mine {
			return err
		}
	}
	if largest := cl.left.Largest; largest > 0 && int(r.size) > largest {
		if r.tooLarge = cl.left.SetAside; r.tooLarge {
			q.takeDoomed(cl, r)
			return nil
		}
		return failure.Of(ErrTooLarge, "the next message of %s has more than the %d bytes that were asked for", q.inWords(), largest)
	}
	if fits := cl.left.Fits; fits > 0 && int(r.size) > fits && (r.body == "" || r.body != cl.left.Body) {
		return &Oversize{Size: int(r.size), Body: r.body}
	}
	cl.taken = append(cl.taken, claimed{r, q.checkout(r, c)})
	cl.left.Messages, cl.left.Bytes = cl.left.Messages-1, cl.left.Bytes-int(r.size)
	if r.unit == "" {
		return nil
	}
	// The view may have passed the unit's next message while it was not its turn.
	next, err := q.turn(r.unit)
	if cl.turns[r.unit] = next; next != 0 {
		c.own.add(only(next))
	}
	return err
}

// takeDoomed leaves one that has been postponed to the janitor.
func (q *queue) takeDoomed(cl *claim, r *row) {
	if !q.postponed.has(r.at) || !q.needsRoom(r, cl.now) {
		cl.doomed = append(cl.doomed, claimed{r, q.checkout(r, nil)})
		delete(cl.turns, r.unit)
	}
}

// mayTake says whether it is this message's turn in its unit, and the unit is free
// or this consumer's.
func (q *queue) mayTake(cl *claim, r *row) (mine bool, err error) {
	turn, known := cl.turns[r.unit]
	if !known {
		if turn, err = q.turn(r.unit); err != nil {
			return false, err
		}
		cl.turns[r.unit] = turn
	}
	u := q.units[r.unit]
	if turn == r.at && u != nil && u.holder != cl.consumer {
		// The holder may share this view, which has now passed the message.
		u.holder.own.add(only(r.at))
		await.Signal(u.holder.wake)
		return false, nil
	}
	return turn == r.at, nil
}

// nextSpan and saw need queue.mu.
func (c *Consumer) nextSpan() (next span, found bool) {
	for _, s := range [...]spans{c.view.unseen, c.own} {
		if len(s) > 0 && (!found || s[0].from < next.from || s[0].from == next.from && s[0].to > next.to) {
			next, found = s[0], true
		}
	}
	return next, found
}

func (c *Consumer) saw(s span) {
	if s.from < s.to {
		c.view.unseen.remove(s)
		c.own.remove(s)
	}
}

// endSearch passes on a wake-up that the consumer has not used up.
func (q *queue) endSearch(c *Consumer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c.view.stopWaiting(c)
	q.nudge()
}
