package rabbitmq

import (
	"fmt"
	"time"
)

// A quorum queue counts each broken connection against all the messages that it held,
// and drops those that pass its delivery limit. No client can see a limit that a policy sets.
const (
	// usualDeliveryLimit is RabbitMQ 4's default.
	usualDeliveryLimit = 20
	// leastDeliveryLimit leaves room for a crash, and for another in the recovery.
	leastDeliveryLimit = 3
	// subscriptionDeliveryLimit stands for none, which RabbitMQ 3 cannot be told.
	subscriptionDeliveryLimit = 1_000_000_000

	firstRest, longestRest = 250 * time.Millisecond, 5 * time.Minute
)

// attempts spreads out the connections that use up the limit, so that a bad spell passes first.
type attempts struct {
	// Spent is the most returns that a message will have had, if this connection breaks.
	Spent int `json:"spent"`
	// At is when the connection began.
	At time.Time `json:"at"`
}

// rest is how long the next connection must still wait. It doubles with each twentieth
// of the limit, once a quarter is spent.
func (a attempts) rest(limit int, now time.Time) time.Duration {
	doublings := min(a.Spent*usualDeliveryLimit/max(1, limit), usualDeliveryLimit) - usualDeliveryLimit/4
	if doublings < 0 || a.Spent < 2 || now.Before(a.At) {
		return 0
	}
	return max(0, min(firstRest<<doublings, longestRest)-now.Sub(a.At))
}

// isWornOut says that three quarters of the limit are spent. Messages are then taken one
// at a time, so that a further break counts against only one.
func isWornOut(returns, limit int) bool { return returns > 1 && 4*returns >= 3*limit }

// awaitAttempt counts this connection. It waits out a short rest, and fails during a long one.
func (s *source) awaitAttempt() error {
	a := &s.state.Attempts
	rest := a.rest(s.deliveryLimit, time.Now())
	if rest > lockWait {
		return fmt.Errorf("%s: %d connections in a row broke before its messages were taken, and a quorum queue drops a message at its delivery limit; "+
			"so Ferry waits %s before it takes them again", s.queue(), a.Spent, rest.Round(time.Second))
	}
	s.conn.rest(rest)
	*a = attempts{Spent: a.Spent + 1, At: time.Now().UTC()}
	return nil
}
