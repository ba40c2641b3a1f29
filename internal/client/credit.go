package client

import (
	"context"
	"sync"

	"github.com/ferry/ferry/internal/base/await"
)

// credit is how many messages a subscription may push. Either settling gives it back, or the
// client grants it and may ask for it to be drained.
type credit struct {
	// drained is set if the client grants it.
	drained func(given uint32) error
	changed chan struct{}

	mu   sync.Mutex // guards the fields below
	left int64
	// given counts the messages and the credit that was drained. It wraps around.
	given uint32
	drain bool
	// interrupt ends the receive that is under way, which goes by an earlier grant.
	interrupt context.CancelFunc
}

// Grant lets Push give so many messages beyond the first seen. With drain it gives only those that are
// ready, and then calls Drained.
func (s *Subscription) Grant(seen, messages uint32, drain bool) {
	c := &s.credit
	c.mu.Lock()
	defer c.mu.Unlock()
	left := int64(messages) - int64(c.given-seen)
	if c.interrupt != nil && (left < c.left || drain != c.drain) {
		c.interrupt()
	}
	c.left, c.drain = left, drain
	await.Signal(c.changed)
}

func (c *credit) refund(messages int) {
	if c.drained == nil {
		c.spend(-messages)
		await.Signal(c.changed)
	}
}

func (c *credit) spend(messages int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left, c.given = c.left-int64(messages), c.given+uint32(messages)
}

func (c *credit) isSpent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.left <= 0
}

// grant is the credit at one moment. Its context ends when that no longer holds.
type grant struct {
	ctx      context.Context
	messages int
	drain    bool
}

// await returns once there is credit. It ends the grant that it gave before.
func (c *credit) await(ctx context.Context) (grant, error) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if c.interrupt != nil {
			c.interrupt()
		}
		g := grant{ctx, int(min(c.left, maxUnsettled)), c.drain}
		if c.drained != nil {
			g.ctx, c.interrupt = context.WithCancel(ctx)
		}
		c.mu.Unlock()
		if g.messages > 0 {
			return g, nil
		}
		if err := c.useUp(g); err != nil {
			return g, err
		}
		await.For(ctx, c.changed)
	}
	return grant{}, ctx.Err()
}

// useUp answers a drain, unless the client has changed its mind since the grant.
func (c *credit) useUp(g grant) error {
	c.mu.Lock()
	if !g.drain || g.ctx.Err() != nil {
		c.mu.Unlock()
		return nil //nolint:nilerr // only the grant has ended
	}
	c.given, c.left, c.drain = c.given+uint32(max(c.left, 0)), 0, false
	given := c.given
	c.mu.Unlock()
	return c.drained(given)
}
