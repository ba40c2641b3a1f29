package amqp10

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/wire/amqp"
)

// transactions run one behind the other: the next fills while the last commits. One goroutine at a time uses them.
type transactions struct {
	conn        *connection
	coordinator *link
	// confirmsAcks is set where the broker is known to answer an ack before its commit.
	confirmsAcks bool
	// markers is nil below ExactlyOnce.
	markers *markers
	// declared is the next transaction, and committed the last one's end or nil.
	declared, committed *outcome
}

func (s *session) coordinator(ctx context.Context) (*link, error) {
	return s.attach(ctx, &amqp.Attach{
		Source: &amqp.Source{Outcomes: outcomes}, Target: &amqp.Coordinator{Capabilities: amqp.Symbols{"amqp:local-transactions"}},
	})
}

func (s *session) transact(ctx context.Context, b broker) (x *transactions, err error) {
	x = &transactions{conn: s.conn, confirmsAcks: b.product != other}
	if x.coordinator, err = s.coordinator(ctx); err == nil {
		err = x.declare(ctx)
	}
	return x, err
}

func (x *transactions) declare(ctx context.Context) (err error) {
	x.declared, err = x.coordinator.send(ctx, amqp.EncodeControl(&amqp.Declare{}), nil)
	return err
}

// transaction is one that has begun. After any error the connection must end, which rolls it back.
type transaction struct {
	*transactions
	id []byte
	// marked is the outcome of its marker, or nil.
	marked *outcome
}

// begin has the transaction store mark, at ExactlyOnce.
func (x *transactions) begin(ctx context.Context, mark adapters.Mark) (t transaction, err error) {
	if err := x.conn.awaitTaken(ctx, x.declared, "a transaction"); err != nil {
		return t, err
	}
	declared, is := x.declared.state.(*amqp.Declared)
	if !is || len(declared.Transaction) > maxTransactionID {
		return t, fmt.Errorf("the broker gave a transaction no id of up to %d bytes", maxTransactionID)
	}
	t = transaction{transactions: x, id: declared.Transaction}
	if err = x.declare(ctx); err == nil && x.markers != nil {
		t.marked, err = x.markers.send(ctx, mark, t.id)
	}
	return t, err
}

// maxTransactionID is far above AMQP's 32 bytes, which Artemis does not keep to.
const maxTransactionID = 256

// commit acknowledges these deliveries too. It returns once it has asked for the commit, which it does
// only when the one before has succeeded. After an error it has not asked.
func (t transaction) commit(ctx context.Context, deliveries receipts) (wait func() error, err error) {
	c := t.conn
	// ActiveMQ 6.3 commits all of a session's acks, whichever transaction they are in. So these wait too.
	if err := c.awaitTaken(ctx, t.committed, "a commit"); err != nil {
		return nil, errAbandoned // whose cause is not to be blamed on this one's messages
	}
	var earlier receipts
	if t.markers != nil {
		if earlier, err = t.markers.earlier(ctx); err != nil {
			return nil, err
		}
	}
	var acked, replaced *outcome
	c.update(func() {
		if state := (&amqp.TransactionalState{Transaction: t.id, Outcome: &amqp.Accepted{}}); t.confirmsAcks {
			acked, replaced = deliveries.propose(state), earlier.propose(state)
		} else {
			deliveries.settle(state)
			earlier.settle(state)
		}
	})
	// A broker commits a transaction without a message that it has rejected. Artemis 2.57 also commits
	// one without the acks that come while it closes their link, as when it shuts down.
	if err := cmp.Or(c.awaitTaken(ctx, t.marked, "the marker"), c.awaitTaken(ctx, acked, "an ack"), c.awaitTaken(ctx, replaced, "an ack")); err != nil {
		return nil, err
	}
	committed, err := t.coordinator.send(ctx, amqp.EncodeControl(&amqp.Discharge{Transaction: t.id, Fail: new(false)}), nil)
	if err != nil {
		return nil, err
	}
	t.committed = committed
	return func() error { return c.awaitTaken(ctx, committed, "the commit") }, nil
}
