package client

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/queues"
)

const (
	// batchBytes is how much a subscription pushes at a time.
	batchBytes = 256 << 10
	// maxUnsettled does for a browser what the broker's own limit does for consumers.
	maxUnsettled = 100_000
	// crowdedPause is the wait of a connection that holds all the messages it may.
	crowdedPause = 50 * time.Millisecond
)

// Push calls write with each batch, within the credit and the memory budget, until the context ends or something
// fails. A browser's also ends once it has given all, unless the client grants credit. write must not keep the messages' content.
func (s *Subscription) Push(ctx context.Context, write func([]queues.Delivery) error) error {
	loan, done := s.connection.Borrow(1)
	defer done()
	if s.Browse {
		return s.browse(ctx, loan, write)
	}
	for ; ; loan.Return() {
		g, err := s.credit.await(ctx)
		if err != nil {
			return err
		}
		limit := queues.Limit{Messages: g.messages, Bytes: batchBytes, Wait: math.MaxInt64}
		if g.drain {
			limit.Wait = 0
		}
		switch batch, failed := s.Receive(g.ctx, limit, loan); {
		case len(batch) > 0:
			if err = s.give(batch, write); err != nil && s.Mode == queues.DupsOK { // or the consumer's Close would acknowledge them
				_ = s.session.GiveBack(queues.Failed, batch...) // they come back either way
			}
		case errors.Is(failed, queues.ErrTooLarge):
			await.Sleep(ctx, crowdedPause)
			fallthrough
		case failed == nil, g.ctx.Err() != nil:
			err = s.credit.useUp(g)
		default:
			err = failed
		}
		if err != nil {
			return err
		}
	}
}

func (s *Subscription) give(batch []queues.Delivery, write func([]queues.Delivery) error) error {
	if s.Mode == queues.ClientAck {
		if s.credit.spend(len(batch)); s.Browse {
			s.connection.browsed.Add(int64(len(batch)))
		}
	}
	return write(batch)
}

func (s *Subscription) browse(ctx context.Context, loan *budget.Loan, write func([]queues.Delivery) error) error {
	c, from := s.connection, queues.Selection{From: s.From, Selector: s.Selector}
	for after := uint64(0); ; loan.Return() {
		g, err := s.credit.await(ctx)
		if err != nil {
			return err
		}
		page, err := queues.SearchWithin(ctx, loan, queues.Limit{Messages: math.MaxInt, Bytes: batchBytes}, func(limit queues.Limit) ([]queues.Browsed, error) {
			page, _, err := queues.Page(c.listener.Broker.Browse(ctx, from, after), limit)
			return page, err
		})
		switch {
		case len(page) > 0:
		case err != nil || s.Drained == nil:
			return err
		case g.drain:
			if err := s.credit.useUp(g); err != nil {
				return err
			}
		default:
			await.For(ctx, s.credit.changed)
		}
		for _, m := range page {
			if !s.hasCreditSoon(ctx) {
				break
			}
			for c.browsed.Load() >= maxUnsettled && await.Sleep(ctx, crowdedPause) {
				continue
			}
			after = m.Position
			m.DeliveryCount++ // as its next delivery will show it
			if err := s.give([]queues.Delivery{{Message: m.Message, Position: m.Position}}, write); err != nil {
				return err
			}
		}
	}
}

// hasCreditSoon waits only briefly, since a browser that is slow to give credit must not keep the memory.
func (s *Subscription) hasCreditSoon(ctx context.Context) bool {
	if !s.credit.isSpent() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := s.credit.await(ctx)
	return err == nil
}
