package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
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

// condition names the gravest of the lane's troubles.
func (s *state) condition(config Config) condition {
	trouble := func(state State, waitingFor string, err error) condition {
		return condition{state: state, waitingFor: waitingFor, detail: err.Error(), isError: true}
	}
	broker := func(state State, h *hop) condition {
		c := trouble(state, h.name, endError{h.name, h.endpoint, h.trouble})
		c.nextRetry = h.nextRetry
		return c
	}
	switch {
	case s.phase.hasStopped() && !config.Started:
		return condition{state: Stopped, detail: "it is not started"}
	case s.phase == drained:
		return condition{state: Stopped, detail: "it has been drained"}
	case s.phase.hasStopped():
		return condition{state: Stopped, detail: "it has been stopped"}
	case errors.Is(s.storeFault, journal.ErrDamaged):
		return trouble(Failed, forOperator, s.storeFault)
	case s.storeFault != nil:
		return trouble(Blocked, forStore, s.storeFault)
	case s.doubt != nil:
		return trouble(InDoubt, forOperator, s.doubt)
	}
	for _, h := range []*hop{&s.target, &s.source} {
		if errors.As(h.trouble, new(mismatchError)) {
			return trouble(Failed, forOperator, h.trouble)
		}
		if errors.As(h.trouble, new(adapters.UnfitError)) {
			return trouble(Failed, forOperator, endError{h.name, h.endpoint, h.trouble})
		}
		if errors.Is(h.trouble, adapters.ErrLocked) {
			return broker(Standby, h)
		}
	}
	switch {
	case s.target.trouble != nil:
		c := broker(Blocked, &s.target)
		if s.noRoom != nil {
			c.detail += "; and " + s.noRoom.Error()
		}
		return c
	case s.noRoom != nil:
		return trouble(Blocked, forStore, s.noRoom)
	case s.phase.empties() && s.target.up && (s.source.finished || s.source.trouble == nil):
		return condition{state: Forwarding, detail: "draining its journal to " + s.targetCaps.Name}
	case s.source.trouble != nil:
		return broker(Connecting, &s.source)
	case !s.target.up:
		return condition{state: Connecting, waitingFor: forTarget, detail: "connecting to the target, " + s.targetCaps.Name}
	case !s.source.up:
		return condition{state: Connecting, waitingFor: forSource, detail: "connecting to the source, " + s.sourceCaps.Name}
	}
	detail := "from " + s.sourceCaps.Name + " to " + s.targetCaps.Name
	if s.agreement.Level != config.QoS {
		detail += ", degraded from " + config.QoS.String() + " to " + s.agreement.Level.String()
	}
	return condition{state: Forwarding, detail: detail}
}

// show makes c the bridge's condition, and logs it if it is news. It needs l.mu.
func (l *lane) show(c condition) {
	before := l.shown
	l.shown = c
	if c.isError {
		l.lastError = c.detail
	}
	if c.state != before.state || c.waitingFor != before.waitingFor {
		l.since = time.Now()
	} else if withoutNumbers(c.detail) == withoutNumbers(before.detail) {
		return
	}
	level := slog.LevelInfo
	switch {
	case c.state == InDoubt || c.state == Failed:
		level = slog.LevelError
	case c.isError || c.state == Forwarding && l.agreement.Level != l.config.QoS:
		level = slog.LevelWarn
	case c.state == Connecting:
		level = slog.LevelDebug
	}
	l.log.Log(context.Background(), level, string(c.state), "qos", l.agreement.Level.String(), "detail", c.detail)
}

// withoutNumbers makes errors alike that differ only in a port or a count.
func withoutNumbers(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }

func (l *lane) status() Status {
	l.mu.Lock()
	c, j := l.shown, l.journal
	status := Status{
		Name: l.config.Name, Source: l.config.Source.String(), Target: l.config.Target.String(), Notes: l.config.Notes,
		State: c.state, Detail: c.detail, WaitingFor: c.waitingFor, Since: l.since, LastError: l.lastError,
		QoS: l.agreement.Level, Guarantee: l.agreement, SourceBacklog: l.backlog, SourceBacklogUnknown: !l.knowsBacklog(),
	}
	held, lasting := l.doubt.summary(), l.lastingWarnings()
	l.mu.Unlock()
	if !c.nextRetry.IsZero() {
		status.NextRetry = &c.nextRetry
	}
	if j != nil && j.Err() == nil {
		status.fill(j.Summary(), nil)
	} else {
		status.fill(journal.Peek(l.engine.db, l.config.Name))
	}
	if c.state != Stopped {
		status.Doubt = held
	}
	status.Warnings = append(status.Warnings, lasting...)
	slices.SortStableFunc(status.Warnings, func(a, b Warning) int { return a.At.Compare(b.At) })
	return status
}

// knowsBacklog says whether l.backlog is a count of what waits for the bridge. It needs l.mu.
func (l *lane) knowsBacklog() bool {
	switch caps := l.sourceCaps; {
	case !l.source.up || !l.counted:
		return false
	case caps.Uncounted:
		return l.backlog == 0 && l.noRoom == nil
	case caps.Selects && caps.Destructive && l.config.SourceSelector() != "":
		return l.backlog == 0 // a queue also counts what does not match
	}
	return true
}

func (h *doubtError) summary() *DoubtSummary {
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
	s.Books, s.Warnings, s.EarlierWarnings = summary.Books, []Warning{}, summary.EarlierWarnings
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
