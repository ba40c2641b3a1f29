package backup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestMain(m *testing.M) {
	defer pgpeer.Stop()
	m.Run()
}

func database(t *testing.T, url string) *postgres.Store {
	s := must(postgres.Open(url, nil, time.Minute))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func saved(t *testing.T, fill func(*os.File) error) string {
	path := filepath.Join(t.TempDir(), "a ?backup#")
	must(Save(path, fill))
	return path
}

func write(s store.Backend, entries map[string][]byte) {
	change := store.Change{Lease: must(s.Acquire("test"))}
	for key, value := range entries {
		change.Puts = append(change.Puts, store.Put{Key: key, Value: value})
	}
	check(s.Commit(change))
}

func entries(s store.Backend) map[string][]byte {
	all := map[string][]byte{}
	check(s.Scan(store.Range{To: "\xff\xff"}, func(key string, value []byte) bool {
		all[key] = value
		return true
	}))
	return all
}

func assignments(s *postgres.Store) []postgres.Assignment {
	return must(s.Renew("looker", 0, nil)).Assignments
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\n%.2000s", what, diff)
	}
}

func TestAClustersBackupRestoresAsItIsAndOnlyIntoADatabase(t *testing.T) {
	from, to := database(t, pgpeer.URL(t)), database(t, pgpeer.URL(t))
	if _, err := Save(filepath.Join(t.TempDir(), "b"), func(f *os.File) error { return MakeFrom(t.Context(), from, f) }); err == nil {
		t.Error("a database without a store was backed up")
	}
	want := map[string][]byte{"instance/id": []byte("id"), "nil": nil, "empty": {}, "\xff": {0}, "part/queue:q/body/1": slices.Repeat([]byte("b"), 3<<20)}
	write(from, want)
	write(from, map[string][]byte{"cluster/name": []byte("old"), "cluster/secret": []byte("old-secret")})
	check(from.AddAssignments("queue:q", "removed"))
	must(from.Reshape([]string{"removed"}, nil, nil, nil))
	must(from.Renew("a", time.Minute, nil))
	must(from.Claim("queue:q", 0, "a"))
	path := saved(t, func(f *os.File) error { return MakeFrom(t.Context(), from, f) })
	if strings.Contains(string(must(os.ReadFile(path))), "old-secret") {
		t.Error("the backup has the secret")
	}

	want["cluster/name"], want["cluster/secret"] = []byte("new"), []byte("new-secret")
	write(to, map[string][]byte{"cluster/name": want["cluster/name"], "cluster/secret": want["cluster/secret"],
		"cluster/terms/a": {1}, "instance/id": {1}, assignment.OfMember("a").Key("broker"): {1}})
	same(t, "the instance", must(RestoreInto(t.Context(), path, to, false)), "")
	same(t, "entries", entries(to), want)
	same(t, "posts", assignments(to), []postgres.Assignment{{Name: "queue:q"}})

	dir := filepath.Join(t.TempDir(), "data")
	if err := Restore(path, dir, true); err == nil || !strings.Contains(err.Error(), "backup of a cluster") {
		t.Errorf("into a folder: %v", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func TestARestoreIntoADatabaseIsAllOrNoneAndFencesWhatCameBefore(t *testing.T) {
	path, _ := prepare(t)
	url := pgpeer.URL(t)
	s, old := database(t, url), database(t, url)
	before := map[string][]byte{"head/b": []byte("used")}
	write(s, before)
	check(old.AddAssignments("bridge:b"))
	must(old.Renew("a", time.Minute, nil))
	must(old.Claim("bridge:b", 0, ""))
	leases := []store.Lease{must(old.AcquireUnder("bridge:b", "journal/b")), must(old.Acquire("plain"))}
	refused := func(path string, force bool, words string) {
		t.Helper()
		if _, err := RestoreInto(t.Context(), path, s, force); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
		same(t, "entries", entries(s), before)
		check(old.Commit(store.Change{Lease: leases[0]}))
	}
	refused(path, true, "in use by a;")
	must(old.Renew("a", 0, nil))
	refused(path, false, postgres.ErrExists.Error())
	refused(os.Args[0], true, "not a backup")
	plain := pgpeer.Connect(t, url)
	must(plain.Exec(t.Context(), `ALTER TABLE ferry_entries ADD CONSTRAINT picky CHECK (key <> 'dead-removed')`))
	refused(path, true, "picky")
	must(plain.Exec(t.Context(), `ALTER TABLE ferry_entries DROP CONSTRAINT picky`))

	must(RestoreInto(t.Context(), path, s, true))
	if got := entries(s); string(got["k"]) != "saved" || got["head/b"] != nil || assignments(s) != nil {
		t.Errorf("restored %q and %v", got, assignments(s))
	}
	for _, lease := range leases {
		if err := old.Commit(store.Change{Lease: lease}); !errors.Is(err, store.ErrFenced) {
			t.Errorf("%s: %v", lease.Name, err)
		}
	}
	check(s.AddAssignments("bridge:b"))
	same(t, "posts", assignments(s), []postgres.Assignment{{Name: "bridge:b", Epoch: 2}})
}
