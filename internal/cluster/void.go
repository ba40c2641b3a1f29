package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
)

var errVoid = failure(broker.ErrSettled, "a message has been settled already, or its destination has moved to another member and it comes again")

// lookUp fails as a broker does if the transaction's key has been used.
func (m *Member) lookUp(t broker.Transaction) error {
	own := m.partAt(post.OfMember(m.Name))
	switch {
	case t.Key == "":
		return nil
	case own == nil:
		return errMoved
	}
	s, err := own.NewSession(broker.SessionOptions{})
	if err != nil {
		return errMoved
	}
	defer s.Close()
	// A blank ack fails a transaction, but only after its key has been looked up.
	switch _, err = s.Submit(context.Background(), broker.Transaction{Key: t.Key, Fingerprint: t.Fingerprint, Acks: []broker.Delivery{{}}}); {
	case errors.Is(err, broker.ErrSettled):
		return nil
	case errors.Is(err, broker.ErrRepeated), errors.Is(err, broker.ErrInUse):
		return err
	}
	return errMoved
}

// ruleOut makes final the refusal of a transaction whose acks are void. An earlier try under
// its key may still be on its way, at a member that is frozen or cut off, and would make the
// refusal a lie. It fails as a broker does if that try has landed.
func (m *Member) ruleOut(t broker.Transaction) error {
	own := m.partAt(post.OfMember(m.Name))
	if own == nil {
		return errMoved
	}
	s, err := own.NewSession(broker.SessionOptions{})
	if err != nil {
		return errMoved
	}
	defer s.Close()
	// The broker shows how it would record the key.
	var puts []store.Put
	wait, err := s.Submit(context.Background(), broker.Transaction{Key: t.Key, Fingerprint: t.Fingerprint, Joint: func(change store.Change) error {
		puts = change.Puts
		return errAbandoned
	}})
	if err == nil {
		err = wait()
	}
	if !errors.Is(err, errAbandoned) {
		return cmp.Or(m.lookUp(t), errMoved)
	}
	if err := m.database.Ban(puts[slices.IndexFunc(puts, postgres.Bannable)]); err != nil {
		return unavailable("%v", err)
	}
	return m.lookUp(t)
}
