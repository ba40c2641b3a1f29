package postgres_test

import (
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// long is a timeout or a lease that no test reaches.
const long = time.Minute

var everything = store.Range{To: "\xff\xff"}

func TestMain(m *testing.M) {
	defer pgpeer.Stop()
	m.Run()
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t testing.TB, url string, timeout time.Duration) *postgres.Store {
	t.Helper()
	var s *postgres.Store
	eventually(t, func() (err error) { // a busy machine can miss a short timeout
		s, err = postgres.Open(url, nil, timeout)
		return err
	})
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func member(t *testing.T, url, name string) *postgres.Store {
	t.Helper()
	s := open(t, url, long)
	must(s.Renew(name, long, nil))
	return s
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func put(lease store.Lease, keys ...string) store.Change {
	change := store.Change{Lease: lease}
	for _, key := range keys {
		change.Puts = append(change.Puts, store.Put{Key: key, Value: []byte("v")})
	}
	return change
}

func keys(s store.Backend) (all string) {
	check(s.Scan(everything, func(key string, _ []byte) bool {
		all += key + " "
		return true
	}))
	return all
}

func wantFenced(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, store.ErrFenced) {
		t.Fatalf("got %v, want it fenced", err)
	}
}

// stall begins a commit of key, and keeps it in flight until finish.
func stall(t *testing.T, url string, s *postgres.Store, lease store.Lease, key string) (finish func() error) {
	tx := must(pgpeer.Connect(t, url).Begin(t.Context()))
	must(tx.Exec(t.Context(), `INSERT INTO ferry_entries VALUES ($1)`, []byte(key)))
	result := make(chan error, 1)
	go func() { result <- s.Commit(put(lease, key)) }()
	awaitWaiters(t, url, 1)
	return func() error {
		check(tx.Rollback(t.Context()))
		return <-result
	}
}

func awaitWaiters(t *testing.T, url string, n int) {
	t.Helper()
	await(t, pgpeer.Connect(t, url), `SELECT count(*) >= $1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`, n)
}

func await(t *testing.T, conn *pgx.Conn, condition string, arguments ...any) {
	t.Helper()
	eventually(t, func() error {
		var holds bool
		if check(conn.QueryRow(t.Context(), condition, arguments...).Scan(&holds)); !holds {
			return errors.New("still false: " + condition)
		}
		return nil
	})
}
