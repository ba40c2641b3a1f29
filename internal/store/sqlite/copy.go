package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/store"
)

// scratchFolder, in the data folder, has copies that are under way. Whoever takes
// the folder's lock removes what a crash has left there.
const scratchFolder = "ferry.scratch"

// Scratch makes a private, empty file in the data folder. The caller removes it.
func Scratch(dir string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(dir, scratchFolder), 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(filepath.Join(dir, scratchFolder), "copy")
}

// Promise sets room aside on a disk, as store.DB.Promise does.
type Promise func(bytes int64) (done func(), err error)

// Beside promises room for a file, and leaves minFree alone if that is on the disk of the store in dir.
func Beside(dir, path string, minFree int64) Promise {
	if !sameDisk(dir, filepath.Dir(path)) {
		minFree = 0
	}
	return above(filepath.Dir(path), minFree)
}

func above(dir string, minFree int64) Promise {
	return func(bytes int64) (func(), error) {
		if free, err := diskFree(dir); err == nil && free-minFree < bytes {
			return nil, store.DiskError{Err: fmt.Errorf("the disk has only %s to spare; make room on it", humanize.IBytes(uint64(max(0, free-minFree))))}
		}
		return func() {}, nil
	}
}

func findStore(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); err != nil {
		return fmt.Errorf("there is no store in %s (%w); name a data folder", dir, errors.Unwrap(err))
	}
	return nil
}

// Snapshot copies the store in dir, as it is at one moment, into an empty file, and checks the copy.
// A Ferry may go on writing meanwhile.
func Snapshot(ctx context.Context, dir, into string, room Promise) error {
	if err := findStore(dir); err != nil {
		return err
	}
	into, err := filepath.Abs(into) // or a name that begins "file:" would be read as a URL
	if err != nil {
		return err
	}
	if err := snapshot(ctx, dir, into, room); err != nil {
		return fmt.Errorf("cannot copy the store %s: %w", filepath.Join(dir, databaseFile), errors.Join(ctx.Err(), explain(err)))
	}
	return nil
}

func snapshot(ctx context.Context, dir, into string, room Promise) error {
	if _, err := refuseLoss(dir); err != nil {
		return err
	}
	db := connect(filepath.Join(dir, databaseFile), "mode=rw")
	defer db.Close()
	if err := checkFormat(db); err != nil {
		return err
	}
	var size int64
	if err := db.QueryRow(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size); err != nil {
		return err
	}
	done, err := room(size)
	if err != nil {
		return fmt.Errorf("a copy takes %s, and %w, or give ferry backup --data and a file on another disk", humanize.IBytes(uint64(size)), err)
	}
	_, err = db.ExecContext(ctx, `VACUUM INTO ?`, into)
	if done(); err != nil {
		return err
	}
	// VACUUM copies many kinds of damage without a word.
	copied := connect(into, "mode=rw&_pragma=journal_mode(MEMORY)")
	defer copied.Close()
	if err := checkPages(ctx, copied, thoroughCheck); err != nil {
		return err
	}
	// A release that keeps no tally restores a backup beside the file of a later tally.
	_, err = copied.ExecContext(ctx, deleteTally)
	return err
}
