package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

const (
	awaitingStandby = `FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	unconfirmed     = "synchronous standby"
)

func wantWords(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %q", err, words)
	}
}

func awaitWords(t *testing.T, words string, try func() error) {
	t.Helper()
	eventually(t, func() error {
		if err := try(); err == nil || !strings.Contains(err.Error(), words) {
			return errors.Join(err, fmt.Errorf("want %q", words))
		}
		return nil
	})
}

// waiting begins a call, and wants it to wait for a standby that is down.
func waiting(t *testing.T, primary *pgpeer.Server, call func() error) <-chan error {
	t.Helper()
	result, watcher := make(chan error, 1), pgpeer.Connect(t, primary.Maintenance())
	defer watcher.Close(context.Background())
	await(t, watcher, `SELECT count(*) = 0 `+awaitingStandby)
	go func() { result <- call() }()
	eventually(t, func() error {
		var waits bool
		if check(watcher.QueryRow(t.Context(), `SELECT count(*) = 1 `+awaitingStandby).Scan(&waits)); !waits && len(result) == 0 {
			return errors.New("it neither waits nor ends")
		}
		return nil
	})
	if len(result) > 0 {
		t.Fatalf("it did not wait for the standby, and gave %v", <-result)
	}
	return result
}

// interrupted has an operator cancel a call's wait for the standby.
func interrupted(t *testing.T, primary *pgpeer.Server, call func() error) error {
	t.Helper()
	result := waiting(t, primary, call)
	primary.Exec(t, `SELECT pg_cancel_backend(pid) `+awaitingStandby)
	return <-result
}

func get(s *postgres.Store, key string) func() error {
	return func() error { return s.Scan(store.Only(key), func(string, []byte) bool { return true }) }
}

func commit(s *postgres.Store, key string) error {
	lease, err := s.Acquire(key)
	if err != nil {
		return err
	}
	return s.Commit(put(lease, key))
}

func TestNothingThatTheStandbyLacksIsActedOn(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Synchronous(t)
	url, primary := pair.URL(t), pair.Primary
	database := must(pgx.ParseConfig(url)).Database
	// Each has a store of its own, that is connected and has met no trouble.
	type writer struct {
		*postgres.Store
		lease store.Lease
	}
	connect := func(parameters string) writer {
		s := open(t, url+parameters, long)
		return writer{s, must(s.Acquire(s.Token()))}
	}
	writers := map[string]writer{"defaults": connect("")}
	for _, level := range []string{"off", "local", "remote_write", "remote_apply"} {
		writers["URL "+level] = connect("&synchronous_commit=" + level)
	}
	writers["URL's options"] = connect("&options=-c%20synchronous_commit%3Dlocal")
	writers["no warnings"] = connect("&client_min_messages=error")
	for _, owner := range []string{"ROLE " + pgpeer.User, "DATABASE " + database} {
		primary.Exec(t, "ALTER "+owner+" SET synchronous_commit = local")
		writers[owner] = connect("")
		primary.Exec(t, "ALTER "+owner+" RESET ALL")
	}
	hurried, terminated, restarted, reader := connect("&statement_timeout=300"), connect(""), connect(""), connect("")
	var callers []writer
	for range 7 {
		callers = append(callers, connect(""))
	}
	impatient := open(t, url, 2*time.Second)
	var impatientLease store.Lease
	eventually(t, func() (err error) { impatientLease, err = impatient.Acquire("impatient"); return err })
	primary.Set(t, "synchronous_commit", "local") // reaches the sessions that are open, too
	writers["server"] = connect("")
	check(commit(reader.Store, "confirmed"))
	pair.Standby.Kill()

	for name, w := range writers {
		t.Run("a cancelled wait with "+name, func(t *testing.T) {
			err := interrupted(t, primary, func() error { return w.Commit(put(w.lease, "once/k", "dead/1")) })
			wantWords(t, err, unconfirmed)
			wantAway(t, err)
		})
	}
	t.Run("statement_timeout", func(t *testing.T) {
		result := waiting(t, primary, func() error { return hurried.Commit(put(hurried.lease, "hurried")) })
		primary.Await(t, `SELECT count(*) FILTER (WHERE now() - query_start > '600 ms') = count(*) `+awaitingStandby)
		if len(result) > 0 {
			t.Fatalf("it gave %v", <-result)
		}
		primary.Exec(t, `SELECT pg_cancel_backend(pid) `+awaitingStandby)
		wantAway(t, <-result)
	})
	t.Run("a session that is ended", func(t *testing.T) {
		result := waiting(t, primary, func() error { return terminated.Commit(put(terminated.lease, "part/p/m")) })
		primary.Exec(t, `SELECT pg_terminate_backend(pid) `+awaitingStandby)
		wantAway(t, <-result)
		for range 2 { // the second fence has no lease left to end
			wantWords(t, interrupted(t, primary, get(terminated.Store, "part/p/m")), unconfirmed)
		}
	})
	t.Run("another member's calls", func(t *testing.T) {
		for i, call := range []func(*postgres.Store) error{
			func(s *postgres.Store) error { return get(s, "once/k")() },
			func(s *postgres.Store) error { return get(s, "dead/1")() },
			func(s *postgres.Store) error { return get(s, "dead/purged")() },
			func(s *postgres.Store) error { return s.Release("not held") }, // which writes nothing
			func(s *postgres.Store) error { _, err := s.Acquire("l"); return err },
			func(s *postgres.Store) error { return s.Tombstone(store.Put{Key: "once/b"}) },
			func(s *postgres.Store) error { return s.AddAssignments("p") },
		} {
			wantWords(t, interrupted(t, primary, func() error { return call(callers[i].Store) }), unconfirmed)
		}
	})
	t.Run("a busy member's reads do not wait", func(*testing.T) {
		for _, key := range []string{"once/new", "part/q/m", "row/b/1"} {
			check(get(reader.Store, key)())
		}
	})
	t.Run("Ferry's own time-out", func(t *testing.T) {
		wantAway(t, impatient.Commit(put(impatientLease, "impatient")))
		awaitWords(t, unconfirmed, func() error { _, err := impatient.Renew("a", long, nil); return err })
	})
	t.Run("a restart of the primary", func(t *testing.T) {
		result := waiting(t, primary, func() error { return restarted.Commit(put(restarted.lease, "once/restarted")) })
		primary.Kill()
		wantAway(t, <-result)
		primary.Start(t)
		wantWords(t, interrupted(t, primary, get(reader.Store, "once/restarted")), unconfirmed)
	})

	primary.Kill()
	pair.Standby.Start(t)
	pair.Promote(t)
	pair.Rebuild(t)
	for name, w := range writers {
		if got := keys(w); got != "confirmed " {
			t.Errorf("%s: the promoted standby has %q", name, got)
		}
		wantFenced(t, w.Commit(put(w.lease, "more")))
		check(w.Close())
	}
	eventually(t, func() error { _, err := impatient.Renew("a", long, nil); return err })
}

func TestARestoreWaitsForTheStandby(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Synchronous(t)
	s := open(t, pair.URL(t)+"&synchronous_commit=local", long)
	pair.Standby.Kill()
	wantWords(t, interrupted(t, pair.Primary, func() error { return s.Replace(t.Context(), nothing) }), unconfirmed)
}

var nothing = postgres.Replacement{Entries: func(func(store.Put, error) bool) {}, Assignments: func() []string { return nil }}

func TestAPrimaryThatOutlivesThePromotionIsLeft(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Synchronous(t)
	old := pair.Primary
	s := open(t, pgpeer.Through(pair.URL(t), old.Address+","+pair.Standby.Address), 2*time.Second)
	eventually(t, func() error { return commit(s, "before") })
	pair.Promote(t)
	pair.Primary.Set(t, "synchronous_standby_names", "")
	eventually(t, func() error { return commit(s, "after") })
	pair.Primary.Kill()
	awaitWords(t, "lacks commits", get(s, "part/p/m"))
	pair.Primary.Start(t)
	eventually(t, get(s, "after"))
	old.Kill()
	eventually(t, func() error { return commit(s, "last") })
	if got := keys(s); got != "after before last " {
		t.Errorf("stored %q", got)
	}
}

func TestAPromotedStandbyThatLaggedIsNoticed(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Asynchronous(t)
	url := pair.URL(t)
	whole, committer, acquirer, reader := member(t, url, "a"), member(t, url, "b"), member(t, url, "c"), member(t, url, "d")
	check(commit(whole, "kept"))
	lease := must(committer.Acquire("l"))
	pair.CatchUp(t)
	pair.Standby.Kill()
	check(committer.Commit(put(lease, "once/lost")))
	must(acquirer.Acquire("other"))
	check(get(reader, "once/lost")())
	pair.Primary.Kill()
	pair.Standby.Start(t)
	_, err := postgres.Open(url, nil, long)
	wantWords(t, err, "has no primary")
	wantAway(t, err)
	pair.Promote(t)

	for name, s := range map[string]*postgres.Store{"b": committer, "c": acquirer, "d": reader} {
		for range 2 {
			awaitWords(t, "lacks commits", func() error { return s.Commit(put(lease, "more")) })
			wantWords(t, get(s, "part/p/m")(), "lacks commits")
			if _, err := s.Renew(name, long, []byte("lost")); !errors.Is(err, postgres.ErrLost) {
				t.Errorf("the renewal gave %v", err)
			}
		}
	}
	// They keep their work from the others, and can tell them why.
	members := must(whole.Renew("a", long, nil)).Members
	if slices.ContainsFunc(members[1:], func(m postgres.Member) bool { return string(m.Note) != "lost" }) {
		t.Errorf("the members are %+v", members)
	}
	if restarted := open(t, url, long); keys(restarted) != "kept " || keys(whole) != "kept " {
		t.Errorf("stored %q", keys(restarted))
	}
}

func TestASilentHostInTheURLIsPassedOver(t *testing.T) {
	silent := testnet.NewProxy(t, pgpeer.Shared(t).Address)
	silent.Silence()
	s := open(t, pgpeer.Through(pgpeer.URL(t), silent.Address+","+pgpeer.Shared(t).Address), time.Second)
	eventually(t, func() error { return commit(s, "k") })
}

func TestAStandbyThatHasYetToGetTheDatabaseIsPassedOver(t *testing.T) {
	t.Parallel()
	pair := pgpeer.Synchronous(t)
	pair.Standby.Exec(t, `SELECT pg_wal_replay_pause()`)
	s := must(postgres.Open(pair.URL(t), nil, long))
	defer s.Close()
	must(s.Renew("a", long, nil))
}

func TestWitnessesOutlastARestoreAndGoADayAfterTheirProcess(t *testing.T) {
	url := pgpeer.URL(t)
	s, plain := open(t, url, long), pgpeer.Connect(t, url)
	check(commit(s, "k"))
	check(s.Replace(t.Context(), nothing))
	must(plain.Exec(t.Context(), `INSERT INTO ferry_members VALUES ('idle', 'IDLE', now(), now(), false, NULL);
		INSERT INTO ferry_entries VALUES ('cluster/witness/GONE/0', int8send(1)), ('cluster/witness/IDLE/0', int8send(1))`))
	open(t, url, long)
	var left []string
	check(plain.QueryRow(t.Context(), `SELECT ARRAY(SELECT split_part(encode(key, 'escape'), '/', 3) FROM ferry_entries)`).Scan(&left))
	if len(left) != 2 || !slices.Contains(left, "IDLE") || !slices.Contains(left, s.Token()) {
		t.Errorf("left %q", left)
	}
}
