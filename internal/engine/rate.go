package engine

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/ferry/ferry/adapters"
)

// rateLimiter paces the sends. A nil limiter in it is no limit.
type rateLimiter struct {
	messages, bytes *rate.Limiter
}

func newRateLimiter(limit RateLimit) *rateLimiter {
	limiter := func(perSecond int) *rate.Limiter {
		if perSecond == 0 {
			return nil
		}
		// A tenth of a second's worth at a time keeps the flow even.
		return rate.NewLimiter(rate.Limit(perSecond), max(1, perSecond/10))
	}
	return &rateLimiter{messages: limiter(limit.Messages), bytes: limiter(limit.Bytes)}
}

func (r *rateLimiter) isSet() bool { return r.messages != nil || r.bytes != nil }

// limit cuts a batch down to what may be sent at one moment.
func (r *rateLimiter) limit(batch adapters.Limit) adapters.Limit {
	if r.messages != nil {
		batch.Messages = min(batch.Messages, r.messages.Burst())
	}
	if r.bytes != nil {
		batch.Bytes = min(batch.Bytes, r.bytes.Burst())
	}
	return batch
}

// wait returns false if the context ends before so much may be sent.
func (r *rateLimiter) wait(ctx context.Context, messages, owed int) bool {
	if r.messages != nil && r.messages.WaitN(ctx, messages) != nil {
		return false
	}
	if r.bytes == nil {
		return true
	}
	// One message can be larger than the burst.
	for ; owed > 0; owed -= r.bytes.Burst() {
		if r.bytes.WaitN(ctx, min(owed, r.bytes.Burst())) != nil {
			return false
		}
	}
	return true
}
