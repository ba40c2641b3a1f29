package postgres_test

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

const short = 500 * time.Millisecond

// behindProxy gives a store whose one connection has made a commit.
func behindProxy(t *testing.T, url string, timeout time.Duration) (*postgres.Store, store.Lease, *testnet.Proxy) {
	proxy := testnet.NewProxy(t, pgpeer.Shared(t).Address)
	s := open(t, pgpeer.Through(url, proxy.Address), timeout)
	var lease store.Lease
	eventually(t, func() (err error) {
		if lease, err = s.Acquire("l"); err != nil {
			return err
		}
		return s.Commit(put(lease))
	})
	return s, lease, proxy
}

func wantAway(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, postgres.ErrAway) {
		t.Errorf("got %v, want the database away", err)
	}
}

func TestATakeoverWaitsForTheCommitInFlightAndNothingElseDoes(t *testing.T) {
	url := pgpeer.URL(t)
	a, b := member(t, url, "a"), member(t, url, "b")
	check(a.AddAssignments("p"))
	epoch := func() int64 { return must(a.Renew("a", long, nil)).Assignments[0].Epoch }
	for name, takeOver := range map[string]func(){
		"acquire": func() { must(b.Acquire("l")) },
		"under":   func() { must(a.AcquireUnder("p", "l")) },
		"claim": func() {
			seen := epoch()
			must(a.Renew("a", 0, nil))
			must(b.Claim("p", seen, ""))
			check(b.Release("p"))
		},
		"release": func() { check(a.Release("p")) },
		"leave":   func() { check(a.Leave()) },
		"reshape": func() { must(b.Reshape([]string{"p"}, []string{"p"}, nil, nil)) },
	} {
		must(a.Claim("p", epoch(), ""))
		lease := must(a.AcquireUnder("p", "l"))
		finish := stall(t, url, a, lease, name)
		var wg sync.WaitGroup
		wg.Go(takeOver)
		awaitWaiters(t, url, 2)
		check(a.Commit(put(must(a.Acquire("other")), "other")))
		must(b.Renew("b", long, nil))
		check(finish())
		wg.Wait()
		wantFenced(t, a.Commit(put(lease, "late")))
	}
}

func TestRenewDoesNotWaitForAFullPool(t *testing.T) {
	url := pgpeer.URL(t)
	s := open(t, url, long)
	lease := must(s.Acquire("l"))
	finish := stall(t, url, s, lease, "k")
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() { check(s.Commit(put(lease, "k"))) })
	}
	awaitWaiters(t, url, 8)
	must(s.Renew("a", long, nil))
	await(t, pgpeer.Connect(t, url), `SELECT count(*) = 9 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ferry'`)
	check(finish())
	wg.Wait()
}

// The plain client stands in for a member that froze just before the last bytes of its request.
func TestARequestWithoutItsEndKeepsNoLock(t *testing.T) {
	url := pgpeer.URL(t)
	s := member(t, url, "a")
	check(s.AddAssignments("p"))
	must(s.Acquire("l"))
	frozen, watcher := must(pgpeer.Connect(t, url).PgConn().Hijack()), pgpeer.Connect(t, url)
	defer func(conn net.Conn) { _ = conn.Close() }(frozen.Conn)
	for _, call := range []string{
		`ferry_commit('{l}', '{1}', NULL, NULL, NULL, '{k}', '{v}', NULL, NULL, '{k}')`, `ferry_ban('b')`, `ferry_fence('{l}', '{1}')`,
		`ferry_renew('b', 'token', 60000000, NULL)`, `ferry_claim('p', 0, '', 'token')`, `ferry_acquire('l', 'p', 'token')`,
		`ferry_pin('p', 'b')`, `ferry_release('p', 'token')`, `ferry_add_posts('{q}', NULL)`,
		`ferry_reshape('{q}', '{r}', '{q}', NULL, NULL, NULL, NULL)`, `ferry_reshape('{q}', NULL, NULL, NULL, NULL, NULL, NULL)`,
		`ferry_leave('token')`, `ferry_forget('b')`,
	} {
		for _, m := range []pgproto3.FrontendMessage{&pgproto3.Parse{Query: "CALL " + call}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Flush{}} {
			frozen.Frontend.Send(m)
		}
		check(frozen.Frontend.Flush())
		for complete := false; !complete; {
			m := must(frozen.Frontend.Receive())
			if refusal, refused := m.(*pgproto3.ErrorResponse); refused {
				t.Fatal(pgconn.ErrorResponseToPgError(refusal))
			}
			_, complete = m.(*pgproto3.CommandComplete)
		}
		var locks int
		check(watcher.QueryRow(t.Context(), `SELECT count(*) FROM pg_locks WHERE pid = $1 AND locktype = 'transactionid'`, frozen.PID).Scan(&locks))
		if locks > 0 {
			t.Errorf("%s keeps its locks", call)
		}
		frozen.Frontend.Send(&pgproto3.Sync{})
	}
}

