package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var errURL = errors.New("the database's URL cannot be read; write it as postgres://USER@HOST:PORT/DATABASE, and percent-encode any special character")

// passwordError is a failure to learn the password.
type passwordError struct{ error }

func (e passwordError) Unwrap() error { return e.error }

func parse(address string) (*pgxpool.Config, error) {
	// A parser's errors quote the URL, and a stray "/", "?" or "#" makes part of a
	// password pass for the host or the database.
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") ||
		strings.Contains(u.EscapedPath()+u.Fragment, "@") || u.Path == "" && strings.Contains(u.RawQuery, "@") {
		return nil, errURL
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			return nil, fmt.Errorf("the database's URL cannot be used: %w", cause)
		}
		return nil, errURL
	}
	switch wanted := u.Query().Get("target_session_attrs"); wanted {
	case "read-only", "standby", "prefer-standby":
		return nil, fmt.Errorf("the database's URL has target_session_attrs=%s, and Ferry needs the primary; remove the parameter", wanted)
	}
	return config, nil
}

// configure says how the store's connections are made and kept.
func (s *Store) configure(config *pgxpool.Config, password func() (string, error)) {
	config.ConnConfig.ConnectTimeout = s.timeout
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.ConnConfig.OnNotice = heed
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "ferry"
	}
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &line{Conn: conn}, nil
	}
	config.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) (err error) {
		if s.hosts.arrange(&c.Config); password == nil {
			return nil
		}
		if c.Password, err = password(); err != nil {
			return passwordError{err}
		}
		return nil
	}
	config.AfterConnect = s.admit
	config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
		return s.witnesses.reigns(lineOf(conn).reign), nil
	}
	// This weeds out what the server has closed. A ping that got no answer would keep
	// its place in the pool for 15 s.
	config.ShouldPing = func(_ context.Context, idle pgxpool.ShouldPingParams) bool {
		return idle.IdleDuration > time.Second && idle.Conn.PgConn().CheckConn() != nil //nolint:staticcheck // see above
	}
}

func (s *Store) admit(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if _, err := conn.Exec(ctx, session); err != nil {
		return err
	}
	server, err := inspect(ctx, conn)
	if err != nil {
		return err
	}
	return s.witnesses.examine(ctx, conn, server)
}
