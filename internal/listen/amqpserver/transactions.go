package amqpserver

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/wire/amqp"
)

var (
	errNoTransaction = amqp.Errorf(amqp.UnknownTransaction, "the session has no such transaction; declare one in the session that uses it")
	errDropped       = amqp.Errorf(amqp.PreconditionFailed, "one of its messages was unfinished, or its link had ended")
	errGivenBack     = amqp.Errorf(amqp.PreconditionFailed, "a message was accepted after its link had ended, so it comes again")
)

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
		id := string(binary.BigEndian.AppendUint16(nil, s.channel)) + rand.Text()
		s.transactions[id], r.outcome = s.client.Begin(), &amqp.Declared{Transaction: []byte(id)}
		return nil
	case *amqp.Discharge:
		t := s.transactions[string(request.Transaction)]
		if t == nil {
			return errNoTransaction
		}
		for _, l := range s.byHandle {
			if p, is := l.(*producer); is && p.arriving != nil {
				if of, _ := s.transactionOf(p.arriving.state); of == t {
					t.Spoil(errDropped)
				}
			}
		}
		if delete(s.transactions, string(request.Transaction)); valueOr(request.Fail, false) {
			t.Rollback()
			return nil
		}
		// A refusal keeps its own condition. Qpid JMS would take amqp:transaction:rollback for a commit in doubt.
		r.wait, err = t.Commit(s.present)
		return err
	}
	return cmp.Or[error](err, amqp.Errorf(amqp.DecodeError, "a coordinator takes only declare and discharge"))
}

// checkSession refuses work for another session's transaction, before that can commit without it.
func checkSession(f amqp.Frame) error {
	var state amqp.Composite
	switch body := f.Body.(type) {
	case *amqp.Transfer:
		state = body.State
	case *amqp.Disposition:
		state = body.State
	}
	if within, is := state.(*amqp.TransactionalState); is && !bytes.HasPrefix(within.Transaction, binary.BigEndian.AppendUint16(nil, f.Channel)) {
		return errNoTransaction
	}
	return nil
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

// spoil keeps the state's transaction, if it has one, from committing in part.
func (s *session) spoil(state amqp.Composite, why error) {
	if t, _ := s.transactionOf(state); t != nil {
		t.Spoil(why)
	}
}

func (s *session) rollBack() {
	for _, t := range s.transactions {
		t.Rollback()
	}
	clear(s.transactions)
}
