package backup

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func put(s *sqlite.Store, value string) {
	check(s.Commit(store.Change{Lease: must(s.Acquire("test")), Puts: []store.Put{{Key: "k", Value: []byte(value)}}}))
}

func held(dir string) (value string) {
	s := must(sqlite.Open(dir))
	defer s.Close()
	check(s.Scan(store.Only("k"), func(_ string, v []byte) bool { value = string(v); return false }))
	return value
}

// prepare gives a backup that holds "saved", and a store that a crash has left with
// "later" only in its log.
func prepare(t *testing.T) (path, crashed string) {
	dir, path, crashed := t.TempDir(), filepath.Join(t.TempDir(), "backup"), t.TempDir()
	s := must(sqlite.Open(dir))
	defer s.Close()
	put(s, "saved")
	must(Save(path, func(f *os.File) error { return Make(t.Context(), dir, f, sqlite.Beside(dir, f.Name(), 0)) }))
	put(s, "later")
	check(os.CopyFS(crashed, os.DirFS(dir)))
	return path, crashed
}

func TestARestoreNeedsForceAndLeavesNothingOfTheOldStore(t *testing.T) {
	path, dir := prepare(t)
	if err := Restore(path, dir, false); !errors.Is(err, sqlite.ErrExists) {
		t.Fatalf("without force: %v", err)
	}
	if must(os.Stat(filepath.Join(dir, "ferry.db-wal"))).Size() == 0 {
		t.Fatal("the old store has no log")
	}
	check(Restore(path, dir, true))
	if got := held(dir); got != "saved" {
		t.Errorf("the store holds %q", got)
	}
	db := must(sql.Open("sqlite", filepath.Join(dir, "ferry.db")))
	defer db.Close()
	var settings string
	check(db.QueryRow(`SELECT journal_mode || auto_vacuum || ' ' || page_size FROM pragma_journal_mode, pragma_auto_vacuum, pragma_page_size`).Scan(&settings))
	if settings != "wal2 16384" {
		t.Errorf("the restored store has the settings %q", settings)
	}
}

func TestARestoreReplacesAStoreThatIsPastReading(t *testing.T) {
	path, _ := prepare(t)
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "ferry.db"), bytes.Repeat([]byte("rubbish"), 999), 0o600))
	if check(Restore(path, dir, true)); held(dir) != "saved" {
		t.Error("the store was not restored")
	}
}

func TestABadBackupIsRefusedAndReplacesNothing(t *testing.T) {
	path, dir := prepare(t)
	whole := must(os.ReadFile(path))
	database := whole[:int64(len(whole))-trailerSize]
	flipped := func(content []byte, at int) []byte {
		content = slices.Clone(content)
		content[at] ^= 2
		return content
	}
	refused := func(words string, content []byte, sealAs byte) {
		t.Helper()
		check(os.WriteFile(path, content, 0o600))
		if sealAs != 0 {
			file := must(os.OpenFile(path, os.O_RDWR, 0))
			check(errors.Join(seal(file, sealAs), file.Close()))
		}
		if err := Restore(path, dir, true); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
	for at := range whole {
		if at%4099 == 0 || at >= len(database) {
			refused("damaged", flipped(whole, at), 0)
		}
	}
	for _, content := range [][]byte{nil, []byte("text"), whole[:len(whole)-1], database, append(slices.Clone(whole), '\n')} {
		refused("not a backup", content, 0)
	}
	const userVersionAt, applicationAt = 63, 71
	refused("newer Ferry", database, clusterFormat+1)
	refused("newer Ferry", flipped(database, userVersionAt), format)
	refused("another program's", flipped(database, applicationAt), format)
	if got := held(dir); got != "later" {
		t.Errorf("the store holds %q", got)
	}
}

func TestAFailedSaveKeepsTheLastBackupAndNeverHitsAStore(t *testing.T) {
	path, dir := prepare(t)
	before := must(os.ReadFile(path))
	_, err := Save(path, func(f *os.File) error { _, err := f.Write(before[:999]); return err })
	if err == nil || !bytes.Equal(must(os.ReadFile(path)), before) || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Errorf("half a backup was saved, or left behind: %v", err)
	}
	for _, to := range []string{dir, filepath.Join(dir, "ferry.db"), filepath.Join(dir, "ferry.db-wal")} {
		if _, err := Save(to, func(f *os.File) error { _, err := f.Write(before); return err }); err == nil {
			t.Errorf("%s was overwritten", to)
		}
	}
}

func TestABackupReplacesOnlyABackupOrAnEmptyFile(t *testing.T) {
	path, _ := prepare(t)
	whole := must(os.ReadFile(path))
	for name, c := range map[string]struct {
		before   []byte
		replaced bool
	}{
		"a backup":   {whole, true},
		"empty":      {nil, true},
		"a config":   {[]byte("queues: {orders: {}}\n"), false},
		"a database": {whole[:int64(len(whole))-trailerSize], false},
	} {
		check(os.WriteFile(path, c.before, 0o600))
		_, err := Save(path, func(f *os.File) error { _, err := f.Write(whole); return err })
		want := c.before
		if c.replaced {
			want = whole
		}
		if (err == nil) != c.replaced || !bytes.Equal(must(os.ReadFile(path)), want) {
			t.Errorf("%s: replaced should be %t; the error is %v", name, c.replaced, err)
		}
	}
}
