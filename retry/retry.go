// Package retry has Ferry's delay policies, as backoff.BackOff values.
package retry

import (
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

// jitter takes up to a tenth off, so that bridges that failed together do not
// return together, and a delay never exceeds what was configured.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/10+1) }
