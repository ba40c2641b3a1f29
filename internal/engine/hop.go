package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/engine/journal"
)

// hop is how one half of a lane stands with its broker. lane.mu guards it.
type hop struct {
	name     string
	endpoint adapters.Endpoint
	// roundTrip repeats that of the end's caps, for use without the lock.
	roundTrip atomic.Int64
	up        bool
	// inSession is set from the start of a connect until all that followed is settled.
	inSession bool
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

// standbyRetry keeps a takeover, or the use of new room, quick, whatever the
// reconnect delays are.
const standbyRetry = time.Second

// runHop is the one recovery path: whatever goes wrong, close, wait, open again.
// It returns when it is stopped, the journal fails, or the source is exhausted.
func (l *lane) runHop(active context.Context, j *journal.Journal, policy hopPolicy) {
	s := policy.hop()
	delays := l.config.Reconnect.delays()
	p := pump{config: l.config, size: l.config.Batch.Size, report: func(err error) {
		if j.Err() == nil { // a failed store is not this side's trouble
			l.noteResult(s, err)
		}
	}}
	p.serial = policy.isSerial()
	for {
		ctx, interrupt := context.WithCancel(active)
		allowed := l.await(ctx, func() bool {
			s.interrupt = nil
			if !policy.mayRun() {
				return false
			}
			s.interrupt, s.nextRetry, s.connects = interrupt, time.Time{}, s.connects+1
			s.inSession = true
			return true
		})
		if !allowed {
			interrupt()
			return
		}
		worked, err := l.runSession(ctx, j, policy, &p)
		l.update(func() { s.inSession = false })
		interrupted := ctx.Err() != nil
		interrupt()
		if worked {
			delays.Reset()
		}
		var doubt *doubtError
		switch {
		case active.Err() != nil, j.Err() != nil, errors.Is(err, errExhausted):
			return
		case errors.As(err, &doubt):
			// Stored first, so that no decision comes before it. A failed journal ends the hops.
			_ = policy.noteDoubt(j, journal.Doubt{Why: doubt.why, Stranger: doubt.stranger})
			l.update(func() { l.raiseDoubt(doubt) })
			delays.Reset()
		case interrupted, errors.Is(err, errSmaller), errors.Is(err, errAgain):
		case errors.Is(err, adapters.ErrLocked), errors.Is(err, adapters.ErrFull), errors.Is(err, failure.ErrBrief):
			l.waitToRetry(active, j, policy, err, min(standbyRetry, l.config.Reconnect.Min))
		default:
			l.waitToRetry(active, j, policy, err, delays.NextBackOff())
		}
	}
}

// runSession says whether the link worked: it moved messages, or stayed up for as
// long as a retry would wait.
func (l *lane) runSession(active context.Context, j *journal.Journal, policy hopPolicy, p *pump) (worked bool, err error) {
	s, began := policy.hop(), time.Now()
	session, err := policy.open(active, j)
	l.update(func() { s.tried = began })
	if err != nil {
		return false, err
	}
	defer session.close()
	opened, idle := time.Now(), j.Summary().Books.Pending == 0
	l.update(func() {
		s.up, s.metTwin, s.takeOver = true, false, false
		l.endWarnings(s, func(w lasting) bool { return w.connect != s.connects })
		policy.connected()
		// A full target connects well, so it is in trouble until it takes something.
		if idle || !errors.As(s.trouble, new(notTakenError)) {
			s.trouble = nil
		}
	})
	defer l.update(func() { s.up = false })
	moved, err := p.run(l.alive, active, session, s.window())
	return moved || time.Since(opened) > max(time.Second, l.config.Reconnect.Min), err
}

// noteResult shows at once how a batch fared, while others are still on their way.
func (l *lane) noteResult(s *hop, err error) {
	l.mu.Lock()
	unchanged := err == nil && s.trouble == nil
	l.mu.Unlock()
	if !unchanged {
		l.update(func() { s.trouble = err })
	}
}

func (l *lane) waitToRetry(ctx context.Context, j *journal.Journal, policy hopPolicy, err error, delay time.Duration) {
	s, locked := policy.hop(), errors.Is(err, adapters.ErrLocked)
	ctx, skip := context.WithCancel(ctx)
	defer skip()
	l.update(func() {
		s.skipDelay = skip
		s.trouble, s.nextRetry, s.metTwin = err, time.Now().Add(delay), s.metTwin || locked
		policy.failed(err)
	})
	policy.pause(ctx, j, delay)
}

func (s *hop) stopSession() {
	if s.interrupt != nil {
		s.interrupt()
	}
}
