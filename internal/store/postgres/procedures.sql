-- Each write is one procedure that commits by itself. A plain statement would keep
-- its locks until the client's Sync came and the answer was sent, which a frozen
-- client can put off for good.
--
-- Locks are taken in this order, and within a table by name: ferry_format (to add
-- or remove posts), members, posts, leases, the bans' advisory lock ("FERB"), entries.

CREATE FUNCTION ferry_sync() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;
END $$;

CREATE FUNCTION ferry_alive(m ferry_members) RETURNS boolean LANGUAGE sql AS $$
	SELECT NOT m.has_left AND m.expires > clock_timestamp()
$$;

-- A long delete sends a word now and then, so that its client goes on waiting.
CREATE FUNCTION ferry_progress() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
	tick text := floor(extract(epoch FROM clock_timestamp()) * 5);
BEGIN
	IF current_setting('ferry.tick', true) IS DISTINCT FROM tick THEN
		PERFORM set_config('ferry.tick', tick, true);
		RAISE INFO 'deleting';
	END IF;
	RETURN true;
END $$;

CREATE FUNCTION ferry_delete(froms bytea[], tos bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	r record;
	slow timestamptz := clock_timestamp() + interval '100 ms';
BEGIN
	FOR r IN SELECT unnest(froms) AS low, unnest(tos) AS high LOOP
		DELETE FROM ferry_entries WHERE key >= r.low AND key < r.high AND (clock_timestamp() < slow OR ferry_progress());
	END LOOP;
END $$;

CREATE FUNCTION ferry_empty(froms bytea[], tos bytea[]) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1 .. coalesce(cardinality(froms), 0) LOOP
		PERFORM FROM ferry_entries WHERE key >= froms[i] AND key < tos[i] ORDER BY key LIMIT 1;
		IF FOUND THEN
			RETURN false;
		END IF;
	END LOOP;
	RETURN true;
END $$;

-- The caller has locked the posts. This waits for the commits in flight under them.
CREATE FUNCTION ferry_vacate(posts text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM FROM ferry_leases WHERE post = ANY (posts) ORDER BY name FOR UPDATE;
	UPDATE ferry_leases SET epoch = epoch + 1 WHERE post = ANY (posts);
	UPDATE ferry_posts SET epoch = epoch + 1, holder = '' WHERE name = ANY (posts);
END $$;

-- The caller has locked ferry_format.
CREATE FUNCTION ferry_add(posts text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	UPDATE ferry_posts SET removed = false, member = '', pinned = '' WHERE name = ANY (posts) AND removed;
	INSERT INTO ferry_posts (name) SELECT unnest(posts) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION ferry_present(posts text[]) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
	RETURN ARRAY(SELECT name FROM ferry_posts WHERE name = ANY (posts) AND NOT removed);
END $$;

-- The leases come sorted, and no key is put twice.
CREATE PROCEDURE ferry_commit(leases text[], epochs bigint[], singles bytea[], froms bytea[], tos bytea[],
	keys bytea[], contents bytea[], large_key bytea, large bytea, bannable bytea[], INOUT done boolean DEFAULT false) LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1 .. cardinality(leases) LOOP
		PERFORM FROM ferry_leases WHERE name = leases[i] AND epoch = epochs[i] FOR SHARE;
		IF NOT FOUND THEN
			ROLLBACK;
			RETURN;
		END IF;
	END LOOP;
	IF bannable IS NOT NULL THEN
		PERFORM pg_advisory_xact_lock_shared(x'46455242'::bigint);
		IF EXISTS (SELECT FROM ferry_bans WHERE put = ANY (bannable)) THEN
			ROLLBACK;
			RETURN;
		END IF;
	END IF;
	IF singles IS NOT NULL THEN
		DELETE FROM ferry_entries WHERE key = ANY (singles);
	END IF;
	IF froms IS NOT NULL THEN
		PERFORM ferry_delete(froms, tos);
	END IF;
	INSERT INTO ferry_entries SELECT unnest(keys), unnest(contents)
		ON CONFLICT (key) DO UPDATE SET value = excluded.value;
	IF large IS NOT NULL THEN
		INSERT INTO ferry_entries VALUES (large_key, large) ON CONFLICT (key) DO UPDATE SET value = excluded.value;
	END IF;
	PERFORM ferry_sync();
	COMMIT;
	done := true;
END $$;

-- This waits for the commits that have already looked for a ban.
CREATE PROCEDURE ferry_ban(banned bytea) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_advisory_xact_lock(x'46455242'::bigint);
	DELETE FROM ferry_bans WHERE made < now() - interval '1 day';
	INSERT INTO ferry_bans VALUES (banned, now()) ON CONFLICT (put) DO UPDATE SET made = now();
	PERFORM ferry_sync();
	COMMIT;
END $$;

-- The leases come sorted.
CREATE PROCEDURE ferry_fence(leases text[], epochs bigint[]) LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1 .. cardinality(leases) LOOP
		UPDATE ferry_leases SET epoch = epoch + 1 WHERE name = leases[i] AND epoch = epochs[i];
	END LOOP;
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_acquire(lease text, under text, me text, INOUT given bigint DEFAULT 0) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM FROM ferry_posts WHERE name = under AND holder = me FOR SHARE;
	IF FOUND OR under IS NULL THEN
		INSERT INTO ferry_leases AS l VALUES (lease, 1, under)
			ON CONFLICT (name) DO UPDATE SET epoch = l.epoch + 1, post = coalesce(under, l.post)
			RETURNING epoch INTO given;
	END IF;
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_renew(who text, me text, microseconds bigint, said bytea, INOUT survey json DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
	entered boolean;
BEGIN
	INSERT INTO ferry_members AS m
		VALUES (who, me, clock_timestamp(), clock_timestamp() + microseconds * interval '1 microsecond', false, said)
		ON CONFLICT (name) DO UPDATE SET token = me, renewed = excluded.renewed, expires = excluded.expires, has_left = false, note = said
		WHERE m.token = me OR NOT ferry_alive(m);
	entered := FOUND;
	SET LOCAL synchronous_commit = off;
	COMMIT;
	IF entered THEN
		SELECT json_build_object(
			'Members', (SELECT json_agg(json_build_object('Name', name, 'Token', token, 'Alive', ferry_alive(m), 'Left', has_left,
				'Silent', (greatest(0, extract(epoch FROM clock_timestamp() - renewed)) * 1e9)::bigint,
				'Note', encode(note, 'base64')) ORDER BY name) FROM ferry_members m),
			'Posts', (SELECT json_agg(p ORDER BY name) FROM
				(SELECT name, epoch, holder, member, pinned FROM ferry_posts WHERE NOT removed) p))
		INTO survey;
	END IF;
	SET LOCAL synchronous_commit = off; -- reading may have pruned a page
	COMMIT;
END $$;

CREATE PROCEDURE ferry_leave(me text) LANGUAGE plpgsql AS $$
BEGIN
	UPDATE ferry_members SET has_left = true WHERE token = me;
	PERFORM ferry_vacate(ARRAY(SELECT name FROM ferry_posts WHERE holder = me AND NOT removed ORDER BY name FOR UPDATE));
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_forget(who text) LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM ferry_members m WHERE name = who AND NOT ferry_alive(m);
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_add_posts(posts text[], rivals text[]) LANGUAGE plpgsql AS $$
BEGIN
	IF NOT posts <@ ferry_present(posts) THEN
		PERFORM FROM ferry_format FOR UPDATE;
		IF cardinality(ferry_present(rivals)) = 0 THEN
			PERFORM ferry_add(posts);
		END IF;
	END IF;
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_claim(wanted text, seen bigint, pin text, me text, INOUT done boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
	held_by text;
	who text;
BEGIN
	SELECT holder INTO held_by FROM ferry_posts WHERE name = wanted AND epoch = seen AND NOT removed FOR UPDATE;
	SELECT name INTO who FROM ferry_members m WHERE token = me AND ferry_alive(m);
	done := held_by IS NOT NULL AND who IS NOT NULL
		AND (held_by = me OR NOT EXISTS (SELECT FROM ferry_members m WHERE token = held_by AND ferry_alive(m)));
	IF done THEN
		PERFORM ferry_vacate(ARRAY[wanted]);
		UPDATE ferry_posts SET holder = me, member = who, pinned = pin WHERE name = wanted;
	END IF;
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_release(held text, me text) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM ferry_vacate(ARRAY(SELECT name FROM ferry_posts WHERE name = held AND holder = me FOR UPDATE));
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_pin(wanted text, pin text) LANGUAGE plpgsql AS $$
BEGIN
	UPDATE ferry_posts SET pinned = pin WHERE name = wanted AND NOT removed;
	PERFORM ferry_sync();
	COMMIT;
END $$;

CREATE PROCEDURE ferry_reshape(olds text[], added text[], dropped text[], empty_froms bytea[], empty_tos bytea[],
	discard_froms bytea[], discard_tos bytea[], INOUT done boolean DEFAULT false) LANGUAGE plpgsql AS $$
BEGIN
	IF ferry_empty(empty_froms, empty_tos) THEN
		PERFORM FROM ferry_format FOR UPDATE;
		IF olds <@ ferry_present(olds) AND cardinality(ferry_present(added)) = 0 THEN
			PERFORM FROM ferry_posts WHERE name = ANY (olds) ORDER BY name FOR UPDATE;
			PERFORM ferry_vacate(olds);
			done := ferry_empty(empty_froms, empty_tos);
		END IF;
	END IF;
	IF NOT done THEN
		ROLLBACK;
		RETURN;
	END IF;
	UPDATE ferry_posts SET removed = true WHERE name = ANY (dropped);
	PERFORM ferry_add(added);
	PERFORM ferry_delete(discard_froms, discard_tos);
	PERFORM ferry_sync();
	COMMIT;
END $$;
