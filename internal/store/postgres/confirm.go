package postgres

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferry/ferry/internal/store"
)

// PostgreSQL commits on its own disk, and then waits for its synchronous standby. If that
// wait is cancelled, or the session or the server ends, the commit stands and every
// session sees it, though a promotion would undo it. So a commit counts only if its wait
// ran to the end. The log is one sequence, so that vouches for every earlier commit too.

var errUnconfirmed = errors.New("has a synchronous standby that does not confirm commits; start the standby, or take it out of synchronous_standby_names")

// heed catches a cancelled wait, which is only a warning before a report of success. Its
// code is that of any warning and its text may be translated, so it is known by its origin.
func heed(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		unwrap(conn).unconfirmed = true
	}
}

// apply makes one commit, with a witness. done is false if a lease is stale or a put has a tombstone.
func (s *Store) apply(ctx context.Context, conn *pgx.Conn, c commit) (done bool, err error) {
	names, epochs := leaseColumns(c.leases)
	froms, tos := rangeColumns(c.ranges)
	line, w := lineOf(conn), s.witnesses.take()
	err = conn.QueryRow(ctx, `CALL ferry_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`, names, epochs, c.singles, froms, tos,
		append(c.keys, []byte(w.key)), append(c.values, w.value()), []byte(c.large.Key), c.large.Value, c.tombstones).Scan(&done)
	if !conn.IsClosed() {
		defer s.witnesses.free(w)
	}
	switch {
	case err != nil || !done:
		return false, err
	case line.unconfirmed:
		return false, errUnconfirmed
	}
	return true, s.witnesses.note(w, line.reign)
}

// confirm returns once the standby has all that this connection has written or seen.
func (s *Store) confirm(ctx context.Context, conn *pgx.Conn) error {
	if lineOf(conn).unconfirmed {
		return errUnconfirmed
	}
	_, err := s.apply(ctx, conn, commit{})
	return err
}

// needsConfirming says whether a read may rest on a commit that the standby lacks.
func needsConfirming(r store.Range, found bool) bool {
	switch kind, _, _ := strings.Cut(r.From, "/"); kind {
	case "part", "row", "run", "suspects":
		// Only the holder of their lease reads these. Acquire has confirmed what came
		// before it, and fence confirms what is in doubt since.
		return false
	case "cluster":
		return false // names are read under a lease too, and terms are checked by their digest
	case "once":
		return found // a key that is missing here is missing on the standby, or has expired
	}
	return true
}

// probe tells a standby that is down from a server that is silent, once a call has stalled.
// It has the server end the wait in time to say so, and fails until a commit gets through.
func (s *Store) probe(pool *pgxpool.Pool) error {
	if !s.stalled.Load() {
		return nil
	}
	return s.repeatable(pool, func(ctx context.Context, conn *pgx.Conn) error {
		if lineOf(conn).lacking {
			s.stalled.Store(false) // and no commit may hide what it lacks
			return nil
		}
		if _, err := conn.Exec(ctx, `SET statement_timeout = `+strconv.FormatInt((s.timeout*3/4).Milliseconds(), 10)); err != nil {
			return err
		}
		err := s.confirm(ctx, conn)
		if err == nil {
			s.stalled.Store(false)
		}
		_, unset := conn.Exec(ctx, `SET statement_timeout = 0`)
		return cmp.Or(err, unset)
	})
}
