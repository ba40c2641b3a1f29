package cluster

import (
	"errors"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
)

var errVoid = failure.Of(queues.ErrSettled, "a message has been settled already, or its destination has moved to another member and it comes again")

// lookUp fails as a broker does if the transaction's key has been used.
func (m *Member) lookUp(t queues.Transaction) error {
	own := m.partAt(assignment.OfMember(m.Name))
	switch {
	case t.Key == "":
		return nil
	case own == nil:
		return errMoved
	}
	err := own.LookUp(t)
	if err == nil || errors.Is(err, queues.ErrRepeated) || errors.Is(err, queues.ErrInUse) {
		return err
	}
	return errMoved
}

// ruleOut makes final the refusal of a transaction whose acks are void. An earlier try under
// its key may still be on its way, at a member that is frozen or cut off, and would make the
// refusal a lie. It fails as a broker does if that try has landed.
func (m *Member) ruleOut(t queues.Transaction) error {
	if err := m.lookUp(t); err != nil {
		return err
	}
	if err := m.database.Tombstone(t.KeyRecord()); err != nil {
		return unavailable("%v", err)
	}
	return m.lookUp(t)
}
