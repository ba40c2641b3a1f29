package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrAway is wrapped by the errors after which trying again may help.
var ErrAway = errors.New("the database cannot be reached")

// SQLSTATE codes.
const (
	readOnly    = "25006"
	noDatabase  = "3D000"
	noSchema    = "3F000"
	deadlock    = "40P01"
	noPrivilege = "42501"
	noTable     = "42P01"
)

type work func(context.Context, *pgx.Conn) error

// within gives the context that bounds a call. Only a renewal may outlast the term, which it is there to extend.
func (s *Store) within(pool *pgxpool.Pool) context.Context {
	if pool == s.renewals {
		return context.Background()
	}
	return s.term.context()
}

// use does work on one of the pool's connections, and gives up after a silence of limit.
func (s *Store) use(pool *pgxpool.Pool, limit time.Duration, do work) error {
	ctx, dog, stop := watch(s.within(pool), limit)
	defer stop()
	return s.explain(s.borrow(ctx, dog, pool, do))
}

// repeatable is use for work that may be done twice. It hides a stale connection.
func (s *Store) repeatable(pool *pgxpool.Pool, do work) error {
	ctx, dog, stop := watch(s.within(pool), s.timeout)
	defer stop()
	broke := false
	err := s.borrow(ctx, dog, pool, func(ctx context.Context, conn *pgx.Conn) error {
		defer func() { broke = conn.IsClosed() }()
		return do(ctx, conn)
	})
	if err != nil && broke && ctx.Err() == nil {
		err = s.borrow(ctx, dog, pool, do)
	}
	return s.explain(err)
}

// borrow does work on a connection. If its host is of no use, later calls try the next host first.
func (s *Store) borrow(ctx context.Context, dog *watchdog, pool *pgxpool.Pool, do work) error {
	turns := s.hosts.turns.Load()
	err := s.lend(ctx, dog, pool, do)
	stalled := errors.Is(err, errUnconfirmed) || errors.Is(err, context.DeadlineExceeded) || err != nil && dog.fired.Load()
	if stalled {
		s.stalled.Store(true)
	}
	// pgx tries no more hosts after a standby that has yet to get the database or the password.
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	if stalled || refused && sqlState(err) != "" || errors.Is(err, ErrLost) {
		s.hosts.turn(turns)
	}
	return err
}

func (s *Store) lend(ctx context.Context, dog *watchdog, pool *pgxpool.Pool, do work) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	line := lineOf(conn.Conn())
	// A member that has lost commits still renews, or another would go on with its work unawares.
	if !line.lacking || pool == s.renewals {
		line.dog.Store(dog)
		err = do(ctx, conn.Conn())
		line.dog.Store(nil)
	}
	if line.lacking {
		err = ErrLost
	}
	if conn.Conn().IsClosed() {
		conn.Hijack() // or the pool would wait for a goodbye over a dead link
	} else if !line.lacking && !line.unconfirmed && sqlState(err) != readOnly {
		return err
	}
	// The others lead to the same server, which has gone, or may be the primary no longer.
	s.pool.Reset()
	s.renewals.Reset()
	return err
}

// call runs one procedure, and stores its answer if it has one. It confirms even one that
// has changed nothing, which may be because an unconfirmed try has done the work.
func (s *Store) call(answer any, statement string, arguments ...any) error {
	if err := s.fence(); err != nil {
		return err
	}
	return s.use(s.pool, s.timeout, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if answer != nil {
			err = conn.QueryRow(ctx, statement, arguments...).Scan(answer)
		} else {
			_, err = conn.Exec(ctx, statement, arguments...)
		}
		if err != nil {
			return err
		}
		return s.confirm(ctx, conn)
	})
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// transient is an ErrAway in words of its own.
type transient struct{ error }

func (e transient) Unwrap() []error { return []error{e.error, ErrAway} }

func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	if unknown, ok := errors.AsType[passwordError](err); ok {
		return fmt.Errorf("cannot read the password for %s: %w", s.where, unknown)
	}
	if setUp, ok := errors.AsType[unfit](err); ok {
		return fmt.Errorf("%s %w", s.where, setUp)
	}
	switch {
	case errors.Is(err, errUnconfirmed):
		return transient{fmt.Errorf("%s %w", s.where, errUnconfirmed)}
	case errors.Is(err, ErrLost):
		return transient{fmt.Errorf("%s %w, as a standby does that lagged when it was promoted; bring back the server that has them, "+
			"or restart every member to go on without them, which loses the messages that they stored and repeats those that they removed", s.where, ErrLost)}
	}
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			return transient{fmt.Errorf("%s cannot be reached: it gave no answer in time", s.where)}
		}
		if errors.Is(err, pgconn.ErrReadOnlyConnection) {
			return transient{fmt.Errorf("%s has no primary that can be reached, only a standby or a read-only server; "+
				"promote it, name the primary in the URL, or turn default_transaction_read_only off", s.where)}
		}
		if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
			err = failed.Unwrap()
		}
		// There is a line for each try: with TLS and without, and at each address.
		lines := strings.Split(err.Error(), "\n")
		return transient{fmt.Errorf("%s cannot be reached: %s", s.where, strings.TrimSpace(lines[len(lines)-1]))}
	}
	switch class := refusal.Code[:min(2, len(refusal.Code))]; {
	case class == "28":
		return fmt.Errorf("%s refused the login; check the user and the password: %w", s.where, refusal)
	case refusal.Code == noDatabase:
		return fmt.Errorf("%s does not exist; create the database, or correct its name: %w", s.where, refusal)
	case class == "08" || class == "57":
		return transient{fmt.Errorf("%s cannot be reached: %w", s.where, refusal)}
	case class == "40" || class == "53" || class == "55" || class == "58" || refusal.Code == readOnly:
		return transient{fmt.Errorf("%s cannot serve Ferry for now: %w", s.where, refusal)}
	}
	return fmt.Errorf("%s refused: %w", s.where, refusal)
}
