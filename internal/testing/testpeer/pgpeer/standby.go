package pgpeer

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Pair is a primary and a standby that streams from it. They last as long as the test.
type Pair struct{ Primary, Standby *Server }

// Synchronous starts a pair whose commits wait for the standby.
func Synchronous(t testing.TB) *Pair {
	t.Helper()
	return startPair(t, "*")
}

// Asynchronous starts a pair whose commits do not wait for the standby.
func Asynchronous(t testing.TB) *Pair {
	t.Helper()
	return startPair(t, "")
}

func startPair(t testing.TB, standbyNames string) *Pair {
	t.Helper()
	p := &Pair{Primary: Private(t), Standby: &Server{programs: installed(t), release: func() {}}}
	t.Cleanup(p.Standby.remove)
	if err := p.Standby.prepare(); err != nil {
		t.Fatalf("starting a standby: %v", err)
	}
	// The standby copies these, so they hold after its promotion too.
	p.Primary.Set(t, "wal_keep_size", "1GB")
	p.Primary.Set(t, "wal_retrieve_retry_interval", "100ms")
	p.Primary.Set(t, "synchronous_standby_names", standbyNames)
	p.Rebuild(t)
	return p
}

// Hosts names the standby and then the primary, as a URL does.
func (p *Pair) Hosts() string { return p.Standby.Address + "," + p.Primary.Address }

// URL makes an empty database, and gives its URL with both hosts.
func (p *Pair) URL(t testing.TB) string {
	t.Helper()
	return Through(p.Primary.URL(t), p.Hosts())
}

// Promote has the two change places, and does nothing to the old primary. A synchronous
// pair confirms no commit until Rebuild.
func (p *Pair) Promote(t testing.TB) {
	t.Helper()
	p.Standby.Exec(t, `SELECT pg_promote(false)`)
	p.Standby.Await(t, `SELECT NOT pg_is_in_recovery()`)
	p.Primary, p.Standby = p.Standby, p.Primary
}

// Rebuild makes the standby a fresh copy of the primary, and returns once it streams.
func (p *Pair) Rebuild(t testing.TB) {
	t.Helper()
	p.Standby.Kill()
	if err := os.RemoveAll(filepath.Join(p.Standby.dir, "data")); err != nil {
		t.Fatal(err)
	}
	backup := p.Standby.program("pg_basebackup", "--dbname", p.Primary.Maintenance(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if _, err := backup.Run(); err != nil {
		t.Fatalf("copying the primary: %v", err)
	}
	p.Standby.Start(t)
	p.CatchUp(t)
}

// CatchUp waits until the standby streams, and has all that is committed.
func (p *Pair) CatchUp(t testing.TB) {
	t.Helper()
	var written string
	p.Primary.ask(t, &written, `SELECT pg_current_wal_flush_lsn()::text`)
	p.Primary.Await(t, `SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming' AND replay_lsn >= $1::text::pg_lsn)`, written)
}

// Set changes a setting of the server, and waits until new sessions have it.
func (s *Server) Set(t testing.TB, name, value string) {
	t.Helper()
	var statement string
	s.ask(t, &statement, `SELECT format('ALTER SYSTEM SET %I = %L', $1::text, $2::text)`, name, value)
	s.Exec(t, statement)
	s.Exec(t, `SELECT pg_reload_conf()`)
	s.Await(t, `SELECT current_setting($1) = $2`, name, value)
}

// Exec runs a statement in the database "postgres".
func (s *Server) Exec(t testing.TB, statement string) {
	t.Helper()
	conn := Connect(t, s.Maintenance())
	defer conn.Close(context.Background())
	if _, err := conn.Exec(context.Background(), statement); err != nil {
		t.Fatal(err)
	}
}

// Await asks in the database "postgres" until the answer is true.
func (s *Server) Await(t testing.TB, condition string, arguments ...any) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		var holds bool
		if s.ask(t, &holds, condition, arguments...); holds {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still false: %s", condition)
		}
	}
}

func (s *Server) ask(t testing.TB, answer any, query string, arguments ...any) {
	t.Helper()
	conn := Connect(t, s.Maintenance())
	defer conn.Close(context.Background())
	if err := conn.QueryRow(context.Background(), query, arguments...).Scan(answer); err != nil {
		t.Fatal(err)
	}
}
