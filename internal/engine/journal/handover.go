package journal

import (
	"context"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/qos"
)

// Next gives the oldest waiting entries above a number. It waits for one, and
// then until the batch is full or its first entry is as old as interval. When
// the context ends first it gives none, as it does for a large row while no target is there.
func (j *Journal) Next(ctx context.Context, after uint64, limit adapters.Limit, interval time.Duration) ([]*Entry, error) {
	cache := j.cache()
	for ctx.Err() == nil {
		j.mu.Lock()
		entries, full := j.waitingAfter(after, limit)
		// One slow batch keeps all behind it from being trimmed, so read no further.
		full = full || j.loaded < j.head.Firm && !fits(sum(j.front), cache)
		loaded, firm, attended, changed, err := j.loaded, j.head.Firm, j.attended, j.changed, j.err
		large := j.unloaded
		j.mu.Unlock()
		if err != nil {
			return nil, err
		}
		if !full && loaded < firm {
			var loan *budget.Loan
			if large > 0 {
				// Entries that are ready do not wait for another's memory.
				if loan = j.lender.newLoan(); len(entries) > 0 || !attended || loan.Reach(ctx, large) != nil {
					return entries, nil //nolint:nilerr // the context has ended
				}
			}
			if err := j.load(loaded, firm, limit, loan); err != nil {
				return nil, err
			}
			continue
		}
		var due <-chan time.Time
		if len(entries) > 0 {
			// min: the clock may have been set back since the row was stored.
			wait := min(interval, time.Until(entries[0].row.taken.Add(interval)))
			if full || wait <= 0 {
				return entries, nil
			}
			due = time.After(wait)
		}
		select {
		case <-due:
			interval = 0
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, nil
}

func (j *Journal) waitingAfter(after uint64, limit adapters.Limit) (entries []*Entry, full bool) {
	bytes := 0
	for _, r := range j.front {
		if r.mark.Number <= after {
			continue
		}
		for i := range r.entries {
			if e := &r.entries[i]; e.progress == waiting && e.Mark.Number > after {
				if entries == nil {
					entries = make([]*Entry, 0, min(uint64(limit.Messages), j.loaded-e.Mark.Number+1))
				}
				entries, bytes = append(entries, e), bytes+e.Message.Size()
				if len(entries) >= limit.Messages || bytes >= limit.Bytes {
					return entries, true
				}
			}
		}
	}
	return entries, false
}

// load reads about a batch of the rows that are on disk only. The loan, if there is one, is for
// the first. It stops before any other that is large.
func (j *Journal) load(loaded, firm uint64, limit adapters.Limit, loan *budget.Loan) error {
	if err := j.flush(); err != nil {
		loan.Return()
		return err
	}
	keys := j.rowsAfter(loaded)
	keys.To = j.rowsThrough(firm).To
	var rows []*row
	var read store.Usage
	var left *row
	through := firm
	err := j.scanRows(keys, func(r *row) bool {
		if len(rows) == 0 && loan != nil {
			r.loan = loan
		} else if j.lender.isLarge(r) {
			left, through = r, r.numberBefore()
			return false
		}
		rows, read = append(rows, r), read.Plus(sum([]*row{r}))
		enough := read.Messages >= int64(limit.Messages) || read.Bytes >= int64(limit.Bytes)
		if enough {
			through = r.mark.Number
		}
		return !enough
	})
	if err != nil {
		err = j.fail(err)
	}
	kept := false
	j.update(func() {
		j.front, j.loaded, j.unloaded, kept = append(j.front, rows...), through, 0, true
		if left != nil {
			j.leave(left)
		}
	})
	if !kept || len(rows) == 0 {
		loan.Return()
	}
	return err
}

// Reserve records that entries are about to be sent. Where a repeat is not
// allowed, it returns once a restart would know that. Transient messages may have
// a level of their own.
func (j *Journal) Reserve(entries []*Entry, level, transient qos.Level) error {
	var needs uint64
	j.update(func() {
		if level == qos.ExactlyOnce {
			// A proof is about numbers, so they must outlive a crash.
			j.spill()
		}
		j.head.SentAt = level
		for _, e := range entries {
			e.progress = unanswered
			j.head.Sent = max(j.head.Sent, e.Mark.Number)
			if (level != qos.DuplicateOkay || e.Message.Transient && transient == qos.AtMostOnce) && !e.row.volatile {
				needs = j.version
			}
		}
	})
	return j.sync(needs)
}

// Fate is what became of an entry.
type Fate int

// The fates.
const (
	// Resend: it waits to be sent again.
	Resend Fate = iota
	Forwarded
	// Filtered: no route wants it.
	Filtered
	Looped
	Expired
	// Unconfirmed: sent at most once, and never answered.
	Unconfirmed
	DeadLettered
)

// Verdict is one entry's fate with, for a dead letter, the reason. An Expired one
// that has a reason becomes a dead letter too.
type Verdict struct {
	Entry  *Entry
	Fate   Fate
	Reason deadletter.Reason
	Detail string
	// MayRepeat is set for a Resend that may have arrived.
	MayRepeat bool
}

// Settle records verdicts, and with them the target's state unless that is nil.
// A proof can tell again what was forwarded, so only other fates are synced.
func (j *Journal) Settle(verdicts []Verdict, targetState []byte) error {
	var needs uint64
	j.update(func() {
		if targetState != nil {
			j.head.Target.State = targetState
		}
		for _, v := range verdicts {
			if v.Fate != Forwarded {
				needs = j.version
			}
			j.apply(v)
		}
		j.meter.observe(verdicts)
	})
	return j.sync(needs)
}

func (j *Journal) apply(v Verdict) {
	e, books := v.Entry, &j.head.Books
	switch v.Fate {
	case Resend:
		if e.progress = waiting; v.MayRepeat {
			j.head.MayRepeat = max(j.head.MayRepeat, e.Mark.Number)
		}
		return
	case Forwarded:
		books.Forwarded++
		if j.head.SentAt == qos.ExactlyOnce {
			j.head.Target.Last = e.Mark
		}
	case Filtered:
		books.Filtered++
	case Looped:
		books.Looped++
	case Expired:
		books.Expired++
	case Unconfirmed:
		books.Unconfirmed++
	case DeadLettered:
		books.DeadLettered++
	}
	if v.Reason != "" {
		m := *e.Message
		adapters.TakeFlaw(&m) // a replay is the operator's word that it may go on
		j.bury(deadletter.Letter{Reason: v.Reason, Detail: v.Detail, Message: &m})
		e.row.needs = j.version
	}
	e.progress = done
	e.row.open--
	books.Pending--
}

func (j *Journal) bury(letter deadletter.Letter) {
	letter.Origin = j.name
	j.unsaved.puts = append(j.unsaved.puts, deadletter.Put(letter))
	j.head.Letters = j.head.Letters.Plus(store.Usage{Messages: 1, Bytes: int64(letter.Message.Size())})
}
