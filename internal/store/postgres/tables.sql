CREATE TABLE ferry_format (version integer PRIMARY KEY);

-- Most rows live for moments. So they are not compressed, and vacuum comes early
-- and never shortens the file, which would lock the table.
CREATE TABLE ferry_entries (key bytea PRIMARY KEY, value bytea) WITH (
	fillfactor = 85, toast_tuple_target = 8160,
	autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000,
	autovacuum_vacuum_cost_limit = 2000, vacuum_truncate = false,
	toast.autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_threshold = 2000,
	toast.autovacuum_vacuum_cost_limit = 2000, toast.vacuum_truncate = false);
ALTER TABLE ferry_entries ALTER value SET STORAGE EXTERNAL;

-- Neither leases nor posts are ever deleted, so that no epoch comes twice.
CREATE TABLE ferry_leases (
	name text COLLATE "C" PRIMARY KEY,
	epoch bigint NOT NULL,
	post text COLLATE "C"
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX ON ferry_leases (post);

CREATE TABLE ferry_posts (
	name text COLLATE "C" PRIMARY KEY,
	epoch bigint NOT NULL DEFAULT 0,
	holder text NOT NULL DEFAULT '',
	member text NOT NULL DEFAULT '',
	pinned text NOT NULL DEFAULT '',
	removed boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX ON ferry_posts (name) WHERE NOT removed;

CREATE TABLE ferry_members (
	name text COLLATE "C" PRIMARY KEY,
	token text NOT NULL,
	renewed timestamptz NOT NULL,
	expires timestamptz NOT NULL,
	has_left boolean NOT NULL,
	note bytea
) WITH (fillfactor = 20, vacuum_truncate = false);

-- Each is a key, a zero byte and a value.
CREATE TABLE ferry_bans (put bytea PRIMARY KEY, made timestamptz NOT NULL) WITH (vacuum_truncate = false);
CREATE INDEX ON ferry_bans (made);
