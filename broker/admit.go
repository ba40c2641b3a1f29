package broker

import (
	"context"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
)

// request is a change whose messages need room.
type request struct {
	change *change
	sends  []stamped
	// to has each destination once.
	to []*destination
	// session is nil for the broker's own moves, which the instance has room for.
	session *Session
	// only, if set, is the one subscription that the messages are for.
	only   string
	inside bool

	// Broker.mu guards these. verdict is nil once the change is with the writer.
	verdict error
	// needsInstance is set while the instance's quota or the disk is what is full.
	needsInstance bool
	decided       chan struct{}
}

// stamped is a message as its destination keeps it.
type stamped struct {
	to      *destination
	message message.Message
}

func (r *request) add(to *destination, m message.Message, now time.Time) {
	r.sends = append(r.sends, stamped{to, to.settings().stamp(m, now)})
	if !slices.Contains(r.to, to) {
		r.to = append(r.to, to)
	}
}

// instancePoll is how often a full instance is looked at: bridges and other
// programs make room without telling the broker.
const instancePoll = 100 * time.Millisecond

// admit hands the change to the writer as soon as there is room, first come first served.
func (b *Broker) admit(ctx context.Context, r *request) error {
	var patience time.Duration
	b.mu.Lock()
	if !b.decide(r, func(d *destination) bool { return d.waiters > 0 }, slices.ContainsFunc(b.waiting, needsInstance)) {
		r.decided, b.waiting = make(chan struct{}), append(b.waiting, r)
		for _, d := range r.to {
			d.waiters++
			patience = max(patience, d.settings().SendTimeout)
		}
	}
	b.mu.Unlock()
	if r.decided == nil {
		return r.verdict
	}
	timeout, poll := time.NewTimer(patience), time.NewTicker(instancePoll)
	defer timeout.Stop()
	defer poll.Stop()
	for {
		select {
		case <-r.decided:
			return r.verdict
		case <-timeout.C:
			return b.withdraw(r)
		case <-ctx.Done():
			return b.withdraw(r)
		case <-poll.C:
			b.mu.Lock()
			if first := slices.IndexFunc(b.waiting, needsInstance); first >= 0 && b.waiting[first] == r {
				b.admitWaiting()
			}
			b.mu.Unlock()
		}
	}
}

func needsInstance(r *request) bool { return r.needsInstance }

// withdraw gives the last verdict, which may have come just in time.
func (b *Broker) withdraw(r *request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, r); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		r.leave()
		b.admitWaiting()
	}
	return r.verdict
}

func (r *request) leave() {
	for _, d := range r.to {
		d.waiters--
	}
	close(r.decided)
}

// The functions below need b.mu.

// admitWaiting lets in those that now fit. None overtakes another that waits for
// the same destination.
func (b *Broker) admitWaiting() {
	if len(b.waiting) == 0 {
		return
	}
	blocked, instanceBlocked := map[*destination]bool{}, false
	b.waiting = slices.DeleteFunc(b.waiting, func(r *request) bool {
		if b.decide(r, func(d *destination) bool { return blocked[d] }, instanceBlocked) {
			r.leave()
			return true
		}
		for _, d := range r.to {
			blocked[d] = true
		}
		instanceBlocked = instanceBlocked || r.needsInstance
		return false
	})
}

// decide sets the request's verdict, and says whether that is final.
func (b *Broker) decide(r *request, taken func(*destination) bool, instanceTaken bool) (final bool) {
	if r.verdict = r.refusal(); r.verdict != nil {
		return true
	}
	if i := slices.IndexFunc(r.to, taken); i >= 0 {
		r.verdict = failure(ErrFull, "%s is at its quota, and earlier sends are waiting for room; try again later", r.to[i].inWords())
		return false
	}
	arrivals, needs, total := r.route()
	r.needsInstance = false
	exempt := r.inside
	for q, need := range needs {
		if r.verdict = q.fits(need); r.verdict != nil {
			return !need.Within(q.quota())
		}
		exempt = exempt && q.counts.Stored.Plus(q.reserved).Messages == 0
	}
	if r.session != nil && len(needs) > 0 && !exempt {
		if r.verdict = b.instanceFits(total, instanceTaken); r.verdict != nil {
			r.needsInstance = total.Within(b.db.Quota())
			return !r.needsInstance
		}
	}
	for q, need := range needs {
		q.reserved = q.reserved.Plus(need)
	}
	b.use(total)
	r.change.arrivals = arrivals
	b.enqueue(r.change)
	return true
}

