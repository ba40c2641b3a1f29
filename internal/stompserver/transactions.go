package stompserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/stomp"
)

// transaction is in memory until COMMIT.
type transaction struct {
	broker.Transaction
	nacks []broker.Delivery
	// narrowed are the subscriptions whose windows open only when it ends.
	narrowed []*subscription
	// bytes is what it has taken of the connection's account.
	bytes int
	// spoilt is the first refusal of one of its frames. It can then only roll back.
	spoilt error
}

func (c *connection) begin(f *stomp.Frame) error {
	name, err := keep("transaction's name", f.Get("transaction"))
	switch {
	case err != nil:
		return err
	case name == "":
		return errors.New("BEGIN has no transaction header; add one with a name")
	case c.transactions[name] != nil:
		return fmt.Errorf("transaction %.80q is open already; end it, or use another name", name)
	case len(c.transactions) >= c.limits.transactions:
		return fmt.Errorf("the connection has %d open transactions, which is the limit; end some", len(c.transactions))
	}
	c.transactions[name] = &transaction{}
	return nil
}

// transactionOf gives nil for a frame that names none.
func (c *connection) transactionOf(f *stomp.Frame) (*transaction, error) {
	name, named := f.Lookup("transaction")
	t := c.transactions[name]
	if named && t == nil {
		return nil, fmt.Errorf("transaction %.80q is not open; send BEGIN first", name)
	}
	return t, nil
}

func (c *connection) sendLater(ctx context.Context, t *transaction, f *stomp.Frame, send broker.Send) error {
	if t.spoilt != nil {
		return fmt.Errorf("the transaction can only roll back, since an earlier frame was refused: %w", t.spoilt)
	}
	if err := c.broker.Screen(send.To, &send.Message); err != nil {
		return err
	}
	// The message points into its frame's head, and so keeps all of it.
	size := 512 + send.Message.Size()
	for _, h := range f.Headers {
		size += len(h.Name) + len(h.Value)
	}
	if err := c.reserve(ctx, size); err != nil {
		return err
	}
	t.Sends, t.bytes, c.frameBytes = append(t.Sends, send), t.bytes+c.frameBytes, 0
	return nil
}

// spoil keeps the transaction of a refused frame from committing in part.
func (c *connection) spoil(f *stomp.Frame, refusal error) {
	if t := c.transactions[f.Get("transaction")]; t != nil && f.Command != "BEGIN" {
		c.account.give(t.bytes)
		t.Sends, t.bytes, t.spoilt = nil, 0, cmp.Or(t.spoilt, refusal)
	}
}

// end takes a transaction off the connection. The caller gives back its bytes.
func (c *connection) end(f *stomp.Frame) (*transaction, error) {
	t, err := c.transactionOf(f)
	if t == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has no transaction header; name the transaction", f.Command))
	}
	delete(c.transactions, f.Get("transaction"))
	return t, nil
}

func (c *connection) commit(ctx context.Context, f *stomp.Frame) (wait func() error, err error) {
	t, err := c.end(f)
	if err != nil {
		return nil, err
	}
	defer c.account.give(t.bytes)
	defer t.widen()
	if err = t.spoilt; err == nil {
		wait, err = c.session.Submit(ctx, t.Transaction)
	}
	if err != nil {
		c.release(slices.Concat(t.Acks, t.nacks))
		return nil, fmt.Errorf("the transaction was rolled back: %w", err)
	}
	c.release(t.nacks)
	return wait, nil
}

func (c *connection) abort(f *stomp.Frame) error {
	t, err := c.end(f)
	if err == nil {
		c.account.give(t.bytes)
		c.release(slices.Concat(t.Acks, t.nacks))
		t.widen()
	}
	return err
}

func (t *transaction) widen() {
	for _, s := range t.narrowed {
		s.widen(1)
	}
}
