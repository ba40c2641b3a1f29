package promises_test

import (
	"database/sql"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/app/cli"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// current is a fixture of the format that this release writes.
func current(name string) string { return filepath.Join("testdata", strconv.Itoa(store.Format), name) }

func folderWith(t *testing.T, fixture string) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ferry.db"), read(t, fixture))
	return dir
}

func command(t *testing.T, args ...string) string {
	t.Helper()
	var said strings.Builder
	if cli.Main(args, nil, &said, &said) != 0 {
		t.Fatal(said.String())
	}
	return said.String()
}

func TestEveryReleasesDataFolderOpensWhole(t *testing.T) {
	if path := current("ferry.db"); lacks(path) {
		dir := t.TempDir()
		f := start(t, path, inFolder(dir))
		f.fill()
		f.stop()
		crash(t, dir)
		write(t, path, read(t, filepath.Join(dir, "ferry.db")))
		command(t, "backup", current("ferry.backup"), "--data", dir)
	}
	read(t, current("ferry.db"))
	eachFixture(t, "ferry.db", func(t *testing.T, path string) { expectWholeFolder(t, path, folderWith(t, path)) })
}

func expectWholeFolder(t *testing.T, fixture, dir string) {
	f := start(t, fixture, inFolder(dir))
	f.expectFilled()
	f.stop()
	expectCrashed(t, dir)
}

func TestEveryReleasesBackupIsRestoredWhole(t *testing.T) {
	eachFixture(t, "ferry.backup", func(t *testing.T, path string) {
		dir := t.TempDir()
		command(t, "restore", path, "--data", dir)
		expectWholeFolder(t, path, dir)
	})
}

func TestEveryReleasesDatabaseOpensWhole(t *testing.T) {
	if path := current("postgres.sql"); lacks(path) {
		url := pgpeer.URL(t)
		f := start(t, path, inDatabase(url))
		f.fill()
		f.stop()
		dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", url).Output()
		must(t, err)
		// Comments, and commands that only psql knows.
		write(t, path, regexp.MustCompile(`(?m)^(--.*|\\.*)?\n`).ReplaceAll(dump, nil))
	}
	read(t, current("postgres.sql"))
	eachFixture(t, "postgres.sql", func(t *testing.T, path string) {
		url := pgpeer.URL(t)
		_, err := pgpeer.Connect(t, url).Exec(t.Context(), string(read(t, path)))
		must(t, err)
		start(t, path, inDatabase(url)).expectFilled()
	})
}

func TestTheFixturesHaveEveryKindOfKeyThatTheDocsList(t *testing.T) {
	keys := "\n"
	for _, fixture := range []string{"ferry.db", "ring.db"} {
		withCrashed(t, folderWith(t, current(fixture)), func(db *store.DB, _ *journal.Journal) {
			must(t, db.Scan(store.Range{To: "\x7f"}, func(key string, _ []byte) bool {
				keys += key + "\n"
				return true
			}))
		})
	}
	_, table, _ := strings.Cut(string(read(t, "../../../docs/architecture.md")), "| key | holds |")
	table, _, _ = strings.Cut(table, "\n\n")
	dump := string(read(t, current("postgres.sql")))
	kinds := regexp.MustCompile("`([a-z-]+)").FindAllStringSubmatch(table, -1)
	for _, kind := range kinds {
		if !strings.Contains(keys, "\n"+kind[1]) && !strings.Contains(dump, fmt.Sprintf(`VALUES ('\x%x`, kind[1])) {
			t.Errorf("no fixture has a key that begins with %q", kind[1])
		}
	}
	if len(kinds) < 20 {
		t.Errorf("the docs list only %d kinds", len(kinds))
	}
}

func TestANewerDataFolderIsRefusedUntouched(t *testing.T) {
	// A copy made while the newer store is open has its log too, as after a crash.
	live, crashed := folderWith(t, current("ferry.db")), t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(live, "ferry.db"))
	must(t, err)
	_, err = db.Exec(fmt.Sprint("PRAGMA user_version = ", store.Format+1))
	must(t, err)
	must(t, os.CopyFS(crashed, os.DirFS(live)))
	must(t, db.Close())

	for _, dir := range []string{live, crashed} {
		before := storeFiles(dir)
		if _, err := open(t, load(t, current("ferry.db"), inFolder(dir))); err == nil || !strings.Contains(err.Error(), "use a newer Ferry") {
			t.Errorf("got %v", err)
		}
		if !maps.Equal(before, storeFiles(dir)) {
			t.Errorf("the store with %d files has changed", len(before))
		}
	}
}

func storeFiles(dir string) map[string]string {
	files := map[string]string{}
	for _, name := range []string{"ferry.db", "ferry.db-wal"} {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			files[name] = string(content)
		}
	}
	return files
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	url := pgpeer.URL(t)
	conn := pgpeer.Connect(t, url)
	_, err := conn.Exec(t.Context(), string(read(t, current("postgres.sql")))+"UPDATE public.ferry_format SET version = version + 1")
	must(t, err)
	content := func() (text string) {
		must(t, conn.QueryRow(t.Context(), `SELECT schema_to_xml('public', true, false, '')::text`).Scan(&text))
		return text
	}
	before := content()
	if _, err := open(t, load(t, current("postgres.sql"), inDatabase(url))); err == nil || !strings.Contains(err.Error(), "use a newer Ferry") {
		t.Errorf("got %v", err)
	}
	if content() != before {
		t.Error("the database has changed")
	}
}
