package store_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestMain(m *testing.M) {
	defer pgpeer.Stop()
	m.Run()
}

// eachBackend gives the test a way to open one store, again and again.
func eachBackend(t *testing.T, test func(t *testing.T, open func() store.Backend)) {
	t.Run("memory", func(t *testing.T) {
		disk := memstore.NewDisk()
		test(t, func() store.Backend { return disk.Open() })
	})
	t.Run("sqlite", func(t *testing.T) {
		dir := t.TempDir()
		test(t, func() store.Backend { return must(sqlite.Open(dir)) })
	})
	t.Run("postgres", func(t *testing.T) {
		url := pgpeer.URL(t)
		test(t, func() store.Backend { return must(postgres.Open(url, nil, time.Minute)) })
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var everything = store.Range{To: "\x7f"}

func contents(b store.Backend, r store.Range) (pairs []string) {
	var values [][]byte
	if err := b.Scan(r, func(key string, value []byte) bool {
		pairs, values = append(pairs, key), append(values, value)
		return true
	}); err != nil {
		panic(err)
	}
	for i := range pairs {
		pairs[i] += "=" + string(values[i]) // only now, since they must outlast the scan
	}
	return pairs
}

func TestBackendAgreesWithAMapAcrossRestarts(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func() store.Backend) {
		b := open()
		defer func() { _ = b.Close() }()
		key := rapid.StringMatching(`[a-c0-1/ ]{1,3}`)
		keys := rapid.Custom(func(t *rapid.T) store.Range { return store.Range{From: key.Draw(t, "from"), To: key.Draw(t, "to")} })
		model := map[string]string{}
		lease := must(b.Acquire("test"))
		rapid.Check(t, func(t *rapid.T) {
			change := store.Change{Lease: lease, Deletes: rapid.SliceOfN(keys, 0, 1).Draw(t, "deletes")}
			for _, r := range change.Deletes {
				maps.DeleteFunc(model, func(k, _ string) bool { return r.From <= k && k < r.To })
			}
			for _, k := range rapid.SliceOfN(key, 0, 6).Draw(t, "puts") {
				put := store.Put{Key: k, Value: rapid.SliceOf(rapid.Byte()).Draw(t, "value")}
				change.Puts, model[k] = append(change.Puts, put), string(put.Value)
			}
			if err := b.Commit(change); err != nil {
				t.Fatal(err)
			}
			if rapid.IntRange(0, 9).Draw(t, "restart") == 9 {
				_ = b.Close()
				b = open()
			}
			for _, r := range []store.Range{everything, keys.Draw(t, "scan")} {
				var want []string
				for _, k := range slices.Sorted(maps.Keys(model)) {
					if r.From <= k && k < r.To {
						want = append(want, k+"="+model[k])
					}
				}
				if diff := cmp.Diff(want, contents(b, r)); diff != "" {
					t.Fatal(diff)
				}
			}
		})
	})
}

func TestAnOldLeaseWritesNothingAndHindersNoOtherWriter(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func() store.Backend) {
		b := open()
		defer b.Close()
		old, current := must(b.Acquire("test")), must(b.Acquire("test"))
		var wg sync.WaitGroup
		for i := range 40 {
			wg.Go(func() {
				lease, want := current, error(nil)
				if i%2 == 1 {
					lease, want = old, store.ErrFenced
				}
				if err := b.Commit(store.Change{Lease: lease, Puts: []store.Put{{Key: fmt.Sprint(i)}}}); !errors.Is(err, want) {
					t.Errorf("commit %d: %v, want %v", i, err, want)
				}
			})
		}
		wg.Wait()
		if got := contents(b, everything); len(got) != 20 {
			t.Errorf("stored %v, want the 20 even keys", got)
		}
	})
}

func TestTheInstanceKeepsItsName(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func() store.Backend) {
		for _, given := range []string{"shop-17", ""} {
			db := must(store.New(open(), given, store.Limits{}))
			if db.Name() != "shop-17" {
				t.Errorf("opened with %q, the name is %q", given, db.Name())
			}
			_ = db.Close()
		}
	})
}

func TestAnyChangedByteBreaksASeal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SliceOf(rapid.Byte()).Draw(t, "content")
		sealed := store.Seal(nil, func(b []byte) []byte { return append(b, content...) })
		if got, rest, intact := store.Unseal(sealed); !intact || string(got) != string(content) || len(rest) > 0 {
			t.Fatalf("unsealed %q, %q, %v", got, rest, intact)
		}
		sealed[rapid.IntRange(0, len(sealed)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "flip")
		for _, damaged := range [][]byte{sealed, make([]byte, len(sealed))} {
			if _, _, intact := store.Unseal(damaged); intact {
				t.Fatalf("%q passes", damaged)
			}
		}
	})
}
