package queues

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/store"
)

// waitList is the sends that have found no room. Broker.mu guards it.
type waitList struct {
	// requests are first come first.
	requests []*request
	// forInstance is the first of them that needs the instance's room, if any.
	forInstance *request
	// pass counts the times that they have been gone through.
	pass uint64
}

// instancePoll is how often a full instance is looked at: bridges and other
// programs make room without telling the broker.
const instancePoll = 100 * time.Millisecond

// admit hands the change to the writer as soon as there is room, first come first served.
func (b *Broker) admit(ctx context.Context, r *request) error {
	b.mu.Lock()
	patience, waits := b.join(r)
	b.mu.Unlock()
	if !waits {
		return r.verdict
	}
	var closed <-chan struct{}
	if r.session != nil {
		closed = r.session.life.Done()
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
		case <-closed:
			return b.withdraw(r)
		case <-poll.C:
			b.mu.Lock()
			if b.waiting.forInstance == r {
				b.admitWaiting()
			}
			b.mu.Unlock()
		}
	}
}

// withdraw gives the last verdict, which may have come just in time.
func (b *Broker) withdraw(r *request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting.requests, r); i >= 0 {
		if first := b.waiting.forInstance; first != nil && r.full == nil && errors.As(first.verdict, new(store.DiskError)) {
			r.verdict = first.verdict // those behind it wait for the disk too
		}
		b.waiting.requests, r.verdict = slices.Delete(b.waiting.requests, i, i+1), cmp.Or(r.refusal(), r.verdict)
		r.leave()
		b.admitWaiting()
	}
	return r.verdict
}

// The functions below need b.mu.

// join decides a request at once, or puts it at the end of the wait list.
func (b *Broker) join(r *request) (patience time.Duration, waits bool) {
	if i := slices.IndexFunc(r.to, func(d *destination) bool { return d.waiters > 0 }); i >= 0 && r.refusal() == nil {
		r.verdict = failure.Of(ErrFull, "%s is at its quota, and earlier sends are waiting for room; try again later", r.to[i].inWords())
	} else if b.decide(r, b.waiting.forInstance != nil) {
		return 0, false
	}
	r.decided, b.waiting.requests = make(chan struct{}), append(b.waiting.requests, r)
	b.waiting.keep(r)
	for _, d := range r.to {
		d.waiters++
		patience = max(patience, d.settings().SendTimeout)
	}
	return patience, true
}

// admitWaiting lets in those that now fit. None overtakes another that waits for
// the same destination. Every commit calls it, so those behind must cost little.
func (b *Broker) admitWaiting() {
	l := &b.waiting
	l.pass++
	l.forInstance = nil
	taken := func(d *destination) bool { return d.takenIn == l.pass }
	l.requests = slices.DeleteFunc(l.requests, func(r *request) bool {
		if !slices.ContainsFunc(r.to, taken) && b.decide(r, l.forInstance != nil) {
			r.leave()
			return true
		}
		l.keep(r)
		return false
	})
}

// keep has later requests wait behind r.
func (l *waitList) keep(r *request) {
	for _, d := range r.to {
		d.takenIn = l.pass
	}
	if r.needsInstance && l.forInstance == nil {
		l.forInstance = r
	}
}

func (r *request) leave() {
	for _, d := range r.to {
		d.waiters--
	}
	close(r.decided)
}
