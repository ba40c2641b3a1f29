package sim

import (
	"context"
	"fmt"
	"log/slog"
)

// logbook is a process's log. It goes into the story, and is how an operator hears of a
// doubt that in_doubt has decided.
type logbook struct{ process *process }

func (l logbook) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && !l.process.isDead()
}

func (l logbook) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l logbook) WithGroup(string) slog.Handler      { return l }

func (l logbook) Handle(_ context.Context, r slog.Record) error {
	w, line := l.process.site.world, r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += " | " + a.Value.String()
		return true
	})
	w.faults.tell("%s: %s", l.process.site.name, line)
	var n int64
	if _, err := fmt.Sscanf(line, "%d messages were in doubt", &n); err == nil {
		w.decided.Add(n)
	}
	return nil
}
