package bridge

import (
	"context"
	"time"

	"github.com/ferry/ferry/internal/engine"
)

// Rewind has a bridge read its log again from a time, and says how many messages that is at most. The
// source's adapter must be an adapters.Rewinder. Nothing may add, remove or rewind that bridge meanwhile.
func (e *Engine) Rewind(ctx context.Context, name string, to time.Time) (messages int64, err error) {
	done, err := (*engine.Engine)(e).Rewind(ctx, name, to, func(engine.Rewind) error { return nil })
	return done.Messages, err
}
