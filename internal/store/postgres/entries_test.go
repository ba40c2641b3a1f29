package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func rows(b store.Backend, r store.Range) (all []store.Put) {
	check(b.Scan(r, func(key string, value []byte) bool {
		all = append(all, store.Put{Key: key, Value: value})
		return true
	}))
	return all
}

func TestCommitAllStoresWhatSQLiteDoesOneByOne(t *testing.T) {
	s, model := open(t, pgpeer.URL(t), long), must(sqlite.Open(t.TempDir()))
	defer model.Close()
	leases, modelLease := []store.Lease{must(s.Acquire("b")), must(s.Acquire("a"))}, must(model.Acquire("a"))
	key := rapid.SampledFrom([]string{"", "a", "a\x01", "a\x01\x01", "B", "a b", "é", "\xc3", "\xff", `\x61`})
	value := rapid.SampledFrom([][]byte{nil, {}, {0}, []byte("v")})
	rapid.Check(t, func(t *rapid.T) {
		var changes []store.Change
		for range rapid.IntRange(0, 3).Draw(t, "changes") {
			change := store.Change{Lease: modelLease}
			for _, k := range rapid.SliceOfN(key, 0, 2).Draw(t, "deletes") {
				change.Deletes = append(change.Deletes, rapid.SampledFrom([]store.Range{store.Only(k), {From: k, To: key.Draw(t, "to")}}).Draw(t, "range"))
			}
			for _, k := range rapid.SliceOfN(key, 0, 4).Draw(t, "puts") {
				change.Puts = append(change.Puts, store.Put{Key: k, Value: value.Draw(t, "value")})
			}
			check(model.Commit(change))
			change.Lease = rapid.SampledFrom(leases).Draw(t, "lease")
			changes = append(changes, change)
		}
		check(s.CommitAll(changes))
		if diff := cmp.Diff(rows(model, everything), rows(s, everything)); diff != "" {
			t.Fatal(diff)
		}
	})
	before := keys(s)
	must(s.Acquire("b"))
	if wantFenced(t, s.CommitAll([]store.Change{put(leases[1], "new"), put(leases[0])})); keys(s) != before {
		t.Errorf("a fenced commit left %q", keys(s))
	}
}

func TestCommitsOfTheSameKeysInAnotherOrderAllLand(t *testing.T) {
	s := member(t, pgpeer.URL(t), "m")
	a, b := must(s.Acquire("a")), must(s.Acquire("b"))
	var wg sync.WaitGroup
	for _, changes := range [][]store.Change{{put(a, "x"), put(b, "y")}, {put(b, "y"), put(a, "x")}} {
		wg.Go(func() {
			for range 50 {
				check(s.CommitAll(changes))
			}
		})
	}
	wg.Wait()
	if got := keys(s); got != "x y " {
		t.Errorf("stored %q", got)
	}
}

func TestScansCrossPagesOfAnySize(t *testing.T) {
	s := open(t, pgpeer.URL(t), long)
	change := store.Change{Lease: must(s.Acquire("l"))}
	for i := range 3000 {
		size := i % 50
		if i%400 < 3 {
			size = 256 << 10 * (1 + i%400)
		}
		change.Puts = append(change.Puts, store.Put{Key: fmt.Sprintf("%04d", i), Value: slices.Repeat([]byte{byte(i)}, size)})
	}
	check(s.Commit(change))
	for _, r := range [][2]int{{0, 3000}, {0, 1}, {3, 35}, {3, 36}, {399, 1203}} {
		got := rows(s, store.Range{From: fmt.Sprintf("%04d", r[0]), To: fmt.Sprintf("%04d", r[1])})
		if !slices.EqualFunc(got, change.Puts[r[0]:r[1]], func(a, b store.Put) bool { return a.Key == b.Key && slices.Equal(a.Value, b.Value) }) {
			t.Errorf("the %d rows of %v differ", len(got), r)
		}
	}
}

func TestAScanThatStopsEarlyFetchesLittle(t *testing.T) {
	s, lease, proxy := behindProxy(t, pgpeer.URL(t), long)
	for i := range 8 {
		check(s.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: fmt.Sprint(i), Value: make([]byte, 1<<20)}}}))
	}
	proxy.CutAfter(3 << 19)
	check(s.Scan(everything, func(string, []byte) bool { return false }))
	if proxy.Accepted() != 1 || proxy.Open() != 1 {
		t.Error("it fetched more than one row")
	}
}