func TestACommitThatComesLateCannotLandAfterAReadHasMissedIt(t *testing.T) {
	s, lease, proxy := behindProxy(t, pgpeer.URL(t), short)
	proxy.HoldRequests()
	wantAway(t, s.Commit(put(lease, "late")))
	eventually(t, func() error { return s.Scan(everything, nil) })
	proxy.Release()
	eventually(t, func() error {
		if proxy.Stragglers() > 0 {
			return errors.New("the server has not read the commit")
		}
		return nil
	})
	if got := keys(s); got != "" {
		t.Errorf("stored %q", got)
	}
}

func TestAReadAfterALostAnswerWaitsForTheCommit(t *testing.T) {
	url := pgpeer.URL(t)
	s, lease, proxy := behindProxy(t, url, long)
	proxy.HoldAnswers()
	tx := must(pgpeer.Connect(t, url).Begin(t.Context()))
	must(tx.Exec(t.Context(), `INSERT INTO ferry_entries VALUES ('k')`))
	var wg sync.WaitGroup
	wg.Go(func() { wantAway(t, s.Commit(put(lease, "k"))) })
	awaitWaiters(t, url, 1)
	proxy.Down()
	wg.Wait()
	wantAway(t, s.Scan(everything, nil))
	proxy.Up()
	var read string
	wg.Go(func() { read = keys(s) })
	// The fence waits for the commit, unless the client's cancel has got through and ended it.
	await(t, pgpeer.Connect(t, url), `SELECT count(*) = 1 OR NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'CALL ferry_commit%' AND state = 'active')
		FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'CALL ferry_fence%' AND wait_event_type = 'Lock'`)
	check(tx.Rollback(t.Context()))
	wg.Wait()
	wantFenced(t, s.Commit(put(lease, "more")))
	if final := keys(s); read != final {
		t.Errorf("read %q, and later %q", read, final)
	}
}

func TestARefusedCommitKeepsItsLease(t *testing.T) {
	url := pgpeer.URL(t)
	s := open(t, url, long)
	lease := must(s.Acquire("l"))
	must(pgpeer.Connect(t, url).Exec(t.Context(), `ALTER TABLE ferry_entries ADD CHECK (key <> 'bad')`))
	if err := s.Commit(put(lease, "a", "bad")); err == nil || errors.Is(err, postgres.ErrAway) {
		t.Fatal(err)
	}
	if check(s.Commit(put(lease, "b"))); keys(s) != "b " {
		t.Errorf("stored %q", keys(s))
	}
}

