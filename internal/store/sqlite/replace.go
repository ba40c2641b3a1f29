package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// ErrExists refuses to replace a store.
var ErrExists = errors.New("there is a store already")

// Replace makes the snapshot that fill writes the store in dir. Wherever it is
// interrupted, dir has the whole old store or the whole new one.
func Replace(dir string, force bool, fill func(*os.File) error) error {
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	path := filepath.Join(dir, databaseFile)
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
	// SQLite would apply the old store's log to the new one, and its tally would show a loss.
	for _, ending := range companions {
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
	db := connect(path, "mode=rw")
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
	err := checkPages(forever, db, quickCheck)
	if isDamage(err) {
		return fmt.Errorf("the store was damaged when it was copied: %w", err)
	}
	return err
}

// emptyLog leaves all of a store in its main file, unless it is past reading.
func emptyLog(path string) error {
	db := connect(path, "mode=rw")
	defer db.Close()
	var busy, frames, moved int
	err := db.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	if isDamage(err) {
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
