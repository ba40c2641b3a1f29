package queues

import (
	"errors"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// SetCarried says how much the named relay has taken from a queue and not yet passed
// on. That goes on counting against the queue's quota.
func (b *Broker) SetCarried(queue, relay string, messages, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d, now := b.destinations[Queue(queue)], store.Usage{Messages: messages, Bytes: bytes}
	if d == nil || d.relays[relay] == now {
		return
	}
	d.carried, d.relays[relay] = d.carried.Minus(d.relays[relay]).Plus(now), now
	b.admitWaiting()
}

// ExpireCarried applies a destination's OnExpiry to a message that a relay has taken
// from it, once for each key. It gives what it did or, for DeadLetter and Forward,
// what the relay must do.
func (b *Broker) ExpireCarried(from Destination, key string, m message.Message) Expiry {
	b.mu.Lock()
	d := b.destinations[from]
	if d == nil || d.orphaned() {
		b.mu.Unlock()
		return DeadLetter
	}
	action, c := d.settings().OnExpiry, &change{once: newOnce(Transaction{Key: key})}
	var err error
	if action == Redirect {
		err = b.redirect(d, c, m, deadletter.Expired, time.Now())
	}
	b.mu.Unlock()
	switch {
	case action == Log:
		b.log.Warn("expired", append([]any{from.kind(), from.Name}, identifying(&m)...)...)
	case action == Redirect && err == nil:
		err = c.wait()
	}
	if err != nil && !errors.Is(err, ErrRepeated) {
		return DeadLetter
	}
	return action
}

// identifying names a message in the log.
func identifying(m *message.Message) []any {
	return []any{"id", m.ID, "correlation_id", m.CorrelationID, "type", m.Type}
}
