// Package retry has Ferry's delay policies, as backoff.BackOff values.
package retry

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Additive is WebLogic's reconnect policy: one retry at once, then Min, growing
// by Increment up to Max. It never gives up.
type Additive struct {
	Min, Increment, Max time.Duration

	retried, waited bool
	last            time.Duration
}

var _ backoff.BackOff = (*Additive)(nil)

// NextBackOff gives the delay before the next try.
func (a *Additive) NextBackOff() time.Duration {
	switch {
	case !a.retried:
		a.retried = true
		return 0
	case !a.waited:
		a.waited, a.last = true, min(a.Min, a.Max)
	default:
		a.last += min(a.Increment, a.Max-a.last)
	}
	return jitter(a.last)
}

// Reset makes the next retry immediate again.
func (a *Additive) Reset() { a.retried, a.waited = false, false }

// Multiplying is the policy of WebLogic's store-and-forward agent: one retry at
// once, then Base, and Multiplier times the last up to Max. It never gives up.
type Multiplying struct {
	Base, Max  time.Duration
	Multiplier float64

	retries int
}

var _ backoff.BackOff = (*Multiplying)(nil)

// NextBackOff gives the delay before the next try.
func (m *Multiplying) NextBackOff() time.Duration {
	if m.retries++; m.retries == 1 {
		return 0
	}
	if delay := float64(m.Base) * math.Pow(m.Multiplier, float64(m.retries-2)); delay < float64(m.Max) {
		return jitter(time.Duration(delay))
	}
	return jitter(m.Max)
}

// Reset makes the next retry immediate again.
func (m *Multiplying) Reset() { m.retries = 0 }

// jitter takes up to a tenth off, so that bridges that failed together do not
// return together, and a delay never exceeds what was configured.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/10+1) }
