// Package await has the ways to wait that several packages need.
package await

import (
	"context"
	"sync"
	"time"
)

// For is false if ctx ends before the event.
func For[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep is false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return For(ctx, time.After(d)) }

// Signal never blocks; c has room for one.
func Signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Each runs do for all at the same time, and returns when every one has.
func Each[T any](all []T, do func(T)) {
	var doing sync.WaitGroup
	for _, one := range all {
		doing.Go(func() { do(one) })
	}
	doing.Wait()
}
