package engine

import (
	"context"
	"math"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// expire gives the verdict on an entry that has expired and is not to be sent. A transform may have changed when it expires.
func (l *lane) expire(j *journal.Journal, e *journal.Entry, expires, now time.Time) (verdict journal.Verdict, ends bool) {
	m := e.Message
	if e.Damaged || l.config.keepsExpiry() || expires.IsZero() || expires.After(now) {
		return verdict, false
	}
	verdict = journal.Verdict{Entry: e, Fate: journal.Expired}
	fate := ToDeadLetters
	switch {
	case l.config.OnExpiry == DiscardExpired:
		fate = Discard
		l.logExpired.Do(func() { l.log.Warn("messages have expired before the target took them, and are discarded") })
	case l.config.OnExpiry == "" && l.own != nil:
		fate = l.own.Expire(l.config.Source, j.ID()+" "+e.Mark.String(), m)
	}
	if fate == ToDeadLetters {
		verdict.Reason, verdict.Detail = deadletter.Expired, "it expired at "+expires.UTC().Format(time.RFC3339)+", before the target took it"
	}
	return verdict, fate != Forward
}

// keepsExpiry is true where expiry is left to the target. Each route has its own on_expiry.
func (c *Config) keepsExpiry() bool { return c.moving() || c.hasRoutes() }

// expireWhileAway is a sleep in which messages from the instance's own broker
// expire on time, as those do that are still there.
func (l *lane) expireWhileAway(ctx context.Context, j *journal.Journal, delay time.Duration) {
	const every = 250 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, delay)
	defer cancel()
	reshaper, _ := l.config.reshaperOf(l.config.shape()) // validate has checked it
	for await.Sleep(ctx, min(every, delay/2)) {
		entries, _ := j.Next(ctx, 0, adapters.Limit{Messages: math.MaxInt, Bytes: math.MaxInt}, 0) // the hop reports a failed journal
		var verdicts []journal.Verdict
		for _, e := range entries {
			m := *e.Message
			_ = reshaper.apply(&m, e.Taken()) // a message that it cannot handle expires as it is
			if verdict, ends := l.expire(j, e, m.Expires, time.Now()); ends {
				verdicts = append(verdicts, verdict)
			}
		}
		if len(verdicts) > 0 && l.settle(j, verdicts, nil) != nil {
			return
		}
	}
}

// carry has what the journal holds count against the quota of the queue that it
// came from, unless the bridge has a buffer for it.
func (l *lane) carry(held store.Usage) {
	if l.own != nil && l.config.BufferBytes == 0 {
		l.own.Carry(l.config.Source, l.config.Name, held)
	}
}
