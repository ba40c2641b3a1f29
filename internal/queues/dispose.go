package queues

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// doom says why a message may never be delivered, or gives "".
func (q *queue) doom(r *row, now int64) deadletter.Reason {
	switch limit := q.settings().Redelivery.Limit; {
	case r.damaged:
		return deadletter.Damaged
	case r.expires != 0 && r.expires <= now && q.settings().OnExpiry != Forward:
		return deadletter.Expired
	case limit != nil && r.deliveries > int64(*limit):
		return deadletter.RedeliveryLimit
	case r.tooLarge, r.rejected:
		return deadletter.Refused
	}
	return ""
}

// dispose takes doomed messages out of the queue, to where its settings say, or postpones
// that. It lets go of them whatever happens.
func (q *queue) dispose(doomed []claimed) error {
	_, err := q.disposeOrPostpone(doomed)
	return err
}

func (q *queue) disposeOrPostpone(doomed []claimed) (postponed bool, err error) {
	if len(doomed) == 0 {
		return false, nil
	}
	now := time.Now()
	afforded, done := q.afford(doomed, now.UnixMilli())
	defer done()
	return len(afforded) < len(doomed), q.disposeNow(afforded, now)
}

func (q *queue) disposeNow(doomed []claimed, now time.Time) error {
	b, settings := q.broker, q.settings()
	for _, m := range doomed {
		if err := q.loadBody(m.row); err != nil {
			letGo(nil, checkoutsOf(doomed))
			return err
		}
	}
	b.mu.Lock()
	var changes []*change
	for _, m := range doomed {
		m.message.DeliveryCount = int(m.deliveries)
		reason := q.doom(m.row, now.UnixMilli())
		c := &change{removals: []removal{{m.checkout, failed}}}
		changes = append(changes, c)
		action := Redirect
		switch reason {
		case "": // the clock has gone back
			c.removals, c.returns, action = nil, []*checkout{m.checkout}, Discard
		case deadletter.Expired:
			c.removals[0].fate, action = expired, settings.OnExpiry
		case deadletter.Damaged:
			action = DeadLetter
			b.log.Error("a message has changed in the store, and is now a dead letter", q.attributes()...)
		}
		switch action {
		case Log:
			b.log.Warn("expired", q.attributes(identifying(&m.message)...)...)
			fallthrough
		case Discard:
			b.enqueue(c)
		case Redirect:
			if err := b.redirect(q.destination, c, m.message, reason, now); err != nil {
				b.enqueue(q.bury(c, m.row, reason, err))
			}
		default:
			b.enqueue(q.bury(c, m.row, reason, nil))
		}
	}
	b.mu.Unlock()
	var err error
	for _, c := range changes {
		if failed := c.wait(); failed != nil {
			err = failed
		}
	}
	return err
}

func checkoutsOf(all []claimed) []*checkout {
	checkouts := make([]*checkout, len(all))
	for i, m := range all {
		checkouts[i] = m.checkout
	}
	return checkouts
}

var errNoErrorQueue = errors.New("there is no error_destination")

// redirect sends a message to the error queue in c. It needs b.mu.
func (b *Broker) redirect(from *destination, c *change, m message.Message, reason deadletter.Reason, now time.Time) error {
	to := b.destinations[Queue(from.settings().ErrorQueue)]
	if to == nil || to == from {
		return errNoErrorQueue
	}
	r := &request{change: c, afforded: true}
	r.add(to, deadletter.Redirected(m, reason, from.String()), now)
	b.decide(r, false)
	return r.verdict
}

// bury makes a dead letter in c. It needs broker.mu.
func (q *queue) bury(c *change, r *row, reason deadletter.Reason, notRedirected error) *change {
	detail := "its bytes have changed in " + q.inWords()
	switch reason {
	case deadletter.Expired:
		detail = fmt.Sprintf("it expired in %s at %s", q.inWords(), time.UnixMilli(r.expires).UTC().Format(time.RFC3339))
	case deadletter.Refused:
		detail = fmt.Sprintf("its %d bytes are more than the consumer of %s can take", r.size, q.inWords())
		if r.rejected {
			detail = "a consumer of " + q.inWords() + " has rejected it"
		}
	case deadletter.RedeliveryLimit:
		detail = fmt.Sprintf("it was delivered %s from %s and never acknowledged", english.Plural(int(r.deliveries), "time", ""), q.inWords())
	}
	if notRedirected != nil {
		detail += "; " + notRedirected.Error()
	}
	c.puts = []store.Put{deadletter.Put(deadletter.Letter{
		Reason: reason, Detail: detail, Origin: q.destination.String(), Subscription: q.definition.Subscription, Message: &r.message,
	})}
	c.deadLetters = store.Usage{Messages: 1, Bytes: int64(r.message.Size())}
	return c
}
