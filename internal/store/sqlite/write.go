package sqlite

import (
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
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.transact(func() error {
		return s.writer.QueryRowContext(forever, `INSERT INTO leases VALUES (?, 1)
			ON CONFLICT DO UPDATE SET epoch = epoch + 1 RETURNING epoch`, name).Scan(&lease.Epoch)
	})
	if err == nil {
		s.epochs[name] = lease.Epoch
	}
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
	err := s.transact(func() error {
		for _, r := range group {
			if r.err = s.apply(r.change); r.err != nil && !errors.Is(r.err, store.ErrFenced) {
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

func (s *Store) apply(change store.Change) error {
	if err := s.check(change.Lease); err != nil {
		return err
	}
	for _, r := range change.Deletes {
		if _, err := s.deleteRange.Exec(r.From, r.To); err != nil {
			return err
		}
	}
	arguments := make([]any, 0, 2*manyRows)
	for rest := change.Puts; len(rest) > 0; {
		// The driver holds a copy of each value until the statement ends.
		count := 0
		for bytes := 0; count < min(len(rest), manyRows) && bytes < manyBytes; count++ {
			arguments, bytes = append(arguments, rest[count].Key, rest[count].Value), bytes+len(rest[count].Value)
		}
		if _, err := s.put[count-1].Exec(arguments...); err != nil {
			return err
		}
		arguments, rest = arguments[:0], rest[count:]
	}
	return nil
}

func (s *Store) check(lease store.Lease) error {
	epoch, known := s.epochs[lease.Name]
	if !known {
		err := s.writer.QueryRowContext(forever, `SELECT coalesce(max(epoch), -1) FROM leases WHERE name = ?`, lease.Name).Scan(&epoch)
		if err != nil {
			return err
		}
	}
	if epoch != lease.Epoch {
		return store.ErrFenced
	}
	return nil
}

// transact needs s.writing.
func (s *Store) transact(work func() error) error {
	_, err := s.begin.Exec()
	if err == nil {
		err = work()
	}
	if err == nil {
		_, err = s.commit.Exec()
	}
	if err != nil {
		_, _ = s.rollBack.Exec() // some failures have rolled back already
		return fmt.Errorf("cannot write to the disk at %s: %w", s.dir, err)
	}
	return nil
}
