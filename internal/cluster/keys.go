package cluster

import (
	"strings"
	"sync/atomic"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/schema"
)

// sharedKeys is the database as all but the brokers use it.
type sharedKeys struct {
	*postgres.Store
	member *Member
}

// Acquire gives a journal's lease only to the holder of its assignment, so a bridge that has
// lost its assignment cannot take it back by opening its journal again.
func (k sharedKeys) Acquire(name string) (store.Lease, error) {
	if bridge, is := strings.CutPrefix(name, schema.JournalLease); is {
		return k.AcquireUnder(string(assignment.OfBridge(bridge)), name)
	}
	if name == deadletter.Owner {
		return k.AcquireUnder(string(assignment.Coordinator), name)
	}
	return k.Store.Acquire(name + "@" + k.member.Name)
}

// partKeys is the database as one broker uses it. After one failed write it refuses
// everything: the assignment is then taken afresh, which is the only recovery.
type partKeys struct {
	*postgres.Store
	assignment assignment.Name
	failed     func()
	lease      store.Lease
	fault      atomic.Pointer[partFault]
}

// partFault counts as store.ErrFenced, since another broker will go on.
type partFault struct{ error }

func (partFault) Is(target error) bool {
	return target == store.ErrFenced || target == failure.ErrBrief
}

func (k *partKeys) fail(err error) error {
	if k.fault.CompareAndSwap(nil, &partFault{err}) {
		k.failed()
	}
	return k.fault.Load()
}

func (k *partKeys) check() error {
	if fault := k.fault.Load(); fault != nil {
		return fault
	}
	return nil
}

func (k *partKeys) Acquire(string) (_ store.Lease, err error) {
	k.lease, err = k.AcquireUnder(string(k.assignment), "broker/"+string(k.assignment))
	return k.lease, err
}

func (k *partKeys) Commit(change store.Change) error {
	if err := k.check(); err != nil {
		return err
	}
	if err := k.Store.Commit(k.translate(change)); err != nil {
		return k.fail(err)
	}
	return nil
}

func (k *partKeys) translate(change store.Change) store.Change {
	stored := store.Change{Lease: change.Lease, Guard: change.Guard, Deletes: make([]store.Range, len(change.Deletes)), Puts: make([]store.Put, len(change.Puts))}
	for i, r := range change.Deletes {
		stored.Deletes[i] = k.storedRange(r)
	}
	for i, put := range change.Puts {
		stored.Puts[i] = store.Put{Key: k.assignment.Key(put.Key), Value: put.Value}
	}
	return stored
}

func (k *partKeys) storedRange(r store.Range) store.Range {
	from := k.assignment.Key(r.From)
	return store.Range{From: from, To: strings.TrimSuffix(from, r.From) + r.To}
}

func (k *partKeys) Scan(r store.Range, visit func(key string, value []byte) bool) error {
	if err := k.check(); err != nil {
		return err
	}
	stored := k.storedRange(r)
	prefix := len(stored.From) - len(r.From)
	if err := k.Store.Scan(stored, func(key string, value []byte) bool { return visit(key[prefix:], value) }); err != nil {
		return k.fail(err)
	}
	return nil
}
