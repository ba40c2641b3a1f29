package sqlite

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/store"
)

func open(t *testing.T, dir string) (*Store, store.Lease) {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	lease, err := s.Acquire("test")
	if err != nil {
		t.Fatal(err)
	}
	return s, lease
}

func exec(t *testing.T, s *Store, statement string) {
	t.Helper()
	if _, err := s.writer.ExecContext(forever, statement); err != nil {
		t.Fatal(err)
	}
}

func TestANewStoreHasItsSettingsAndIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd #name %20 é")
	s, _ := open(t, dir)
	for pragma, want := range map[string]string{"page_size": "16384", "auto_vacuum": "2", "journal_mode": "wal", "synchronous": "2"} {
		var got string
		if err := s.writer.QueryRowContext(forever, "PRAGMA "+pragma).Scan(&got); err != nil || got != want {
			t.Errorf("%s is %s (%v), want %s", pragma, got, err, want)
		}
	}
	for _, name := range []string{"ferry.db", "ferry.db-wal"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || info.Size() == 0 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestAFolderThatFerryCannotUseIsRefusedWithTheCause(t *testing.T) {
	for want, spoil := range map[string]func(*Store){
		"in use by another Ferry":    nil,
		"use a newer Ferry":          func(s *Store) { exec(t, s, "PRAGMA user_version = 99") },
		"another program's database": func(s *Store) { exec(t, s, "PRAGMA application_id = 7") },
	} {
		dir := t.TempDir()
		if s, _ := open(t, dir); spoil != nil {
			spoil(s)
			_ = s.Close()
		}
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFullDiskFailsACommitWholeAndNoLaterOne(t *testing.T) {
	s, lease := open(t, t.TempDir())
	exec(t, s, "PRAGMA max_page_count = 20")
	change := store.Change{Lease: lease, Puts: []store.Put{{Key: "a", Value: []byte("small")}, {Key: "b", Value: make([]byte, 1<<20)}}}
	if err := s.Commit(change); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("got %v", err)
	}
	if err := s.Scan(store.Range{To: "z"}, func(key string, _ []byte) bool {
		t.Errorf("%s was stored", key)
		return true
	}); err != nil {
		t.Fatal(err)
	}
	exec(t, s, "PRAGMA max_page_count = 2000")
	if err := s.Commit(change); err != nil {
		t.Fatal(err)
	}
}

func TestTheFileShrinksAsABacklogDrains(t *testing.T) {
	const rows, size = 32, 4 << 20
	dir := t.TempDir()
	s, lease := open(t, dir)
	exec(t, s, "PRAGMA synchronous = OFF")
	for i := range 2 * rows {
		key := fmt.Sprint(i % rows)
		change := store.Change{Lease: lease, Deletes: []store.Range{store.Only(key)}}
		if i < rows {
			change.Puts = []store.Put{{Key: key, Value: make([]byte, size)}}
		}
		if err := s.Commit(change); err != nil {
			t.Fatal(err)
		}
	}
	for range rows * size / pageSize / busyPages {
		s.shrinkWhileQuiet()
	}
	for _, name := range []string{"ferry.db", "ferry.db-wal"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() > size {
			t.Errorf("after %d bytes came and went: %v, %v", rows*size, info, err)
		}
	}
}
