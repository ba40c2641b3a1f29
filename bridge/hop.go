package bridge

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
)

// side is how one hop stands with its broker. Bridge.mu guards it.
type side struct {
	name     string
	endpoint adapters.Endpoint
	// roundTrip repeats that of the end's caps, for use without the lock.
	roundTrip atomic.Int64
	up        bool
	// trouble stays through the retries, until the hop works again.
	trouble   error
	nextRetry time.Time
	// tried is when the latest connect began, of those that have ended.
	tried time.Time
	// interrupt ends the present session gently.
	interrupt context.CancelFunc
	// skipDelay ends the wait for the next try.
	skipDelay context.CancelFunc
	finished  bool
	// metTwin is set while the last that was heard is another holder of the lock.
	metTwin bool
	// takeOver is the operator's word, until a recovery has used it.
	takeOver bool
	// connects counts the tries to connect.
	connects int
	warnings []lasting
}

// opener connects to a hop's broker and recovers.
type opener func(context.Context, *journal.Journal) (session, error)

// standbyRetry keeps a takeover, or the use of new room, quick, whatever the
// reconnect delays are.
const standbyRetry = time.Second

// runHop is the one recovery path: whatever goes wrong, close, wait, open again.
// It returns when it is stopped, the journal fails, or the source is exhausted.
func (b *Bridge) runHop(alive, running context.Context, j *journal.Journal, s *side, open opener) {
	delays := b.config.Reconnect.delays()
	p := pump{config: b.config, size: b.config.Batch.Size, report: func(err error) {
		if j.Err() == nil { // a failed store is not this side's trouble
			b.noteResult(s, err)
		}
	}}
	// A batch takes a worker, and one slow bridge must not take several.
	p.serial = s == &b.target && b.engine.options.Workers > 0
	for {
		ctx, interrupt := context.WithCancel(running)
		allowed := b.await(ctx, func() bool {
			s.interrupt = nil
			if !b.mayRun(s) {
				return false
			}
			s.interrupt, s.nextRetry, s.connects = interrupt, time.Time{}, s.connects+1
			return true
		})
		if !allowed {
			interrupt()
			return
		}
		worked, err := b.runSession(alive, ctx, j, s, open, &p)
		interrupted := ctx.Err() != nil
		interrupt()
		if worked {
			delays.Reset()
		}
		var doubt *hold
		switch {
		case running.Err() != nil, j.Err() != nil, errors.Is(err, errExhausted):
			return
		case errors.As(err, &doubt):
			// Stored first, so that no decision comes before it. A failed journal ends the hops.
			_ = j.NoteDoubt(s == &b.source, journal.Doubt{Why: doubt.why, Stranger: doubt.stranger})
			b.update(func() { b.holdFor(doubt) })
			delays.Reset()
		case interrupted, errors.Is(err, errSmaller):
		case errors.Is(err, adapters.ErrLocked), errors.Is(err, adapters.ErrFull), errors.Is(err, imported.ErrAway):
			b.waitToRetry(running, j, s, err, min(standbyRetry, b.config.Reconnect.Min))
		default:
			b.waitToRetry(running, j, s, err, delays.NextBackOff())
		}
	}
}

// runSession says whether the link worked: it moved messages, or stayed up for as
// long as a retry would wait.
func (b *Bridge) runSession(alive, running context.Context, j *journal.Journal, s *side, open opener, p *pump) (worked bool, err error) {
	began := time.Now()
	session, err := open(running, j)
	b.update(func() { s.tried = began })
	if err != nil {
		return false, err
	}
	defer session.close()
	opened, idle := time.Now(), j.Summary().Books.Pending == 0
	b.update(func() {
		s.up, s.metTwin, s.takeOver = true, false, false
		b.endWarnings(s, func(w lasting) bool { return w.connect != s.connects })
		if s == &b.target {
			b.mayTake = true
			b.targetSeen.Store(true)
		}
		// A full target connects well, so it is in trouble until it takes something.
		if idle || s == &b.source || !errors.As(s.trouble, new(notTakenError)) {
			s.trouble = nil
		}
	})
	defer b.update(func() { s.up = false })
	moved, err := p.run(alive, running, session, s.window())
	return moved || time.Since(opened) > max(time.Second, b.config.Reconnect.Min), err
}

// noteResult shows at once how a batch fared, while others are still on their way.
func (b *Bridge) noteResult(s *side, err error) {
	b.mu.Lock()
	unchanged := err == nil && s.trouble == nil
	b.mu.Unlock()
	if !unchanged {
		b.update(func() { s.trouble = err })
	}
}

func (b *Bridge) waitToRetry(ctx context.Context, j *journal.Journal, s *side, err error, delay time.Duration) {
	locked := errors.Is(err, adapters.ErrLocked)
	ctx, skip := context.WithCancel(ctx)
	defer skip()
	b.update(func() {
		s.skipDelay = skip
		s.trouble, s.nextRetry, s.metTwin = err, time.Now().Add(delay), s.metTwin || locked
		switch {
		case s == &b.source:
		case locked || errors.As(err, new(adapters.UnfitError)):
			// What this instance took, it could not hand over.
			b.mayTake = false
			if !b.mustSubscribe() {
				b.source.stopSession()
			}
		default:
			b.mayTake = true
		}
	})
	if s == &b.target && b.own != nil {
		b.expireWhileAway(ctx, j, delay)
	} else {
		sleep(ctx, delay)
	}
}

// mayRun needs b.mu.
func (b *Bridge) mayRun(s *side) bool {
	if s == &b.target {
		return b.hold == nil
	}
	return (b.mayTake || b.mustSubscribe()) && (b.hold == nil || !b.hold.stranger)
}

func (s *side) stopSession() {
	if s.interrupt != nil {
		s.interrupt()
	}
}
