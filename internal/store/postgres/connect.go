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

// session overrides what a server, a database, a role or the URL may have set, and what a
// reload may set later.
//
// A commit waits for the disks of the primary and of any synchronous standby, for as long
// as Ferry chooses, and the warning of a cancelled wait must arrive. The procedures need a
// new snapshot for each statement. A plan is kept while a table grows from nothing, so it
// must use the index whatever the statistics say. The rest has the server drop the
// connections of a member that is gone.
const session = `SET statement_timeout = 0; SET client_min_messages = warning;
	SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
	SET default_transaction_isolation = 'read committed';
	SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
	SET jit = off; SET max_parallel_workers_per_gather = 0;
	SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_user_timeout = 60000`

// unfit is a set-up that loses commits, and that no session can override.
type unfit string

func (u unfit) Error() string { return string(u) }

// inspect refuses an unfit server, and gives what tells it from others and from its own earlier runs.
func inspect(ctx context.Context, conn *pgx.Conn) (server string, err error) {
	var syncs, zeroes bool
	var unlogged *string
	err = conn.QueryRow(ctx, `SELECT extract(epoch FROM pg_postmaster_start_time())::text,
		current_setting('fsync')::boolean, current_setting('zero_damaged_pages')::boolean,
		(SELECT min(relname::text) FROM pg_class WHERE relpersistence = 'u' AND oid = ANY (ARRAY(SELECT to_regclass(quote_ident(current_schema()) || '.ferry_' || name)::oid
			FROM unnest('{format, entries, leases, posts, members, bans}'::text[]) AS name)))`).Scan(&server, &syncs, &zeroes, &unlogged)
	switch {
	case err != nil:
		return "", err
	case !syncs:
		return "", unfit("has fsync = off, so a power cut would lose what it has confirmed; set fsync = on")
	case zeroes:
		return "", unfit("has zero_damaged_pages = on, so it would drop damaged messages unnoticed; set zero_damaged_pages = off")
	case unlogged != nil:
		return "", unfit("has " + *unlogged + " as an unlogged table, which a crash or a promotion empties; run ALTER TABLE " + *unlogged + " SET LOGGED")
	}
	return server, nil
}
