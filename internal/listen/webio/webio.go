// Package webio writes the answers of the listeners that speak HTTP.
package webio

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/client"
)

const (
	// Timeout is how long an answer may stand still. One that moves may take as long as it needs.
	Timeout = time.Minute
	// Piece is how much of an answer must be read within each Timeout.
	Piece = 32 << 10
)

// Write sends a body. It breaks off if c, which may be nil, is ended for not reading.
func Write(w http.ResponseWriter, c *client.Connection, body []byte) error {
	// Deadlines fail only on a connection that is gone, which the next write reports.
	control, writing := http.NewResponseController(w), func() func() { return func() {} }
	if c != nil && len(body) > Piece {
		broken := make(chan struct{})
		unwatch := context.AfterFunc(c.Context(), func() {
			defer close(broken)
			if errors.Is(context.Cause(c.Context()), client.ErrStalled) {
				_ = control.SetWriteDeadline(time.Now())
			}
		})
		defer func() {
			if !unwatch() {
				<-broken // w must not be used after the handler has returned
			}
		}()
		writing = c.Writing
	}
	for piece := range slices.Chunk(body, Piece) {
		_ = control.SetWriteDeadline(time.Now().Add(Timeout))
		done := writing()
		_, err := w.Write(piece)
		if done(); err != nil {
			return err
		}
	}
	return nil
}
