package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/store"
)

// storeRetry is how long a bridge waits before it tries a failing store again.
const storeRetry = time.Second

func (b *Bridge) start() {
	alive, breakOff := context.WithCancel(context.Background())
	sending, stopSending := context.WithCancel(alive)
	taking, stopTaking := context.WithCancel(sending)
	b.alive, b.taking, b.stopTaking, b.stopSending, b.breakOff = alive, taking, stopTaking, stopSending, breakOff
	b.update(func() {
		b.stopped = !b.config.Started
		b.agreement, _ = b.config.negotiate(b.sourceCaps, b.targetCaps) // the hops report a refusal
	})
	if !b.config.Started {
		if b.own != nil {
			summary, _ := journal.Peek(b.engine.db, b.config.Name) // Status reports damage
			b.carry(summary.Held)
		}
		breakOff()
		close(b.done)
		return
	}
	if b.config.Draining {
		b.Drain()
	}
	b.engine.running.Add(1)
	go func() {
		defer close(b.done)
		defer b.engine.running.Add(-1)
		defer breakOff()
		for {
			err := b.serve(alive, sending, taking)
			b.update(func() { b.journal, b.hold, b.storeFault = nil, nil, err })
			if err == nil || !sleep(sending, storeRetry) {
				break
			}
		}
		b.update(func() { b.stopped = true })
	}()
}

// serve runs both hops on one opening of the journal, until they are stopped or
// the store fails.
func (b *Bridge) serve(alive, sending, taking context.Context) error {
	j, err := journal.Open(b.engine.db, b.config.Name, func() store.Usage { return b.batches(b.journalBatches()) })
	if err != nil {
		return err
	}
	if b.own != nil {
		j.Watch(b.carry)
	}
	if s := b.subscriber; s != nil && s.config.hasSubscribed(j.SourceEnd(), b.engine.db.Name()) {
		s.subscribed.Store(true)
	}
	b.update(func() {
		b.journal, b.storeFault = j, nil
		b.source.up, b.target.up, b.source.finished = false, false, false
	})
	sending, stopSending := context.WithCancel(sending)
	taking, stopTaking := context.WithCancel(taking)
	var hops sync.WaitGroup
	hops.Go(func() {
		b.runHop(alive, taking, j, &b.source, b.openTake)
		b.confirmForDrain(alive, sending, j)
		b.update(func() { b.source.finished = true })
		if b.config.UntilEmpty && taking.Err() == nil {
			stopSending()
		}
	})
	hops.Go(func() { b.runHop(alive, sending, j, &b.target, b.openHandOver) })
	select {
	case <-j.Failed():
	case <-sending.Done():
	}
	stopSending()
	stopTaking()
	hops.Wait()
	return j.Close()
}

func (b *Bridge) stop(ctx context.Context, drain Drain) {
	defer context.AfterFunc(ctx, b.breakOff)()
	// The last moment is left for the answers to what has been sent by then.
	waiting := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Second, time.Until(deadline)/4)))
		defer cancel()
	}
	if drain == DrainAll && b.own != nil {
		b.draining.Store(true)
		b.update(b.source.stopSession) // it may be in a long wait
		b.await(waiting, func() bool { return b.source.finished || b.stopped || b.hold != nil })
	}
	b.stopTaking()
	b.await(ctx, func() bool { return b.source.finished || b.journal == nil || b.confirming })
	if drain != drainNothing {
		b.linger(waiting, drain)
	}
	b.stopSending()
	<-b.done
}

// linger lets the journal empty. Short of DrainAll it gives a working target a
// moment, which is enough for the few batches of a bridge that keeps up.
func (b *Bridge) linger(ctx context.Context, drain Drain) {
	const (
		moment = 2 * time.Second
		poll   = 10 * time.Millisecond
	)
	for began := time.Now(); ; {
		b.mu.Lock()
		j, working, held := b.journal, b.target.up && b.target.trouble == nil, b.hold != nil
		b.mu.Unlock()
		impatient := drain != DrainAll && (!working || time.Since(began) > moment)
		if j == nil || held || impatient || j.Summary().Books.Pending == 0 || !sleep(ctx, poll) {
			return
		}
	}
}

// sleep returns false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
