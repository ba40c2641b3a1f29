package bridge

import (
	"context"
	"maps"
)

// Remove stops a bridge once its batches in flight are settled, and frees its name for
// Add. Its journal stays, and shows as Orphaned while it holds messages.
func (e *Engine) Remove(ctx context.Context, name string) {
	b := e.Bridge(name)
	if b == nil {
		return
	}
	b.stop(ctx, drainNothing)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.bridges[name] == b {
		delete(e.bridges, name)
		e.idle[name] = true
		maps.DeleteFunc(e.takers, func(_, taker string) bool { return taker == name })
	}
}
