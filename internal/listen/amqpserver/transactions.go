package amqpserver

import (
	"cmp"
	"crypto/rand"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/wire/amqp"
)

var errNoTransaction = amqp.Errorf(amqp.UnknownTransaction, "the session has no such transaction; declare one in the session that uses it")

// coordinate begins or ends a transaction.
func (s *session) coordinate(r *answer, payload []byte) error {
	request, err := amqp.DecodeControl(payload)
	switch request := request.(type) {
	case *amqp.Declare:
		switch {
		case request.GlobalID != nil:
			return amqp.Errorf(amqp.NotImplemented, "Ferry has no XA; use a local transaction")
		case len(s.transactions) >= s.limits.transactions:
			return amqp.Errorf(amqp.ResourceLimitExceeded, "the session has %d open transactions, which is the limit; end some", len(s.transactions))
		}
		id := rand.Text()
		s.transactions[id], r.outcome = s.client.Begin(), &amqp.Declared{Transaction: []byte(id)}
		return nil
	case *amqp.Discharge:
		t := s.transactions[string(request.Transaction)]
		if t == nil {
			return errNoTransaction
		}
		if delete(s.transactions, string(request.Transaction)); request.Fail {
			t.Rollback()
			return nil
		}
		// A refusal keeps its own condition. Qpid JMS would take amqp:transaction:rollback for a commit in doubt.
		r.wait, err = t.Commit(s.client.Context())
		return err
	}
	return cmp.Or[error](err, amqp.Errorf(amqp.DecodeError, "a coordinator takes only declare and discharge"))
}

// transactionOf gives nil for a state outside any transaction.
func (s *session) transactionOf(state amqp.Composite) (*client.Transaction, error) {
	within, is := state.(*amqp.TransactionalState)
	if !is {
		return nil, nil
	}
	if t := s.transactions[string(within.Transaction)]; t != nil {
		return t, nil
	}
	return nil, errNoTransaction
}

func (s *session) rollBack() {
	for _, t := range s.transactions {
		t.Rollback()
	}
	clear(s.transactions)
}
