package bridge

import (
	"context"
	"math"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/store"
)

// expire gives the verdict on an entry that has expired and is not to be sent.
func (b *Bridge) expire(j *journal.Journal, e *journal.Entry, now time.Time) (verdict journal.Verdict, ends bool) {
	m := e.Message
	if e.Damaged || b.config.moving() || m.Expires.IsZero() || m.Expires.After(now) {
		return verdict, false
	}
	verdict = journal.Verdict{Entry: e, Fate: journal.Expired}
	fate := imported.DeadLetter
	switch {
	case b.config.OnExpiry == DiscardExpired:
		fate = imported.Discard
		b.logExpired.Do(func() { b.log.Warn("messages have expired before the target took them, and are discarded") })
	case b.config.OnExpiry == "" && b.own != nil:
		fate = b.own.Expire(b.config.Source, j.ID()+" "+e.Mark.String(), m)
	}
	if fate == imported.DeadLetter {
		verdict.Reason, verdict.Detail = deadletter.Expired, "it expired at "+m.Expires.UTC().Format(time.RFC3339)+", before the target took it"
	}
	return verdict, fate != imported.Forward
}

// expireWhileAway is a sleep in which messages from the instance's own broker
// expire on time, as those do that are still there.
func (b *Bridge) expireWhileAway(ctx context.Context, j *journal.Journal, delay time.Duration) {
	const every = 250 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, delay)
	defer cancel()
	for sleep(ctx, min(every, delay/2)) {
		entries, _ := j.Next(ctx, 0, adapters.Limit{Messages: math.MaxInt, Bytes: math.MaxInt}, 0) // the hop reports a failed journal
		var verdicts []journal.Verdict
		for _, e := range entries {
			if verdict, ends := b.expire(j, e, time.Now()); ends {
				verdicts = append(verdicts, verdict)
			}
		}
		if len(verdicts) > 0 && j.Settle(verdicts, nil) != nil {
			return
		}
	}
}

// carry has what the journal holds count against the quota of the queue that it
// came from, unless the bridge has a buffer for it.
func (b *Bridge) carry(held store.Usage) {
	if b.own != nil && b.config.BufferBytes == 0 {
		b.own.Carry(b.config.Source, b.config.Name, held)
	}
}
