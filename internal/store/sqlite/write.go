package sqlite

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/store"
)

type request struct {
	change store.Change
	err    error
}

// Acquire implements store.Backend.
func (s *Store) Acquire(name string) (store.Lease, error) {
	lease := store.Lease{Name: name}
	err := s.transact(func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO leases VALUES (?, 1)
			ON CONFLICT DO UPDATE SET epoch = epoch + 1 RETURNING epoch`, name).Scan(&lease.Epoch)
	})
	return lease, err
}

// Commit implements store.Backend. The changes that gather during one sync share
// the next, so a lone writer never waits for a timer.
func (s *Store) Commit(change store.Change) error {
	mine := &request{change: change}
	s.queueMu.Lock()
	s.queue = append(s.queue, mine)
	s.queueMu.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	s.queueMu.Lock()
	group := s.queue
	s.queue = nil
	s.queueMu.Unlock()
	if len(group) > 0 {
		s.commitGroup(group)
	}
	return mine.err
}

func (s *Store) commitGroup(group []*request) {
	err := s.transact(func(tx *sql.Tx) error {
		for _, r := range group {
			if r.err = s.apply(tx, r.change); r.err != nil && !errors.Is(r.err, store.ErrFenced) {
				return r.err
			}
		}
		return nil
	})
	switch {
	case err == nil:
		s.shrink()
	case len(group) == 1:
		group[0].err = err
	default:
		// One writer's fault must not stop the others. Applying a change twice
		// is harmless.
		for _, r := range group {
			s.commitGroup([]*request{r})
		}
	}
}

func (s *Store) apply(tx *sql.Tx, change store.Change) error {
	var held bool
	err := tx.Stmt(s.checkLease).QueryRow(change.Lease.Name, change.Lease.Epoch).Scan(&held)
	if err != nil {
		return err
	}
	if !held {
		return store.ErrFenced
	}
	deleteRange, putOne, putMany := tx.Stmt(s.deleteRange), tx.Stmt(s.putOne), tx.Stmt(s.putMany)
	for _, r := range change.Deletes {
		if _, err := deleteRange.Exec(r.From, r.To); err != nil {
			return err
		}
	}
	arguments := make([]any, 0, 2*manyRows)
	for puts := change.Puts; len(puts) > 0; {
		statement, rows := putOne, 1
		if len(puts) >= manyRows {
			statement, rows = putMany, manyRows
		}
		for _, put := range puts[:rows] {
			arguments = append(arguments, put.Key, put.Value)
		}
		if _, err := statement.Exec(arguments...); err != nil {
			return err
		}
		puts, arguments = puts[rows:], arguments[:0]
	}
	return nil
}

func (s *Store) transact(work func(*sql.Tx) error) error {
	tx, err := s.writer.Begin()
	if err == nil {
		if err = work(tx); err == nil {
			err = tx.Commit()
		} else {
			_ = tx.Rollback()
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write to the disk at %s: %w", s.dir, err)
	}
	return nil
}
