package stompserver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/stomp"
)

const (
	// batchBytes, and one message more, is what a subscription holds in memory
	// while its client does not read.
	batchBytes = 256 << 10
	// maxUnacked does for browsers what the broker's own limit does for consumers.
	maxUnacked = 100_000
	// crowdedPause is the wait of a connection that holds all the messages it may.
	crowdedPause = 50 * time.Millisecond
)

// await is false if ctx ends first.
func await[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *subscription) widen(messages int) {
	s.room.Add(int64(messages))
	select {
	case s.widened <- struct{}{}:
	default:
	}
}

// awaitRoom is false once the subscription has ended.
func (s *subscription) awaitRoom(ctx context.Context) bool {
	for s.room.Load() <= 0 && await(ctx, s.widened) {
		continue
	}
	return ctx.Err() == nil
}

func (c *connection) deliver(ctx context.Context, s *subscription) error {
	for s.awaitRoom(ctx) {
		batch, err := s.consumer.ReceiveBatch(ctx, broker.Limit{Messages: int(s.room.Load()), Bytes: batchBytes, Wait: math.MaxInt64})
		if errors.Is(err, broker.ErrTooLarge) {
			await(ctx, time.After(crowdedPause))
			continue
		}
		if err != nil {
			return err
		}
		if err := c.writeMessages(s, batch); err != nil {
			if s.ack == ackAuto {
				// Or the consumer's Close would acknowledge them.
				_ = c.lazy.Release(batch...) // they come back either way
			}
			return err
		}
	}
	return nil
}

func (c *connection) writeMessages(s *subscription, batch []broker.Delivery) error {
	frames := make([]*stomp.Frame, len(batch))
	for i := range batch {
		if frames[i] = c.messageFrame(s, &batch[i]); s.ack != ackAuto {
			c.expect(s, batch[i], frames[i])
		}
	}
	return c.write(frames...)
}

func (c *connection) browse(ctx context.Context, s *subscription) error {
	for m, err := range c.broker.Browse(ctx, broker.Selection{From: s.from, Selector: s.options.Selector}, 0) {
		for c.unacked.held.Load() >= maxUnacked && ctx.Err() == nil {
			await(ctx, time.After(crowdedPause))
		}
		if err != nil || !s.awaitRoom(ctx) {
			return err
		}
		m.DeliveryCount++ // as its next delivery will show it
		if err := c.writeMessages(s, []broker.Delivery{{Message: m.Message, Position: m.Position}}); err != nil {
			return err
		}
	}
	return c.write(stomp.New("MESSAGE", "subscription", s.id, "destination", s.path, "message-id", "0", "browser", "end"))
}

// abandon ends a connection whose subscription can deliver no more. Left open, its
// client would wait for ever.
func (c *connection) abandon(s *subscription, why error) {
	if !hasLeft(why) {
		c.wire.fail(fmt.Errorf("subscription %.80q has ended: %w", s.id, why))
	}
}
