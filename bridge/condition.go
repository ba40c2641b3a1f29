package bridge

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/journal"
)

// What a bridge can wait for.
const (
	forSource   = "source"
	forTarget   = "target"
	forStore    = "store"
	forOperator = "operator"
)

// condition is the part of a Status that says what the bridge is doing.
type condition struct {
	state      State
	waitingFor string
	detail     string
	isError    bool
	nextRetry  time.Time
}

// condition names the gravest of the bridge's troubles. It needs b.mu.
func (b *Bridge) condition() condition {
	trouble := func(state State, waitingFor string, err error) condition {
		return condition{state: state, waitingFor: waitingFor, detail: err.Error(), isError: true}
	}
	broker := func(state State, s *side) condition {
		c := trouble(state, s.name, endError{s.name, s.endpoint, s.trouble})
		c.nextRetry = s.nextRetry
		return c
	}
	switch {
	case b.stopped && !b.config.Started:
		return condition{state: Stopped, detail: "it is not started"}
	case b.stopped && b.emptying:
		return condition{state: Stopped, detail: "it has been drained"}
	case b.stopped:
		return condition{state: Stopped, detail: "it has been stopped"}
	case errors.Is(b.storeFault, journal.ErrDamaged):
		return trouble(Failed, forOperator, b.storeFault)
	case b.storeFault != nil:
		return trouble(Blocked, forStore, b.storeFault)
	case b.hold != nil:
		return trouble(InDoubt, forOperator, b.hold)
	}
	for _, s := range []*side{&b.target, &b.source} {
		if errors.As(s.trouble, new(mismatchError)) {
			return trouble(Failed, forOperator, s.trouble)
		}
		if errors.As(s.trouble, new(adapters.UnfitError)) {
			return trouble(Failed, forOperator, endError{s.name, s.endpoint, s.trouble})
		}
		if errors.Is(s.trouble, adapters.ErrLocked) {
			return broker(Standby, s)
		}
	}
	switch {
	case b.target.trouble != nil:
		c := broker(Blocked, &b.target)
		if b.noRoom != nil {
			c.detail += "; and " + b.noRoom.Error()
		}
		return c
	case b.noRoom != nil:
		return trouble(Blocked, forStore, b.noRoom)
	case b.emptying && b.target.up && (b.source.finished || b.source.trouble == nil):
		return condition{state: Forwarding, detail: "draining its journal to " + b.targetCaps.Name}
	case b.source.trouble != nil:
		return broker(Connecting, &b.source)
	case !b.target.up:
		return condition{state: Connecting, waitingFor: forTarget, detail: "connecting to the target, " + b.targetCaps.Name}
	case !b.source.up:
		return condition{state: Connecting, waitingFor: forSource, detail: "connecting to the source, " + b.sourceCaps.Name}
	}
	detail := "from " + b.sourceCaps.Name + " to " + b.targetCaps.Name
	if b.agreement.Level != b.config.QoS {
		detail += ", degraded from " + b.config.QoS.String() + " to " + b.agreement.Level.String()
	}
	return condition{state: Forwarding, detail: detail}
}

// show makes c the bridge's condition, and logs it if it is news. It needs b.mu.
func (b *Bridge) show(c condition) {
	before := b.shown
	b.shown = c
	if c.isError {
		b.lastError = c.detail
	}
	if c.state != before.state || c.waitingFor != before.waitingFor {
		b.since = time.Now()
	} else if withoutNumbers(c.detail) == withoutNumbers(before.detail) {
		return
	}
	level := slog.LevelInfo
	switch {
	case c.state == InDoubt || c.state == Failed:
		level = slog.LevelError
	case c.isError || c.state == Forwarding && b.agreement.Level != b.config.QoS:
		level = slog.LevelWarn
	case c.state == Connecting:
		level = slog.LevelDebug
	}
	b.log.Log(context.Background(), level, string(c.state), "qos", b.agreement.Level.String(), "detail", c.detail)
}

// withoutNumbers makes errors alike that differ only in a port or a count.
func withoutNumbers(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }

// Status describes the bridge as it is now.
func (b *Bridge) Status() Status {
	b.mu.Lock()
	c, j := b.shown, b.journal
	status := Status{
		Name: b.config.Name, Source: b.config.Source.String(), Target: b.config.Target.String(), Notes: b.config.Notes,
		State: c.state, Detail: c.detail, WaitingFor: c.waitingFor, Since: b.since, LastError: b.lastError,
		QoS: b.agreement.Level, Guarantee: b.agreement, SourceBacklog: b.backlog, SourceBacklogUnknown: !b.knowsBacklog(),
	}
	held, lasting := b.hold.summary(), b.lastingWarnings()
	b.mu.Unlock()
	if !c.nextRetry.IsZero() {
		status.NextRetry = &c.nextRetry
	}
	if j != nil && j.Err() == nil {
		status.fill(j.Summary(), nil)
	} else {
		status.fill(journal.Peek(b.engine.db, b.config.Name))
	}
	if c.state != Stopped {
		status.Doubt = held
	}
	status.Warnings = append(status.Warnings, lasting...)
	slices.SortStableFunc(status.Warnings, func(a, b Warning) int { return a.At.Compare(b.At) })
	return status
}

// knowsBacklog says whether b.backlog is a count of what waits for the bridge. It needs b.mu.
func (b *Bridge) knowsBacklog() bool {
	switch caps := b.sourceCaps; {
	case !b.source.up || !b.counted:
		return false
	case caps.Uncounted:
		return b.backlog == 0 && b.noRoom == nil
	case caps.Selects && caps.Destructive && b.config.SourceSelector() != "":
		return b.backlog == 0 // a queue also counts what does not match
	}
	return true
}

func (h *hold) summary() *DoubtSummary {
	if h == nil {
		return nil
	}
	return &DoubtSummary{Why: h.why, Count: len(h.entries), Stranger: h.stranger}
}

// fill adds what a journal says, or that it cannot be read.
func (s *Status) fill(summary journal.Summary, err error) {
	if err != nil {
		s.LastError, s.BooksUnknown = err.Error(), true
	}
	s.Books, s.Warnings, s.EarlierWarnings = Books(summary.Books), []Warning{}, summary.EarlierWarnings
	for _, w := range summary.Warnings {
		s.Warnings = append(s.Warnings, Warning{At: w.At, Text: w.Text})
	}
	if d := summary.Doubt; d.Why != "" {
		s.Doubt = &DoubtSummary{Why: d.Why, Count: summary.Unanswered, Stranger: d.Stranger}
	}
	var age time.Duration
	if s.Pending > 0 && !summary.Oldest.IsZero() {
		age = max(0, time.Since(summary.Oldest))
	}
	s.OldestPendingAge = age.Round(time.Millisecond).String()
}