func TestPlansMadeForAnEmptyTableTouchFewRowsOfAFullOne(t *testing.T) {
	url := pgpeer.URL(t)
	s, plain := open(t, url, long), pgpeer.Connect(t, url)
	lease := must(s.Acquire("l"))
	must(plain.Exec(t.Context(), `ALTER TABLE ferry_entries SET (autovacuum_enabled = false)`))
	must(plain.Exec(t.Context(), `VACUUM ANALYZE ferry_entries`))
	work := func() {
		for range 10 {
			check(s.Commit(store.Change{Lease: lease, Deletes: []store.Range{store.Only("x"), store.Prefix("y/")}, Puts: put(lease, "x").Puts}))
			check(s.Scan(everything, func(string, []byte) bool { return false }))
			must(s.Reshape([]string{"none"}, nil, []store.Range{store.Prefix("y/"), everything}, nil))
		}
	}
	work()
	must(plain.Exec(t.Context(), `INSERT INTO ferry_entries SELECT n::text::bytea FROM generate_series(1, 20000) n`))
	work()
	check(s.Close()) // a session reports its counts when it ends
	await(t, plain, `SELECT n_tup_del = 19 FROM pg_stat_user_tables WHERE relname = 'ferry_entries'`)
	var read int
	check(plain.QueryRow(t.Context(), `SELECT seq_tup_read + idx_tup_read FROM pg_stat_user_tables JOIN pg_stat_user_indexes USING (relid) WHERE relid = 'ferry_entries'::regclass`).Scan(&read))
	if read > 2000 {
		t.Errorf("the server read %d rows", read)
	}
}

func TestDeletedRowsAreVacuumedWithoutWaitingForTheServer(t *testing.T) {
	url := pgpeer.URL(t)
	s := open(t, url, long)
	lease := must(s.Acquire("l"))
	for range 17 {
		check(s.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: "k", Value: make([]byte, 1<<20)}}}))
	}
	await(t, pgpeer.Connect(t, url), `SELECT vacuum_count = 1 FROM pg_stat_user_tables WHERE relname = 'ferry_entries'`)
}

// BenchmarkJournal writes as a bridge does: a row and a head, and an older row goes.
func BenchmarkJournal(b *testing.B) {
	for _, size := range []int{1 << 10, 64 << 10, 256 << 10, 1 << 20} {
		value := make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(value))
		eachStore(b, fmt.Sprint(size>>10, "KiB"), size, func(lease store.Lease, i int) store.Change {
			return store.Change{Lease: lease, Deletes: []store.Range{{From: "row/", To: fmt.Sprintf("row/%09d", i-3)}},
				Puts: []store.Put{{Key: fmt.Sprintf("row/%09d", i), Value: value}, {Key: "head", Value: value[:600]}}}
		})
	}
}

// BenchmarkQueue writes as a broker does: a hundred messages come, and a hundred go.
func BenchmarkQueue(b *testing.B) {
	value := make([]byte, 1<<10)
	eachStore(b, "100x1KiB", 100<<10, func(lease store.Lease, i int) store.Change {
		change := store.Change{Lease: lease}
		for n := i * 100; n < (i+1)*100; n++ {
			change.Deletes = append(change.Deletes, store.Only(fmt.Sprintf("m/%09d", n-300)))
			change.Puts = append(change.Puts, store.Put{Key: fmt.Sprintf("m/%09d", n), Value: value})
		}
		return change
	})
}

func eachStore(b *testing.B, name string, size int, change func(store.Lease, int) store.Change) {
	run := func(b *testing.B, s store.Backend) {
		defer s.Close()
		lease := must(s.Acquire("l"))
		b.SetBytes(int64(size))
		for i := 0; b.Loop(); i++ {
			check(s.Commit(change(lease, i)))
		}
	}
	b.Run(name+"/sqlite", func(b *testing.B) { run(b, must(sqlite.Open(b.TempDir()))) })
	b.Run(name+"/postgres", func(b *testing.B) { run(b, must(postgres.Open(pgpeer.URL(b), nil, long))) })
}
