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
)

type work func(context.Context, *pgx.Conn) error

// within bounds a call. Only a renewal may outlast the term, which it is there to extend.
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

func (s *Store) borrow(ctx context.Context, dog *watchdog, pool *pgxpool.Pool, do work) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	line := lineOf(conn.Conn())
	line.dog.Store(dog)
	err = do(ctx, conn.Conn())
	line.dog.Store(nil)
	if conn.Conn().IsClosed() {
		conn.Hijack() // or the pool would wait for a goodbye over a dead link
	} else if sqlState(err) != readOnly {
		return err
	}
	// The others lead to the same server, which has gone or become a standby.
	s.pool.Reset()
	s.renewals.Reset()
	return err
}

// call runs one procedure, and stores its answer if it has one.
func (s *Store) call(answer any, statement string, arguments ...any) error {
	if err := s.fence(); err != nil {
		return err
	}
	return s.use(s.pool, s.timeout, func(ctx context.Context, conn *pgx.Conn) error {
		if answer != nil {
			return conn.QueryRow(ctx, statement, arguments...).Scan(answer)
		}
		_, err := conn.Exec(ctx, statement, arguments...)
		return err
	})
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// passing is an ErrAway in words of its own.
type passing struct{ error }

func (e passing) Unwrap() []error { return []error{e.error, ErrAway} }

func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	if unknown, ok := errors.AsType[passwordError](err); ok {
		return fmt.Errorf("cannot read the password for %s: %w", s.where, unknown)
	}
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			return passing{fmt.Errorf("%s cannot be reached: it gave no answer in time", s.where)}
		}
		if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
			err = failed.Unwrap()
		}
		// There is a line for each try: with TLS and without, and at each address.
		lines := strings.Split(err.Error(), "\n")
		return passing{fmt.Errorf("%s cannot be reached: %s", s.where, strings.TrimSpace(lines[len(lines)-1]))}
	}
	switch class := refusal.Code[:min(2, len(refusal.Code))]; {
	case class == "28":
		return fmt.Errorf("%s refused the login; check the user and the password: %w", s.where, refusal)
	case refusal.Code == noDatabase:
		return fmt.Errorf("%s does not exist; create the database, or correct its name: %w", s.where, refusal)
	case class == "08" || class == "57":
		return passing{fmt.Errorf("%s cannot be reached: %w", s.where, refusal)}
	case class == "40" || class == "53" || class == "55" || class == "58" || refusal.Code == readOnly:
		return passing{fmt.Errorf("%s cannot serve Ferry for now: %w", s.where, refusal)}
	}
	return fmt.Errorf("%s refused: %w", s.where, refusal)
}
