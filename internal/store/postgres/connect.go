package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// session overrides what a server or a role may have set. The procedures need a new
// snapshot for each statement. A plan is kept while a table grows from nothing, so it
// must use the index whatever the statistics say. The rest has the server drop the
// connections of a member that is gone.
const session = `SET default_transaction_isolation = 'read committed';
	SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
	SET jit = off; SET max_parallel_workers_per_gather = 0;
	SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_user_timeout = 60000`

var errURL = errors.New("the database's URL cannot be read; write it as postgres://USER@HOST:PORT/DATABASE, and percent-encode any special character")

// passwordError is a failure to learn the password.
type passwordError struct{ error }

func (e passwordError) Unwrap() error { return e.error }

func configure(address string, password func() (string, error), timeout time.Duration) (*pgxpool.Config, error) {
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
	config.ConnConfig.ConnectTimeout = timeout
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
	if password != nil {
		config.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) (err error) {
			if c.Password, err = password(); err != nil {
				return passwordError{err}
			}
			return nil
		}
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, err := conn.Exec(ctx, session)
		return err
	}
	// This weeds out what the server has closed. A ping that got no answer would keep
	// its place in the pool for 15 s.
	config.ShouldPing = func(_ context.Context, idle pgxpool.ShouldPingParams) bool {
		return idle.IdleDuration > time.Second && idle.Conn.PgConn().CheckConn() != nil //nolint:staticcheck // see above
	}
	return config, nil
}

func describe(c *pgx.ConnConfig) string {
	return fmt.Sprintf("the database %q at %s", c.Database, net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))))
}
