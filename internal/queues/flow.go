package queues

import (
	"context"
	"math"
	"time"

	"github.com/ferry/ferry/internal/base/failure"
)

// flow is where a destination stands between free sending and the slowest rate.
type flow struct {
	congested bool
	// step is where it stood at since, when congested last changed. Zero is free,
	// 1 is FlowControl.Max, and 1+Steps is Min.
	step  int
	since time.Time
}

func (f flow) stepAt(s *Settings, now time.Time) int {
	control := s.FlowControl
	if control.Max == 0 {
		return 0
	}
	moved := int(min(float64(now.Sub(f.since))/float64(control.Interval)*float64(control.Steps), float64(control.Steps+1)))
	if f.congested {
		return min(max(f.step, 1)+moved, control.Steps+1)
	}
	return max(f.step-moved, 0)
}

// rate is the messages a second that each producer may send, or zero for any.
// Each step changes it by the same factor.
func (f flow) rate(s *Settings, now time.Time) float64 {
	step, control := f.stepAt(s, now), s.FlowControl
	if step == 0 {
		return 0
	}
	return float64(control.Max) * math.Pow(float64(control.Min)/float64(control.Max), float64(step-1)/float64(control.Steps))
}

// watchThresholds needs broker.mu.
func (q *queue) watchThresholds(now time.Time) {
	quota, held, thresholds := q.quota(), q.counts.Stored, q.settings().Thresholds
	share := max(float64(held.Messages)/float64(quota.Messages), float64(held.Bytes)/float64(quota.Bytes))
	switch {
	case !q.congested && share >= thresholds.High:
		q.broker.log.Warn("above its high threshold", q.attributes("messages", held.Messages, "bytes", held.Bytes)...)
	case q.congested && share <= thresholds.Low:
		q.broker.log.Info("down to its low threshold", q.attributes("messages", held.Messages, "bytes", held.Bytes)...)
	default:
		return
	}
	q.congested = !q.congested
	q.destination.noteCongestion(now)
}

// attributes name the queue in a line of the log. It needs broker.mu.
func (q *queue) attributes(more ...any) []any {
	names := []any{q.destination.kind(), q.destination.Name}
	if q.definition.Subscription != "" {
		names = append(names, "subscription", q.definition.Subscription)
	}
	return append(names, more...)
}

// noteCongestion needs broker.mu.
func (d *destination) noteCongestion(now time.Time) {
	congested := false
	for _, q := range d.queues {
		if congested = q.congested; congested {
			break // subscriptions cross a threshold together, in their thousands
		}
	}
	if congested != d.flow.congested {
		d.flow = flow{congested: congested, step: d.flow.stepAt(d.settings(), now), since: now}
	}
}

// pace delays a request by the time that its messages take at each destination's
// rate. A producer that sends one request after another then keeps to that rate,
// whichever sessions it uses.
func (b *Broker) pace(ctx context.Context, r *request) error {
	const lookAgain = 100 * time.Millisecond
	for _, d := range r.to {
		if d.settings().FlowControl.Max == 0 {
			continue
		}
		owed := 0.0
		for _, send := range r.sends {
			if send.to == d {
				owed++
			}
		}
		for owed > 0 {
			b.mu.Lock()
			rate := d.flow.rate(d.settings(), time.Now())
			b.mu.Unlock()
			if rate == 0 {
				break
			}
			select {
			case <-time.After(min(lookAgain, time.Duration(owed/rate*float64(time.Second)))):
				owed -= rate * lookAgain.Seconds()
			case <-r.session.life.Done():
				return errSessionClosed
			case <-ctx.Done():
				return failure.Of(ErrFull, "%s is congested, and flow control held the send for too long; send less at a time", d.inWords())
			}
		}
	}
	return nil
}
