package stompserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/wire/stomp"
)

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
	c.transactions[name] = c.client.Begin()
	return nil
}

// transactionOf gives nil for a frame that names none.
func (c *connection) transactionOf(f *stomp.Frame) (*client.Transaction, error) {
	name, named := f.Lookup("transaction")
	t := c.transactions[name]
	if named && t == nil {
		return nil, fmt.Errorf("transaction %.80q is not open; send BEGIN first", name)
	}
	return t, nil
}

func (c *connection) sendLater(t *client.Transaction, f *stomp.Frame, send queues.Send) error {
	// The message points into its frame's head, and so keeps all of it.
	size := 512 + send.Message.Size()
	for _, h := range f.Headers {
		size += len(h.Name) + len(h.Value)
	}
	err := c.reserve(size)
	if err == nil {
		err = t.Send(send, c.frameBytes)
	}
	if err == nil {
		c.frameBytes = 0
	}
	return err
}

// end serves COMMIT and ABORT.
func (c *connection) end(ctx context.Context, f *stomp.Frame) (wait func() error, err error) {
	t, err := c.transactionOf(f)
	if t == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has no transaction header; name the transaction", f.Command))
	}
	if delete(c.transactions, f.Get("transaction")); f.Command == "COMMIT" {
		return t.Commit(ctx)
	}
	t.Rollback()
	return nil, nil
}
