package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/qos"
)

// handOver is a session of the hop from the journal to the target.
type handOver struct {
	b       *Bridge
	journal *journal.Journal
	target  adapters.Target
	level   qos.Level
	// cursor is the last number that this session has read.
	cursor uint64
}

// notTakenError is a failure of a target that had connected.
type notTakenError struct{ error }

func (e notTakenError) Unwrap() error { return e.error }

func (b *Bridge) openHandOver(ctx context.Context, j *journal.Journal) (session, error) {
	h := &handOver{b: b, journal: j}
	err := b.config.timed(ctx, func(ctx context.Context) (err error) {
		h.target, err = b.engine.options.Adapters[b.config.Target.Scheme].OpenTarget(ctx, b.link(b.config.Target, j))
		return err
	})
	if err != nil {
		return nil, err
	}
	agreement, err := b.agree(func() { b.targetCaps = h.target.Caps() })
	if err == nil {
		h.level = agreement.HandOver.Level
		err = h.recover(ctx)
	}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *handOver) close() { _ = h.target.Close() } // every send has been settled

func (h *handOver) last(context.Context) (*flight, error) { return nil, nil }

func (h *handOver) next(ctx, running context.Context, size int) (*flight, error) {
	config := h.b.config
	waiting, cancel := context.WithTimeout(running, config.MaxIdle)
	entries, err := h.journal.Next(waiting, h.cursor, h.b.rate.limit(h.b.batchLimit(size)), config.Batch.Interval)
	cancel()
	switch {
	case err != nil || running.Err() != nil:
		return nil, err
	case len(entries) == 0:
		return nil, config.timed(ctx, h.target.Check)
	case !h.b.rate.wait(running, entries) || !h.b.engine.takeWorker(running):
		return nil, nil
	}
	h.cursor = entries[len(entries)-1].Mark.Number
	f, err := h.send(ctx, entries)
	if f == nil {
		h.b.engine.workers.Release(1)
	}
	return f, err
}

func (h *handOver) send(ctx context.Context, entries []*journal.Entry) (*flight, error) {
	// Settle syncs these before a proof can pass them, or a recovery would take
	// them for forwarded.
	entries, unwanted := h.filter(entries)
	if len(unwanted) > 0 {
		if err := h.journal.Settle(unwanted, nil); err != nil || len(entries) == 0 {
			return nil, err
		}
	}
	if err := h.journal.Reserve(entries, h.level); err != nil {
		return nil, err
	}
	ctx, finish := h.b.config.deadline(ctx)
	wait := h.target.Send(ctx, items(entries))
	return &flight{size: len(entries), settle: func() (bool, error) {
		report := wait()
		h.b.engine.workers.Release(1)
		verdicts, taken := judge(entries, report.Results)
		var failure error
		if taken < len(entries) {
			failure = notTakenError{cmp.Or(report.Err, errors.New("the target did not take a batch"))}
		}
		failure = finish(failure)
		return taken > 0, cmp.Or(h.journal.Settle(verdicts, report.State), failure)
	}}, nil
}

func (h *handOver) filter(entries []*journal.Entry) (wanted []*journal.Entry, unwanted []journal.Verdict) {
	now := time.Now()
	wanted = entries[:0]
	for _, e := range entries {
		switch m := e.Message; {
		case e.Damaged:
			unwanted = append(unwanted, dead(e, deadletter.Damaged, "its bytes have changed in the store"))
		case h.b.config.Unmatched == DeadLetter && !h.b.selector.Matches(m):
			unwanted = append(unwanted, dead(e, deadletter.Unmatched, "the selector does not match it"))
		case !m.Expires.IsZero() && !m.Expires.After(now):
			unwanted = append(unwanted, journal.Verdict{Entry: e, Fate: journal.Expired})
		default:
			if err := h.target.Screen(m); err != nil {
				unwanted = append(unwanted, dead(e, deadletter.Refused, err.Error()))
			} else {
				wanted = append(wanted, e)
			}
		}
	}
	if n := countDamaged(unwanted); n > 0 {
		h.b.warn(h.journal, fmt.Sprintf("%d stored messages are damaged and cannot be read; they are dead letters with the reason damaged", n))
	}
	return wanted, unwanted
}

func countDamaged(verdicts []journal.Verdict) (n int) {
	for _, v := range verdicts {
		if v.Entry.Damaged {
			n++
		}
	}
	return n
}

// judge turns results into verdicts, and counts the entries that are finished
// with. An unknown result has no verdict: it is left to the next recovery.
func judge(entries []*journal.Entry, results []adapters.Result) (verdicts []journal.Verdict, taken int) {
	verdicts = make([]journal.Verdict, 0, len(entries))
	for i, result := range results[:min(len(results), len(entries))] {
		switch e := entries[i]; result.Outcome {
		case adapters.Accepted:
			verdicts, taken = append(verdicts, journal.Verdict{Entry: e, Fate: journal.Forwarded}), taken+1
		case adapters.Refused:
			verdicts, taken = append(verdicts, dead(e, deadletter.Refused, result.Reason)), taken+1
		case adapters.TryLater:
			verdicts = append(verdicts, journal.Verdict{Entry: e, Fate: journal.Resend})
		}
	}
	return verdicts, taken
}

func dead(e *journal.Entry, reason deadletter.Reason, detail string) journal.Verdict {
	return journal.Verdict{Entry: e, Fate: journal.DeadLettered, Reason: reason, Detail: detail}
}

func items(entries []*journal.Entry) []adapters.Item {
	items := make([]adapters.Item, len(entries))
	for i, e := range entries {
		items[i] = e.Item
	}
	return items
}
