package sqlite

import (
	"errors"
	"slices"

	codes "modernc.org/sqlite/lib"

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
	err := s.transact(func() (int64, error) {
		return 0, s.writer.QueryRowContext(forever, `INSERT INTO leases VALUES (?, 1)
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
	err := s.transact(func() (messages int64, err error) {
		for _, r := range group {
			if r.err = s.apply(r.change); r.err == nil {
				messages += r.change.Messages
			} else if !errors.Is(r.err, store.ErrFenced) {
				return 0, r.err
			}
		}
		return messages, nil
	})
	switch {
	case err == nil:
		if slices.ContainsFunc(group, func(r *request) bool { return r.change.Erase }) {
			s.unerased = true
			s.emptyLog()
		}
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
	if change.Erase {
		if _, err := s.writer.ExecContext(forever, `PRAGMA secure_delete = ON`); err != nil {
			return err
		}
		defer func() { _, _ = s.writer.ExecContext(forever, `PRAGMA secure_delete = OFF`) }()
	}
	for _, r := range change.Deletes {
		if _, err := s.deleteRange.Exec(r.From, r.To); err != nil {
			return err
		}
	}
	arguments := make([]any, 0, 2*manyRows)
	for rest := change.Puts; len(rest) > 0; {
		// The driver holds a copy of each value until the statement ends.
		count, bytes := 0, 0
		for ; count < min(len(rest), manyRows) && bytes < manyBytes; count++ {
			arguments, bytes = append(arguments, rest[count].Key, rest[count].Value), bytes+len(rest[count].Value)
		}
		if _, err := s.put[count-1].Exec(arguments...); err != nil {
			return err
		}
		s.slack.Add(-store.Usage{Messages: int64(count), Bytes: int64(bytes)}.OnDisk()) // until it is measured again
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

// transact commits what work does. That says how many messages it has stored, and may run twice. It needs s.writing.
func (s *Store) transact(work func() (messages int64, err error)) error {
	if err := s.withRoom(func() error { return s.transactOnce(work) }); err != nil {
		return s.failure("write to", err)
	}
	s.publishTally()
	return nil
}

func (s *Store) transactOnce(work func() (messages int64, err error)) error {
	var messages int64
	_, err := s.begin.Exec()
	if err == nil {
		messages, err = work()
	}
	next := Tally{Commits: s.tally.Commits + 1, Messages: s.tally.Messages + messages}
	if err == nil {
		_, err = s.setTally.Exec(sealed(next))
	}
	if err == nil {
		_, err = s.commit.Exec()
	}
	if err != nil {
		_, _ = s.rollBack.Exec() // some failures have rolled back already
		return err
	}
	s.tally.Tally = next
	return nil
}

// withRoom tries a write again if the disk is full, with the room that the reserve and the log had. Free
// leaves that room out, so no new message takes it. It needs s.writing.
func (s *Store) withRoom(write func() error) error {
	err := write()
	if codeOf(err) != codes.SQLITE_FULL {
		return err
	}
	s.slack.Add(-s.reserved)
	s.cutReserve(0)
	s.emptyLog()
	return write()
}
