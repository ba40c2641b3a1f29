package queues

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// A dead letter takes more of the disk than its message did, and far more if subscriptions shared the
// body. So while the disk has nothing to spare, a doomed message stays where it is, and consumers pass it.

// letterCover is about the most that a letter adds to its message.
const letterCover = 512

// sharesBody says whether the body may outlast this entry.
func (q *queue) sharesBody(e *entry) bool { return q.destination.Topic && e.body != "" }

// needsRoom says whether a message's disposal has to wait for the disk. One that holds up a unit of order
// waits only if its body would be copied, since draining that unit may be what makes room.
func (q *queue) needsRoom(r *row, now int64) bool {
	switch reason, action := q.doom(r, now), q.settings().OnExpiry; {
	case reason == "", reason == deadletter.Damaged, reason == deadletter.Expired && (action == Discard || action == Log):
		return false
	}
	return r.unit == "" || q.sharesBody(&r.entry)
}

// afford gives those of the doomed that the disk has room for, and lets go of the others. Call done
// once they are stored.
func (q *queue) afford(doomed []claimed, now int64) (afforded []claimed, done func()) {
	var waiting []claimed
	var need store.Usage
	for _, m := range doomed {
		if q.needsRoom(m.row, now) {
			waiting, need = append(waiting, m), need.Plus(store.Usage{Messages: 1, Bytes: m.size + letterCover})
		} else {
			afforded = append(afforded, m)
		}
	}
	if len(waiting) == 0 {
		return doomed, func() {}
	}
	done, err := q.broker.db.Promise(need.OnDisk())
	if err == nil {
		return doomed, done
	}
	q.mu.Lock()
	for _, m := range waiting {
		q.postponed.add(only(m.at))
	}
	q.mu.Unlock()
	if !q.broker.postponing.Swap(true) {
		q.broker.log.Warn("expired and failed messages stay in their queues, undelivered, until the disk has room for their dead letters", "error", err)
	}
	letGo(nil, checkoutsOf(waiting))
	return afforded, func() {}
}

// errPostponed ends a revisit whose rest has to wait for the disk.
var errPostponed = errors.New("postponed")

// resumeDisposal gives the postponed messages another try.
func (b *Broker) resumeDisposal() error {
	if !b.postponing.Load() {
		return nil
	}
	if spare, _ := b.db.Spare(); spare == 0 {
		return nil
	}
	for _, q := range b.allQueues() {
		q.mu.Lock()
		postponed := q.postponed
		q.postponed = nil
		q.mu.Unlock()
		if err := apartFromDamage(q.revisit(slices.Clone(postponed), time.Now().UnixMilli())); errors.Is(err, errPostponed) {
			return nil
		} else if err != nil {
			q.postpone(postponed)
			return err
		}
	}
	// In this order, so that one that is postponed meanwhile is not forgotten.
	b.postponing.Store(false)
	for _, q := range b.allQueues() {
		q.mu.Lock()
		if len(q.postponed) > 0 {
			b.postponing.Store(true)
		}
		q.mu.Unlock()
	}
	return nil
}

func (b *Broker) allQueues() []*queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.queues))
}

// postpone leaves these rows to resumeDisposal. Consumers look at them now, since some may have come due.
func (q *queue) postpone(all []span) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range all {
		q.postponed.add(s)
		q.show(s)
	}
	q.nudge()
}

// diskFitsMove refuses a move within the store whose copies the disk cannot spare. It needs b.mu.
func (b *Broker) diskFitsMove(arrivals []arrival, from []removal) error {
	var growth store.Usage
	for _, m := range from {
		if m.queue.sharesBody(&m.entry) {
			growth.Bytes += m.size
		}
	}
	for _, a := range arrivals {
		each, more := a.size, int64(max(len(a.queues)-1, 0))
		if a.sharesBody() {
			each -= int64(len(a.message.Body))
		}
		growth = growth.Plus(store.Usage{Messages: more, Bytes: more * each})
	}
	if growth == (store.Usage{}) {
		return nil
	}
	if spare, _ := b.db.Spare(); spare < growth.OnDisk() {
		return failure.Of(store.DiskError{Err: ErrFull}, "the copies of these messages would take the disk below disk.min_free; make room on it, or purge some")
	}
	return nil
}