func TestASilentLinkHangsNothing(t *testing.T) {
	url := pgpeer.URL(t)
	s, lease, proxy := behindProxy(t, url, short)
	proxy.Silence()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { wantAway(t, s.Commit(put(lease, "k"))) })
		wg.Go(func() { wantAway(t, s.Scan(everything, nil)) })
		wg.Go(func() { wantAway(t, s.Leave()) })
		wg.Go(func() { _, err := s.Renew("a", long, nil); wantAway(t, err) })
	}
	wg.Go(func() { _, err := postgres.Open(pgpeer.Through(url, proxy.Address), nil, short); wantAway(t, err) })
	wg.Wait()
	proxy.Up()
	eventually(t, func() error { _, err := s.Acquire("l"); return err })
	proxy.Silence()
	check(s.Close())
}

func TestWorkThatMakesProgressMayTakeLongerThanTheTimeout(t *testing.T) {
	const timeout = time.Second
	url := pgpeer.URL(t)
	s, lease, proxy := behindProxy(t, url, timeout)
	must(pgpeer.Connect(t, url).Exec(t.Context(), `INSERT INTO ferry_entries SELECT n::text::bytea, repeat('v', 50000)::bytea FROM generate_series(1, 30) n;
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.05); RETURN OLD; END';
		CREATE TRIGGER dawdle BEFORE DELETE ON ferry_entries FOR EACH ROW EXECUTE FUNCTION dawdle()`))
	proxy.Throttle(200_000)
	check(s.Scan(everything, func(string, []byte) bool { return false }))
	if check(s.Commit(store.Change{Lease: lease, Deletes: []store.Range{everything}})); keys(s) != "" {
		t.Errorf("left %q", keys(s))
	}
}

func TestCommitsOutlastACrashAndStaleConnectionsFailOnceAtMost(t *testing.T) {
	server := pgpeer.Private(t)
	url := server.URL(t)
	s := open(t, url+"&synchronous_commit=off", long)
	for i, end := range []func(){server.Kill, server.Stop} {
		lease := must(s.Acquire("l"))
		must(s.Renew("a", long, nil))
		finish := stall(t, url, s, lease, fmt.Sprint("a", i))
		var wg sync.WaitGroup
		for range 7 { // fills the pool
			wg.Go(func() { check(s.Commit(put(lease, fmt.Sprint("a", i)))) })
		}
		awaitWaiters(t, url, 8)
		check(finish())
		wg.Wait()
		check(s.Commit(put(lease, fmt.Sprint("b", i))))
		end()
		server.Start(t)
		if _, err := s.Acquire("l"); err != nil {
			wantAway(t, err)
		}
		must(s.Renew("a", long, nil))
		must(s.Acquire("l"))
	}
	if got := keys(s); got != "a0 a1 b0 b1 " {
		t.Errorf("stored %q", got)
	}
}

func TestTheEndOfATermBreaksOffAllButRenewals(t *testing.T) {
	s, lease, proxy := behindProxy(t, pgpeer.URL(t), time.Hour)
	proxy.Silence()
	s.ServeUntil(time.Now().Add(short))
	wantAway(t, s.Commit(put(lease, "late")))
	proxy.Up()
	_, err := s.Acquire("other")
	wantAway(t, err)
	must(s.Renew("a", long, nil))
	s.ServeUntil(time.Now().Add(time.Hour))
	wantFenced(t, s.Commit(put(lease)))
	check(s.Commit(put(must(s.Acquire("l")))))
}

func TestATombstoneStopsAnotherProcesssCommitThatIsOnItsWay(t *testing.T) {
	url := pgpeer.URL(t)
	s, lease, proxy := behindProxy(t, url, short)
	other := open(t, url, long)
	late := store.Put{Key: "once/k", Value: []byte("first")}
	proxy.HoldRequests()
	wantAway(t, s.Commit(store.Change{Lease: lease, Puts: []store.Put{late}}))
	check(other.Tombstone(late))
	check(other.Tombstone(late))
	proxy.Release()
	eventually(t, func() error {
		if proxy.Stragglers() > 0 {
			return errors.New("the commit is still on its way")
		}
		return nil
	})
	if got := keys(other); got != "" {
		t.Errorf("%s has landed", got)
	}
	// The key is free for another request.
	check(other.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: late.Key, Value: []byte("second")}}}))
}
