package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"github.com/dustin/go-humanize"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/ferry/ferry/internal/store"
)

// scratchFolder, in the data folder, has copies that are under way. Whoever takes
// the folder's lock removes what a crash has left there.
const scratchFolder = "ferry.scratch"

// ErrExists refuses to replace a store.
var ErrExists = errors.New("there is a store already")

// Scratch makes a private, empty file in the data folder. The caller removes it.
func Scratch(dir string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(dir, scratchFolder), 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(filepath.Join(dir, scratchFolder), "copy")
}

func connect(path string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+"?mode=rw&_pragma=busy_timeout(10000)")
}

// Snapshot copies the store in dir, as it is at one moment, into an empty file.
// A Ferry may go on writing meanwhile.
func Snapshot(ctx context.Context, dir, into string) error {
	path := filepath.Join(dir, "ferry.db")
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("there is no store in %s (%w); name a data folder", dir, errors.Unwrap(err))
	}
	into, err := filepath.Abs(into) // or a name that begins "file:" would be read as a URL
	if err != nil {
		return err
	}
	db, err := connect(path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := checkFormat(db); err != nil {
		return fmt.Errorf("cannot copy the store %s: %w", path, err)
	}
	var size int64
	if err := db.QueryRow(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size); err != nil {
		return err
	}
	if free, err := diskFree(filepath.Dir(into)); err == nil && free < size {
		return store.DiskError{Err: fmt.Errorf("a copy of the store takes %s, and the disk has %s free; make room, or give ferry backup --data and a file on another disk",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(free)))}
	}
	if _, err := db.ExecContext(ctx, `VACUUM INTO ?`, into); err != nil {
		return fmt.Errorf("cannot copy the store %s: %w", path, errors.Join(ctx.Err(), err))
	}
	return nil
}

func checkFormat(db *sql.DB) error {
	var id, version int
	switch err := db.QueryRow(`SELECT application_id, user_version FROM pragma_application_id, pragma_user_version`).Scan(&id, &version); {
	case err != nil:
		return err
	case id != applicationID:
		return errors.New("it is another program's database")
	case version > formatVersion:
		return fmt.Errorf("it has format %d and this Ferry reads format %d; use a newer Ferry", version, formatVersion)
	}
	return nil
}

// Replace makes the snapshot that fill writes the store in dir. Wherever it is
// interrupted, dir has the whole old store or the whole new one.
func Replace(dir string, force bool, fill func(*os.File) error) error {
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	path := filepath.Join(dir, "ferry.db")
	_, err = os.Lstat(path)
	exists := err == nil
	if exists && !force {
		return fmt.Errorf("%w in %s", ErrExists, dir)
	}
	file, err := Scratch(dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(filepath.Dir(file.Name()))
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := ready(file.Name()); err != nil {
		return fmt.Errorf("the backup cannot be used: %w", err)
	}
	if exists {
		if err := emptyLog(path); err != nil {
			return fmt.Errorf("cannot close the old store, so it stays: %w", err)
		}
	}
	// SQLite would apply the old store's log to the new one.
	for _, ending := range []string{"-wal", "-shm", "-journal"} {
		if err := os.RemoveAll(path + ending); err != nil {
			return err
		}
	}
	if err := syncFolder(dir); err != nil {
		return err
	}
	return Rename(file.Name(), path)
}

// ready checks a snapshot, and turns on the write-ahead log, which VACUUM leaves off.
func ready(path string) (err error) {
	db, err := connect(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := checkSnapshot(db); err != nil {
		return err
	}
	_, err = db.Exec(`PRAGMA journal_mode = WAL`)
	return err
}

func checkSnapshot(db *sql.DB) error {
	if err := checkFormat(db); err != nil {
		return err
	}
	var verdict string
	if err := db.QueryRow(`PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return fmt.Errorf("the store was damaged when it was copied: %s", verdict)
	}
	return nil
}

// emptyLog leaves all of a store in its main file, unless it is past reading.
func emptyLog(path string) error {
	db, err := connect(path)
	if err != nil {
		return err
	}
	defer db.Close()
	var busy, frames, moved int
	err = db.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	if fault, ok := errors.AsType[*driver.Error](err); ok && (fault.Code()&0xff == codes.SQLITE_CORRUPT || fault.Code() == codes.SQLITE_NOTADB) {
		return nil
	}
	if busy != 0 {
		return errors.New("another program is reading it")
	}
	return err
}

// Rename is os.Rename, which then outlasts a power cut.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(to))
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // which cannot
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
