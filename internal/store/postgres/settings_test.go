package postgres_test

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

type decision struct {
	// value is the least safe one that a running server can be given, if there is any.
	value string
	// session is what Ferry's commits run with in its place. refusal is in Ferry's error.
	session, refusal string
	// why is for a setting that Ferry leaves alone.
	why string
}

// decisions has the settings that bear on whether a commit lasts. Those that govern the
// waits for a standby are tried in TestNothingThatTheStandbyLacksIsActedOn too.
var decisions = map[string]decision{
	"fsync":                         {value: "off", refusal: "set fsync = on"},
	"zero_damaged_pages":            {value: "on", refusal: "set zero_damaged_pages = off"},
	"default_transaction_read_only": {value: "on", refusal: "default_transaction_read_only"},

	"synchronous_commit":            {value: "off", session: "on"},
	"statement_timeout":             {value: "1min", session: "0"},
	"client_min_messages":           {value: "error", session: "warning"},
	"default_transaction_isolation": {value: "serializable", session: "read committed"},

	"synchronous_standby_names":           {why: "empty is a lone server, or a standby that may lag, which the witnesses notice"},
	"full_page_writes":                    {value: "off", why: "right on a file system that never tears a page, which no client can see"},
	"data_sync_retry":                     {why: "right on a kernel that keeps what it failed to write, which no client can see"},
	"wal_sync_method":                     {value: "open_sync", why: "each method syncs"},
	"wal_level":                           {why: "even minimal survives a crash"},
	"commit_delay":                        {value: "1000", why: "the answer still follows the sync"},
	"wal_writer_delay":                    {value: "10s", why: "only renewals do not wait for the log"},
	"wal_sender_timeout":                  {value: "1s", why: "commits go on waiting for a standby that has been dropped"},
	"recovery_min_apply_delay":            {value: "1h", why: "a promotion applies all that was received"},
	"ignore_checksum_failure":             {value: "on", why: "messages and journals have checksums of their own"},
	"restart_after_crash":                 {value: "off", why: "the database is away for longer"},
	"exit_on_error":                       {value: "on", why: "a session that ends leaves its commit in doubt, and that is fenced"},
	"idle_session_timeout":                {value: "1min", why: "as exit_on_error"},
	"client_connection_check_interval":    {value: "1s", why: "as exit_on_error"},
	"lock_timeout":                        {value: "1min", why: "it undoes the commit, and the wait for a standby is no lock"},
	"idle_in_transaction_session_timeout": {value: "1min", why: "only a backup or a restore has an open transaction, and sets its own"},
}

func TestEachSettingThatBearsOnDurabilityIsHarmlessHandledOrRefused(t *testing.T) {
	t.Parallel()
	server := pgpeer.Private(t)
	url := server.URL(t)
	open(t, url, long)
	plain := pgpeer.Connect(t, url+"&default_transaction_read_only=off")
	// The trigger sees the settings as Ferry's commit has them.
	must(plain.Exec(t.Context(), `CREATE TABLE seen (name text, value text);
		CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO seen VALUES (encode(NEW.key, 'escape'), current_setting(encode(NEW.key, 'escape'))); RETURN NEW; END $$;
		CREATE TRIGGER see BEFORE INSERT ON ferry_entries FOR EACH ROW WHEN (position('/' IN NEW.key) = 0) EXECUTE FUNCTION see()`))
	for name, d := range decisions {
		var usual string
		if check(plain.QueryRow(t.Context(), `SELECT current_setting($1)`, name).Scan(&usual)); d.value == "" {
			continue
		}
		server.Set(t, name, d.value)
		s, err := postgres.Open(url, nil, long)
		if d.refusal != "" {
			wantWords(t, err, d.refusal)
			wantWords(t, postgres.Check(url, nil, long), d.refusal)
		} else {
			check(errors.Join(err, commit(s, name), s.Close()))
			var got string
			check(plain.QueryRow(t.Context(), `SELECT value FROM seen WHERE name = $1`, name).Scan(&got))
			if want := cmp.Or(d.session, d.value); got != want {
				t.Errorf("%s is %s for a commit, want %s", name, got, want)
			}
		}
		server.Set(t, name, usual)
	}
}

func TestAnUnloggedTableIsRefusedAtEachConnect(t *testing.T) {
	url := pgpeer.URL(t)
	s := open(t, url, long)
	must(pgpeer.Connect(t, url).Exec(t.Context(), `ALTER TABLE ferry_entries SET UNLOGGED`))
	_, err := s.Renew("a", long, nil)
	if err == nil || errors.Is(err, postgres.ErrAway) || !strings.Contains(err.Error(), "ALTER TABLE ferry_entries SET LOGGED") {
		t.Errorf("got %v", err)
	}
}