func (r *request) refusal() error {
	// Under the lock, so that nothing lands after its session's Close has returned.
	if r.session != nil && r.session.life.Err() != nil {
		return errSessionClosed
	}
	for _, d := range r.to {
		if (!d.Topic || r.only != "") && d.queues[r.only] == nil {
			return failure(ErrNotFound, "%s has been deleted", d.inWords())
		}
		if d.marks.Paused.Incoming {
			return failure(ErrPaused, "%s is paused and takes no messages; resume it", d.inWords())
		}
	}
	return nil
}

func (r *request) route() (arrivals []arrival, needs map[*queue]store.Usage, total store.Usage) {
	arrivals, needs = make([]arrival, len(r.sends)), map[*queue]store.Usage{}
	var client string
	if r.session != nil {
		client = r.session.client
	}
	for i := range r.sends {
		m := &r.sends[i].message
		a := arrival{message: m, size: int64(m.Size())}
		for _, q := range r.sends[i].to.queues {
			if one := (store.Usage{Messages: 1, Bytes: a.size}); r.only == "" && q.wants(m, client) || r.only != "" && r.only == q.definition.Subscription {
				a.queues, needs[q], total = append(a.queues, q), needs[q].Plus(one), total.Plus(one)
			}
		}
		arrivals[i] = a
	}
	return arrivals, needs, total
}

func (q *queue) fits(need store.Usage) error {
	if q.settings().DropOldest || need.Within(q.room()) {
		return nil
	}
	if !need.Within(q.quota()) {
		return failure(ErrFull, "%s can never hold %s, since its quota is %s; send less at a time, or raise the quota",
			q.inWords(), amount(need), amount(q.quota()))
	}
	return failure(ErrFull, "%s is at its quota: it holds %s, of %s; receive some, or raise the quota",
		q.inWords(), amount(q.quota().Minus(q.room())), amount(q.quota()))
}

func (b *Broker) instanceFits(need store.Usage, taken bool) error {
	room, err := b.db.Room()
	switch {
	case err != nil:
		return failure(ErrFull, "%v", err)
	case taken || !need.Within(room):
		return failure(ErrFull, "the instance's quota or its disk has no room for %s; drain a backlog, raise quota or free the disk", amount(need))
	}
	return nil
}

func amount(u store.Usage) string {
	return humanize.Comma(u.Messages) + " messages and " + humanize.IBytes(uint64(max(u.Bytes, 0)))
}

// Room says how much a destination could take now, without waiting for room
// or for more than a moment of flow control.
func (b *Broker) Room(to Destination) (messages, bytes int64) {
	room, _ := b.db.Room() // none, if it fails
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.destinations[to]; d != nil {
		room = d.room(room)
	}
	return room.Messages, room.Bytes
}

// room is how much d could take if the instance has so much for all its copies.
// It needs Broker.mu.
func (d *destination) room(instance store.Usage) store.Usage {
	copies := int64(max(len(d.queues), 1))
	room := store.Usage{Messages: instance.Messages / copies, Bytes: instance.Bytes / copies}
	if rate := d.flow.rate(d.settings(), time.Now()); rate > 0 {
		room.Messages = min(room.Messages, 1+int64(rate/10))
	}
	for _, q := range d.queues {
		if own := q.room(); !d.settings().DropOldest {
			room = store.Usage{Messages: max(0, min(room.Messages, own.Messages)), Bytes: max(0, min(room.Bytes, own.Bytes))}
		}
	}
	return room
}

// SetCarried says how much a relay has taken from a SendOnly queue and not yet
// passed on. That goes on counting against the queue's quota.
func (b *Broker) SetCarried(queue string, messages, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.destinations[Queue(queue)]; d != nil {
		d.carried = store.Usage{Messages: messages, Bytes: bytes}
		b.admitWaiting()
	}
}
