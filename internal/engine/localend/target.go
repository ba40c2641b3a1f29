package localend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
)

type target struct {
	*end
	caps   adapters.TargetCaps
	remote bool
	// halted keeps later items from passing one that did not land.
	halted error
}

func (t *target) Caps() adapters.TargetCaps { return t.caps }

func (t *target) Recover(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, error) {
	if err := t.begin(); err != nil {
		return adapters.Proof{}, err
	}
	defer context.AfterFunc(ctx, t.session.Close)() // which ends a wait for a cluster's member
	return t.prove(checkpoint)
}

func (t *target) Check(context.Context) error { return t.exists() }

func (t *target) Screen(m *message.Message) error {
	if err := t.broker.Screen(t.destination, m); errors.Is(err, queues.ErrTooLarge) {
		return err
	}
	return nil
}

// Send cuts the items to the room that there is, so that a batch larger than the
// quota still moves as fast as the consumers make room.
func (t *target) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	type part struct {
		size int
		wait func() error
	}
	var parts []part
	for rest := items; len(rest) > 0 && t.halted == nil; {
		size := t.fitting(rest)
		wait, err := t.submit(ctx, rest[:size])
		if t.halted = err; err == nil {
			parts, rest = append(parts, part{size, wait}), rest[size:]
		}
	}
	halted := t.halted
	return func() adapters.Report {
		report := adapters.Report{Results: slices.Repeat([]adapters.Result{{Outcome: adapters.TryLater}}, len(items))}
		results := report.Results
		for _, p := range parts {
			outcome := adapters.Accepted
			if err := p.wait(); err != nil {
				outcome, report.Err = adapters.Unknown, cmp.Or(report.Err, err)
			}
			for i := range p.size {
				results[i].Outcome = outcome
			}
			results = results[p.size:]
		}
		report.Err = cmp.Or(report.Err, halted)
		return report
	}
}

// fitting is at least one, which then waits for room.
func (t *target) fitting(items []adapters.Item) int {
	messages, bytes := t.broker.Room(t.destination)
	for i, item := range items {
		if bytes -= int64(item.Message.Size()); int64(i) >= messages || bytes < 0 {
			return max(i, 1)
		}
	}
	return len(items)
}

// patience is how long a full destination is waited for before the bridge says so.
const patience = 2 * time.Second

func (t *target) submit(ctx context.Context, items []adapters.Item) (wait func() error, err error) {
	tx := queues.Transaction{Sends: make([]queues.Send, len(items)), Terms: queues.Terms{Note: t.note(items[len(items)-1].Mark), Inside: !t.remote}}
	for i, item := range items {
		tx.Sends[i] = queues.Send{To: t.destination, Message: *item.Message}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	wait, err = t.session.Submit(ctx, tx)
	if errors.Is(err, queues.ErrFull) || errors.Is(err, queues.ErrPaused) {
		err = fmt.Errorf("%w: %w", adapters.ErrFull, err)
	}
	return wait, err
}
