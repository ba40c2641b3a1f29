package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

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
