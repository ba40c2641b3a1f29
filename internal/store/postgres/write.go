package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// A commit gets the timeout once more for each of these, for the server's work.
const bytesPerTimeout, rowsPerTimeout = 4 << 20, 10_000

// Acquire implements store.Backend.
func (s *Store) Acquire(name string) (store.Lease, error) { return s.acquire(name, nil) }

// AcquireUnder is Acquire, but gives store.ErrFenced unless this process holds the
// assignment. The lease then belongs to the assignment, and ends whenever that changes hands.
func (s *Store) AcquireUnder(assignment, lease string) (store.Lease, error) {
	return s.acquire(lease, &assignment)
}

func (s *Store) acquire(name string, assignment *string) (store.Lease, error) {
	lease := store.Lease{Name: name}
	err := s.call(&lease.Epoch, `CALL ferry_acquire($1, $2, $3)`, name, assignment, s.token)
	if err == nil && lease.Epoch == 0 {
		err = store.ErrFenced
	}
	return lease, err
}

// Commit implements store.Backend. If its outcome is unknown, the lease ends.
func (s *Store) Commit(change store.Change) error { return s.CommitAll([]store.Change{change}) }

// CommitAll applies several changes in their order, each under its own lease, all
// or none. It gives store.ErrFenced if any lease is stale.
func (s *Store) CommitAll(changes []store.Change) error {
	if err := s.fence(); err != nil || len(changes) == 0 {
		return err
	}
	c := merge(changes)
	rows := len(c.keys) + len(c.singles) + len(c.ranges)
	limit := s.timeout * time.Duration(1+c.bytes/bytesPerTimeout+rows/rowsPerTimeout)
	var done bool
	err := s.use(s.pool, limit, func(ctx context.Context, conn *pgx.Conn) (err error) {
		for {
			if done, err = s.apply(ctx, conn, c); mayHaveLanded(err) {
				s.doubt(c.leases)
			}
			if sqlState(err) != deadlock { // which two leases can meet over keys that they share
				return err
			}
		}
	})
	if err == nil && !done {
		return store.ErrFenced
	}
	s.wrote(c.bytes + rowBytes*rows)
	return err
}

// mayHaveLanded counts in a shutdown and a cancel, which can come just after the commit.
func mayHaveLanded(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.SeverityUnlocalized != "ERROR" || strings.HasPrefix(refusal.Code, "57")
	}
	// pgx also calls a closed connection safe when it closed while waiting for the answer.
	return err != nil && (!pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed))
}

func (s *Store) doubt(leases []store.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range leases {
		s.doubts[lease] = true
	}
}

// fence settles the commits in doubt: once it has returned, each has landed, on the standby
// too, or never will. Callers do not queue for it, so that each fails within its own timeout.
func (s *Store) fence() error {
	if err := s.probe(s.pool); err != nil {
		return err
	}
	s.mu.Lock()
	leases := slices.Collect(maps.Keys(s.doubts))
	s.mu.Unlock()
	if len(leases) == 0 {
		return nil
	}
	names, epochs := leaseColumns(leases)
	err := s.repeatable(s.pool, func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `CALL ferry_fence($1, $2)`, names, epochs); err != nil {
			return err
		}
		return s.confirm(ctx, conn)
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range leases {
		delete(s.doubts, lease)
	}
	return nil
}

// leaseColumns sorts the leases into the order in which they are locked.
func leaseColumns(leases []store.Lease) (names []string, epochs []int64) {
	slices.SortFunc(leases, func(a, b store.Lease) int { return cmp.Compare(a.Name, b.Name) })
	names = make([]string, 0, len(leases)) // nil would be NULL
	for _, lease := range leases {
		names, epochs = append(names, lease.Name), append(epochs, lease.Epoch)
	}
	return names, epochs
}

func rangeColumns(ranges []store.Range) (froms, tos [][]byte) {
	for _, r := range ranges {
		froms, tos = append(froms, []byte(r.From)), append(tos, []byte(r.To))
	}
	return froms, tos
}

// mayHaveTombstone is true of the puts that record a transaction's key. Only those are checked.
func mayHaveTombstone(put store.Put) bool { return strings.HasPrefix(put.Key, schema.Once) }

// Tombstone makes every commit with this put fail as fenced, for a day. Once it has returned,
// such a commit has landed or never will, whichever process sent it.
func (s *Store) Tombstone(put store.Put) error {
	return s.call(nil, `CALL ferry_ban($1)`, tombstoneOf(put))
}

func tombstoneOf(put store.Put) []byte { return slices.Concat([]byte(put.Key), []byte{0}, put.Value) }
