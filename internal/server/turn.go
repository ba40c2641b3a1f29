package server

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// earnest is how much of a large body must have arrived before it takes a turn, so
// that merely announcing one keeps nobody waiting.
const earnest = 16 << 10

// takeTurn has a large body wait until there is memory for all of it. If each took
// memory as it arrived, many would get half way and none would finish.
func (b *body) takeTurn() error {
	c, size := b.call, b.call.r.ContentLength
	if size < 0 && b.read > smallRequest {
		size = b.limit
	}
	if c.turn > 0 || size <= smallRequest || b.read < earnest {
		return nil
	}
	turn, began := min(size+min(size, maxBatch*messageOverhead), c.limits.largeMemory()), time.Now()
	if err := c.awaitTurn(c.turns, turn, "other large requests hold the memory"); err != nil {
		return err
	}
	c.turn, b.began = turn, b.began.Add(time.Since(began)) // the wait is not the client's slowness
	return nil
}

// awaitTurn is first come, first served.
func (c *call) awaitTurn(line *semaphore.Weighted, weight int64, obstacle string) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.limits.turn)
	defer cancel()
	if line.Acquire(ctx, weight) == nil {
		return nil
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	return refuse(http.StatusServiceUnavailable, "%s, and this one has waited %s; try again", obstacle, c.limits.turn)
}
