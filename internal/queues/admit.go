package queues

import (
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/failure"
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
	only         string
	inside, kept bool
	// afforded is set if the disk's room has been promised already.
	afforded bool

	// Broker.mu guards these. verdict is nil once the change is with the writer.
	verdict error
	// needsInstance is set while the instance's quota or the disk is what is full.
	needsInstance bool
	// full, if set, is the queue that last had no room for need.
	full    *queue
	need    store.Usage
	decided chan struct{}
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

// isOnlyCopy is true of messages that leave another place, which an operator has not asked to discard.
func (r *request) isOnlyCopy() bool { return r.session == nil || r.kept }

// The functions below need b.mu.

// decide sets the request's verdict, and says whether that is final.
func (b *Broker) decide(r *request, instanceTaken bool) (final bool) {
	if refusal := r.refusal(); refusal != nil {
		r.verdict = refusal
		return true
	}
	if i := slices.IndexFunc(r.to, func(d *destination) bool { return len(d.seals) > 0 }); i >= 0 {
		r.verdict = failure.Of(ErrFull, "%s takes nothing while an operator deletes from it; try again", r.to[i].inWords())
		return false
	}
	// Every commit asks again, and routing is dear.
	if r.needsInstance && instanceTaken && !r.inside || r.full != nil && r.full.mayYetFit(r.need, r.isOnlyCopy()) {
		return false
	}
	if r.verdict = r.checkCopies(); r.verdict != nil {
		return true
	}
	arrivals, needs, total := r.route()
	if i := slices.IndexFunc(arrivals, func(a arrival) bool { return len(a.queues) == 0 }); i >= 0 && r.isOnlyCopy() {
		r.verdict = failure.Of(ErrNotFound, "no subscription of %s selects one of the messages, so it would be lost; subscribe first, or name a queue", r.sends[i].to.inWords())
		return true
	}
	r.needsInstance, r.full = false, nil
	exempt := r.inside
	for q, need := range needs {
		if r.verdict = q.fits(need, r.isOnlyCopy()); r.verdict != nil {
			r.full, r.need = q, need
			return !q.mayYetFit(need, r.isOnlyCopy())
		}
		exempt = exempt && q.counts.Stored.Plus(q.reserved).Messages == 0
	}
	// A consumer that sends on no more than it acknowledges must not wait for itself.
	var freed store.Usage
	for _, m := range r.change.removals {
		freed = freed.Plus(m.usage())
	}
	if r.session != nil && len(needs) > 0 && !exempt && !total.Within(freed) {
		if r.verdict = b.instanceFits(total, instanceTaken); r.verdict != nil {
			r.needsInstance = total.Within(b.db.Quota())
			return !r.needsInstance
		}
	}
	if r.session == nil && !r.afforded {
		if r.verdict = b.diskFitsMove(arrivals, r.change.removals); r.verdict != nil {
			return true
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
			return failure.Of(ErrNotFound, "%s has been deleted", d.inWords())
		}
		if d.orphaned() {
			return d.leftTheConfig()
		}
		if r.session == nil && len(d.queues) == 0 {
			return d.hasNoSubscription()
		}
		if d.marks.Paused.Incoming {
			return failure.Of(ErrPaused, "%s is paused and takes no messages; resume it", d.inWords())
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

// makesRoom is true if q drops its oldest messages for new ones. With keep it never does.
func (q *queue) makesRoom(keep bool) bool { return q.settings().DropOldest && !keep }

func (q *queue) fits(need store.Usage, keep bool) error {
	if q.makesRoom(keep) || need.Within(q.room()) {
		return nil
	}
	if !need.Within(q.quota()) {
		return failure.Of(ErrFull, "%s can never hold %s, since its quota is %s; send less at a time, or raise the quota",
			q.inWords(), amount(need), amount(q.quota()))
	}
	return failure.Of(ErrFull, "%s is at its quota: it holds %s, of %s; wait for it to drain, or raise the quota",
		q.inWords(), amount(q.quota().Minus(q.room())), amount(q.quota()))
}

// mayYetFit is true while q is in use and has no room for what it could hold.
func (q *queue) mayYetFit(need store.Usage, keep bool) bool {
	return q.inUse() && !q.makesRoom(keep) && !need.Within(q.room()) && need.Within(q.quota())
}

func (b *Broker) instanceFits(need store.Usage, taken bool) error {
	fits, err := b.db.Fits(need, b.writer.bytes+b.writer.committing)
	switch {
	case err != nil:
		return failure.Of(errors.Join(ErrFull, err), "%v", err)
	case taken || !fits:
		return failure.Of(ErrFull, "the instance's quota or its disk has no room for %s; drain a backlog, raise quota or free the disk", amount(need))
	}
	return nil
}

func amount(u store.Usage) string {
	return humanize.Comma(u.Messages) + " " + english.PluralWord(int(u.Messages), "message", "") + " and " + humanize.IBytes(uint64(max(u.Bytes, 0)))
}

// Room says how much a destination could take in one transaction now, without
// waiting for room or for more than a moment of flow control.
func (b *Broker) Room(to Destination) (messages, bytes int64) { return b.RoomIn(to, false) }

// RoomIn is Room. With keep it counts none that dropping messages would make.
func (b *Broker) RoomIn(to Destination, keep bool) (messages, bytes int64) {
	room, _ := b.db.Room() // none, if it fails
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.destinations[to]; d != nil {
		room = d.room(room, keep)
	}
	return room.Messages, room.Bytes
}

// room is how much d could take if the instance has so much for all its copies.
// It needs Broker.mu.
func (d *destination) room(instance store.Usage, keep bool) store.Usage {
	copies := int64(max(len(d.queues), 1))
	// One commit has all the copies in memory.
	room := store.Usage{Messages: min(instance.Messages, maxTransactionSends) / copies, Bytes: min(instance.Bytes, maxTransactionBytes) / copies}
	if rate := d.flow.rate(d.settings(), time.Now()); rate > 0 {
		room.Messages = min(room.Messages, 1+int64(rate/10))
	}
	for _, q := range d.queues {
		if own := q.room(); !q.makesRoom(keep) {
			room = store.Usage{Messages: max(0, min(room.Messages, own.Messages)), Bytes: max(0, min(room.Bytes, own.Bytes))}
		}
	}
	return room
}
