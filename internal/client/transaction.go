package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ferry/ferry/internal/queues"
)

// Outcome is what a client makes of a delivery.
type Outcome int

// The outcomes. Package queues says what becomes of a delivery that is given back.
const (
	Released = Outcome(queues.Failed)
	Unseen   = Outcome(queues.Unseen)
	Rejected = Outcome(queues.Rejected)
	// Accepted leaves its queue.
	Accepted Outcome = -1
)

// Settle ends deliveries, now or else with a transaction. wait is nil unless there is something to wait for.
func (s *Subscription) Settle(ctx context.Context, outcome Outcome, deliveries []queues.Delivery, t *Transaction) (wait func() error, err error) {
	// Credit comes back only after a release, or the next of a unit of order would overtake it. With a
	// credit of one, a unit keeps its order through a rollback too.
	if t != nil && s.Credit == 1 && len(deliveries) > 0 && deliveries[0].UnitOfOrder != "" {
		t.withheld = append(t.withheld, s)
	} else {
		defer s.credit.refund(len(deliveries))
	}
	switch {
	case s.Browse: // it has taken nothing
		s.connection.browsed.Add(-int64(len(deliveries)))
	case t != nil && outcome == Accepted:
		t.work.Acks = append(t.work.Acks, deliveries...)
	case t != nil:
		t.givenBack[outcome] = append(t.givenBack[outcome], deliveries...)
	case outcome == Accepted:
		if wait, err = s.connection.Submit(ctx, queues.Transaction{Acks: deliveries}); err != nil {
			s.connection.giveBack(Released, deliveries)
		}
	default:
		s.connection.giveBack(outcome, deliveries)
	}
	return wait, err
}

func (c *Connection) giveBack(outcome Outcome, deliveries []queues.Delivery) {
	if len(deliveries) == 0 {
		return
	}
	if s, err := c.session(queues.ClientAck); err == nil {
		_ = s.GiveBack(queues.Why(outcome), deliveries...) // they come back either way
	}
}

// Transaction is in memory until Commit. One goroutine uses it at a time.
type Transaction struct {
	connection *Connection
	work       queues.Transaction
	// givenBack has the deliveries that it does not accept, by their outcomes.
	givenBack [Rejected + 1][]queues.Delivery
	// withheld are the subscriptions that get their credit back only when it ends.
	withheld []*Subscription
	// bytes is what it has of the connection's memory.
	bytes int
	// spoilt is the first refusal of something in it. It can then only roll back.
	spoilt error
}

// Begin gives an empty transaction.
func (c *Connection) Begin() *Transaction { return &Transaction{connection: c} }

// Send adds a message. Unless it fails, it takes over so many bytes that the caller has from Take.
func (t *Transaction) Send(send queues.Send, bytes int) error {
	if t.spoilt != nil {
		return fmt.Errorf("the transaction can only roll back, since something in it was refused: %w", t.spoilt)
	}
	err := t.connection.MaySend(send.To)
	if err == nil {
		err = t.connection.listener.Broker.Screen(send.To, &send.Message)
	}
	if err == nil {
		t.work.Sends, t.bytes = append(t.work.Sends, send), t.bytes+bytes
	}
	return err
}

// Spoil keeps a transaction from committing in part, after something in it has been refused.
func (t *Transaction) Spoil(refusal error) {
	t.connection.Give(t.bytes)
	t.work.Sends, t.bytes, t.spoilt = nil, 0, cmp.Or(t.spoilt, refusal)
}

// Commit ends the transaction. If it fails, it has been rolled back.
func (t *Transaction) Commit(ctx context.Context) (wait func() error, err error) {
	if err = t.spoilt; err == nil {
		wait, err = t.connection.Submit(ctx, t.work)
	}
	if err != nil {
		t.Rollback()
		return nil, fmt.Errorf("the transaction was rolled back: %w", err)
	}
	t.end()
	return wait, nil
}

// Rollback ends the transaction, and gives back all that was settled in it.
func (t *Transaction) Rollback() {
	t.givenBack[Released], t.givenBack[Rejected] = slices.Concat(t.work.Acks, t.givenBack[Released], t.givenBack[Rejected]), nil
	t.end()
}

func (t *Transaction) end() {
	t.connection.Give(t.bytes)
	for outcome, deliveries := range t.givenBack {
		t.connection.giveBack(Outcome(outcome), deliveries)
	}
	for _, s := range t.withheld {
		s.credit.refund(1)
	}
}
