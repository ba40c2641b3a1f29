// Package audit writes the log lines that say who changed or discarded what.
package audit

import (
	"context"
	"log/slog"
	"time"
)

// Log takes keys and values, as slog does. It goes straight to the handler, so that no level hides the line.
func Log(log *slog.Logger, args ...any) {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	line.Add(args...)
	_ = log.Handler().Handle(context.Background(), line) // there is nowhere else to say so
}
