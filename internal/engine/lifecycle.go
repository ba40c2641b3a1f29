package engine

import (
	"context"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
)

// storeRetry is how long a bridge waits before it tries a failing store again.
const storeRetry = time.Second

// lifetime ends in steps: take no more, send no more, break off.
type lifetime struct {
	taking, sending, alive            context.Context
	stopTaking, stopSending, breakOff context.CancelFunc
	done                              chan struct{}
}

func newLifetime() (t lifetime) {
	t.alive, t.breakOff = context.WithCancel(context.Background())
	t.sending, t.stopSending = context.WithCancel(t.alive)
	t.taking, t.stopTaking = context.WithCancel(t.sending)
	t.done = make(chan struct{})
	return t
}

func (l *lane) start() {
	l.update(func() {
		if !l.config.Started {
			l.phase = stopped
		}
		l.agreement, _ = l.config.negotiate(l.sourceCaps, l.targetCaps) // the hops report a refusal
	})
	if !l.config.Started {
		if l.own != nil {
			summary, _ := journal.Peek(l.engine.db, l.config.Name) // Status reports damage
			l.carry(summary.Held)
		}
		l.breakOff()
		close(l.done)
		return
	}
	if l.config.Draining {
		l.drain()
	}
	l.engine.running.Add(1)
	go func() {
		defer close(l.done)
		defer l.engine.running.Add(-1)
		defer l.breakOff()
		for {
			err := l.serve()
			l.update(func() { l.journal, l.doubt, l.storeFault = nil, nil, err })
			if err == nil || !await.Sleep(l.sending, storeRetry) {
				break
			}
		}
		l.update(func() { l.phase = l.phase.atRest() })
	}()
}

// serve runs both hops on one opening of the journal, until they are stopped or
// the store fails.
func (l *lane) serve() error {
	j, err := journal.Open(l.engine.db, l.config.Name, func() store.Usage { return l.batches(l.journalBatches()) })
	if err != nil {
		return err
	}
	j.Borrow(l.engine.memory, l.usualBytes)
	j.Measure(&l.latency)
	if l.own != nil {
		j.Watch(l.carry)
	}
	if s := l.subscriber; s != nil && s.config.HasSubscribed(j.SourceEnd(), l.engine.db.Name()) {
		s.subscribed.Store(true)
	}
	l.update(func() {
		l.journal, l.storeFault = j, nil
		l.source.up, l.target.up, l.source.finished = false, false, false
	})
	sending, stopSending := context.WithCancel(l.sending)
	taking, stopTaking := context.WithCancel(l.taking)
	var hops sync.WaitGroup
	hops.Go(func() {
		l.runHop(taking, j, takePolicy{l})
		l.confirmForDrain(sending, j)
		l.update(func() { l.source.finished = true })
		if l.config.UntilEmpty && taking.Err() == nil {
			stopSending()
		}
	})
	hops.Go(func() { l.runHop(sending, j, handOverPolicy{l}) })
	select {
	case <-j.Failed():
	case <-sending.Done():
	}
	stopSending()
	stopTaking()
	hops.Wait()
	return j.Close()
}

func (l *lane) stop(ctx context.Context, drain Drain) {
	defer context.AfterFunc(ctx, l.breakOff)()
	// The last moment is left for the answers to what has been sent by then.
	waiting := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, deadline.Add(-min(time.Second, time.Until(deadline)/4)))
		defer cancel()
	}
	if drain == DrainAll && l.own != nil {
		l.update(func() {
			if l.phase == running {
				l.phase = finishing
			}
			l.source.stopSession() // it may be in a long wait
		})
		l.await(waiting, func() bool { return l.source.finished || l.phase.hasStopped() || l.doubt != nil })
	}
	l.stopTaking()
	l.await(ctx, func() bool { return l.source.finished || l.journal == nil || l.phase == confirming })
	if drain != drainNothing {
		l.linger(waiting, drain)
	}
	l.stopSending()
	<-l.done
}

// linger lets the journal empty. Short of DrainAll it gives a working target a
// moment, which is enough for the few batches of a bridge that keeps up.
func (l *lane) linger(ctx context.Context, drain Drain) {
	const (
		moment = 2 * time.Second
		poll   = 10 * time.Millisecond
	)
	for began := time.Now(); ; {
		l.mu.Lock()
		j, working, held := l.journal, l.targetWorks(), l.doubt != nil
		l.mu.Unlock()
		impatient := drain != DrainAll && (!working || time.Since(began) > moment)
		if j == nil || held || impatient || j.Summary().Books.Pending == 0 || !await.Sleep(ctx, poll) {
			return
		}
	}
}

// drain has the lane take no more, and stop once its journal is empty.
func (l *lane) drain() {
	l.update(func() {
		if l.phase.hasStopped() {
			l.phase = drained
		} else if !l.phase.empties() {
			l.phase = emptying
		}
	})
	l.stopTaking()
	go func() {
		l.await(l.alive, func() bool { return l.source.finished })
		for await.Sleep(l.alive, roomPoll) {
			if j := look(l, (*state).openJournal); j != nil && j.Err() == nil && j.Summary().Books.Pending == 0 {
				l.stopSending()
			}
		}
	}()
}

// confirmForDrain asks the source about batches that a crash has left unconfirmed, and
// takes nothing. If the source has given them up, only the journal has them.
func (l *lane) confirmForDrain(sending context.Context, j *journal.Journal) {
	summary, needed := j.Summary(), false
	l.update(func() {
		if needed = l.phase.empties() && summary.Held.Messages > summary.Books.Pending; needed {
			l.phase = confirming
		}
	})
	if needed {
		l.runHop(sending, j, confirmPolicy{takePolicy{l}})
		l.update(func() { l.phase = emptying })
	}
}
