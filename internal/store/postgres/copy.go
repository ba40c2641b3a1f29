package postgres

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/store"
)

// ErrExists refuses to replace a store.
var ErrExists = errors.New("there is a store already")

// copyPatience is added to the timeout, since the other end of a copy is a disk.
const copyPatience = time.Minute

// A copy is the one open transaction, so the server ends it if its client stalls.
const copySettings = `SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '2min'`

// stopped is a failure of the caller's, and not the database's.
type stopped struct{ error }

func (s *Store) copying(ctx context.Context, options pgx.TxOptions, do func(context.Context, pgx.Tx) error) error {
	if err := s.fence(); err != nil {
		return err
	}
	watched, dog, stop := watch(ctx, s.timeout+copyPatience)
	defer stop()
	err := s.borrow(watched, dog, s.pool, func(ctx context.Context, conn *pgx.Conn) error {
		err := pgx.BeginTxFunc(ctx, conn, options, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, copySettings); err != nil {
				return err
			}
			return do(ctx, tx)
		})
		if err != nil || options.AccessMode == pgx.ReadOnly {
			return err
		}
		return s.confirm(ctx, conn)
	})
	if own, is := errors.AsType[stopped](err); is {
		return own.error
	} else if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return s.explain(err)
}

// Snapshot visits every entry and gives the names of the assignments, as they are at one
// moment. Members go on meanwhile. A value lasts only until visit returns.
func (s *Store) Snapshot(ctx context.Context, visit func(store.Put) error) (assignments []string, err error) {
	err = s.copying(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(ctx context.Context, tx pgx.Tx) error {
		// Before the snapshot is taken, which would not outlast Replace's TRUNCATE.
		if _, err := tx.Exec(ctx, `LOCK ferry_entries IN ACCESS SHARE MODE`); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, `SELECT ARRAY(SELECT name FROM ferry_posts WHERE NOT removed ORDER BY name)`).Scan(&assignments); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT key, value FROM ferry_entries WHERE NOT (key >= $1 AND key < $2) ORDER BY key`,
			pgx.QueryResultFormats{pgx.BinaryFormatCode}, []byte(witnessKeys.From), []byte(witnessKeys.To))
		defer rows.Close()
		for rows.Next() {
			if err := visit(store.Put{Key: string(rows.RawValues()[0]), Value: rows.RawValues()[1]}); err != nil {
				return stopped{err}
			}
		}
		return rows.Err()
	})
	return assignments, err
}

// Replacement is what takes the place of a store.
type Replacement struct {
	// Entries has no key twice.
	Entries iter.Seq2[store.Put, error]
	// Assignments is asked after the last entry.
	Assignments func() []string
	// Kept are the keys that stay as they are.
	Kept []string
	// Expendable says which other keys may be lost. If there is one that may not, the
	// answer is ErrExists. Nil is all.
	Expendable func(key string) bool
}

// Replace changes all of the store or none of it, and only while no member is alive.
// Every lease ends, and the new assignments are unheld.
func (s *Store) Replace(ctx context.Context, r Replacement) error {
	return s.copying(ctx, pgx.TxOptions{}, func(ctx context.Context, tx pgx.Tx) error {
		// First without a lock, which would hold up a running cluster.
		if err := s.checkIdle(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `LOCK ferry_format, ferry_members, ferry_posts, ferry_leases IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		if err := s.checkIdle(ctx, tx); err != nil {
			return err
		}
		if err := s.checkExpendable(ctx, tx, r.Expendable); err != nil {
			return err
		}
		if err := replaceEntries(ctx, tx, r); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE ferry_leases SET epoch = epoch + 1;
			UPDATE ferry_posts SET epoch = epoch + 1, holder = '', removed = true`)
		if err == nil {
			_, err = tx.Exec(ctx, `SELECT ferry_add($1), ferry_sync()`, r.Assignments())
		}
		return err
	})
}

func (s *Store) checkIdle(ctx context.Context, tx pgx.Tx) error {
	var alive []string
	err := tx.QueryRow(ctx, `SELECT ARRAY(SELECT name FROM ferry_members m WHERE ferry_alive(m) ORDER BY name)`).Scan(&alive)
	if len(alive) > 0 {
		return stopped{fmt.Errorf("%s is in use by %s; stop every member first, and after a crash wait for its lease to run out", s.where, strings.Join(alive, ", "))}
	}
	return err
}

func (s *Store) checkExpendable(ctx context.Context, tx pgx.Tx, expendable func(key string) bool) (err error) {
	if expendable == nil {
		return nil
	}
	all := true
	err = scanPages(store.Range{To: "\xff"}, func(key string, _ []byte) bool {
		all = expendable(key)
		return all
	}, func(p pageRequest) ([]store.Put, error) { return p.read(ctx, tx.Conn()) })
	if !all {
		return stopped{fmt.Errorf("%w in %s", ErrExists, s.where)}
	}
	return err
}

func replaceEntries(ctx context.Context, tx pgx.Tx, r Replacement) error {
	var keys, values [][]byte
	for _, key := range r.Kept {
		keys = append(keys, []byte(key))
	}
	err := tx.QueryRow(ctx, `SELECT array_agg(key), array_agg(value) FROM ferry_entries WHERE key = ANY ($1) OR key >= $2 AND key < $3`,
		keys, []byte(witnessKeys.From), []byte(witnessKeys.To)).Scan(&keys, &values)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `TRUNCATE ferry_entries`); err != nil {
		return err
	}
	next, stop := iter.Pull2(r.Entries)
	defer stop()
	var unread error
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"ferry_entries"}, []string{"key", "value"}, pgx.CopyFromFunc(func() ([]any, error) {
		put, err, more := next()
		if unread = err; err != nil || !more {
			return nil, err
		}
		return []any{[]byte(put.Key), put.Value}, nil
	}))
	if unread != nil {
		return stopped{unread}
	} else if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `INSERT INTO ferry_entries SELECT unnest($1::bytea[]), unnest($2::bytea[])`, keys, values)
	return err
}
