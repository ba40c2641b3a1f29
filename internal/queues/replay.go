package queues

import (
	"context"
	"time"

	"github.com/ferry/ferry/internal/store/deadletter"
)

// Replay sends dead letters to a destination, or to one subscription of it, and
// deletes them in the same commit.
func (b *Broker) Replay(ctx context.Context, to Destination, subscription string, letters deadletter.Replay) error {
	r := &request{change: &change{puts: letters.Puts, deletes: letters.Deletes, guard: letters.Guard}, only: subscription}
	b.mu.Lock()
	d, err := b.openToKeep(to)
	if err == nil && subscription != "" {
		_, err = b.findQueue(to, subscription)
	}
	for i := 0; i < len(letters.Messages) && err == nil; i++ {
		err = b.screen(to, &letters.Messages[i])
		r.add(d, letters.Messages[i], time.Now())
	}
	b.mu.Unlock()
	if err == nil {
		err = b.admit(ctx, r)
	}
	if err != nil {
		return err
	}
	return r.change.wait()
}
