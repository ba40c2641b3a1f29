package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// watch is what a take session keeps in order to look after its source: to check
// it when it is quiet, to know its backlog, and to give up on suspects.
type watch struct {
	checked time.Time
	// busy is set from a delivery until the quiet spell that follows it.
	busy bool
	// due counts the messages among which the suspects should be.
	due int64
	// suspects is how many there were at overdue, since when none has been due.
	suspects int
	overdue  time.Time
}

const (
	// backlogEvery is how often a busy or blocked source is asked for its backlog.
	backlogEvery = 2 * time.Second
	// briefQuiet is how long a source must be quiet to be asked if it is empty.
	briefQuiet = 100 * time.Millisecond
	// suspectGrace covers redeliveries that a backlog does not show yet.
	suspectGrace = 5 * time.Second
)

// errExhausted ends an UntilEmpty bridge.
var errExhausted = errors.New("the source is empty")

func (w *watch) took(messages int) { w.busy, w.due = true, w.due-int64(messages) }

// quietLimit is how long the next Receive may wait.
func (t *take) quietLimit() time.Duration {
	if t.watch.busy || t.lane.config.UntilEmpty || look(t.lane, (*state).isFinishing) || t.journal.Summary().Suspects > 0 {
		return min(briefQuiet, t.lane.config.MaxIdle)
	}
	return t.lane.config.MaxIdle
}

func (t *take) watchSource(ctx context.Context) error {
	if time.Since(t.watch.checked) < min(backlogEvery, t.lane.config.MaxIdle) {
		return nil
	}
	_, err := t.check(ctx)
	return err
}

func (t *take) afterQuiet(ctx context.Context) (*flight, error) {
	t.watch.busy = false
	backlog, err := t.check(ctx)
	summary := t.journal.Summary()
	if err != nil || !t.lane.config.UntilEmpty || backlog > 0 || summary.Held.Messages > 0 || summary.Suspects > 0 {
		return nil, err
	}
	// Only after a Drain can nothing be on its way here.
	if f, err := t.last(ctx); f != nil || err != nil {
		return f, err
	}
	if backlog, err = t.check(ctx); err != nil || backlog > 0 {
		return nil, err
	}
	return nil, errExhausted
}

func (t *take) check(ctx context.Context) (backlog int64, err error) {
	err = t.lane.config.timed(ctx, func(ctx context.Context) (err error) {
		backlog, err = t.source.Check(ctx)
		return err
	})
	if err != nil {
		return 0, err
	}
	t.lane.update(func() { t.lane.backlog, t.lane.counted = backlog, true })
	if n := t.journal.DroppedEchoes(); n > 0 {
		t.lane.warn(t.journal, fmt.Sprintf("the source's broker crashed, and delivered %d messages again that Ferry had already taken; they are not forwarded twice", n))
	}
	w := &t.watch
	if w.checked.IsZero() || backlog < w.due {
		w.due = backlog
	}
	w.checked = time.Now()
	return backlog, t.buryOverdue()
}

// buryOverdue gives up on the suspects once all that the source held at the
// connect has come, and none of them has followed for a while.
func (t *take) buryOverdue() error {
	w, suspects := &t.watch, t.journal.Summary().Suspects
	if w.due > 0 || suspects != w.suspects || w.overdue.IsZero() {
		w.suspects, w.overdue = suspects, time.Now()
	}
	if suspects == 0 || time.Since(w.overdue) < suspectGrace {
		return nil
	}
	n, err := t.journal.BurySuspects()
	if err == nil {
		t.lane.warn(t.journal, fmt.Sprintf("%d messages that the source may have given up did not come again; they are dead letters with the reason in-doubt", n))
	}
	return err
}
