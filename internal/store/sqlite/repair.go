package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/store"
)

// Report is what is wrong with a store's files.
type Report struct {
	// Lost is what a start would lack, and Unrecovered what even a repair does not find of it.
	Lost, Unrecovered Tally
	// Fault, if set, describes the first damaged page.
	Fault string
	// Uncounted is set if records may be gone that nothing tells of, such as all those of a queue.
	Uncounted bool
	// Audited is false if the damage is in a store that a Ferry has open, whose pages keep changing.
	Audited bool
	// Kept is the folder that has the old files after a repair.
	Kept string
}

// Sound says whether the files are as they were written.
func (r Report) Sound() bool { return r.Lost.Commits == 0 && r.Fault == "" }

// Audit looks at the records of a store, and says whether any needs mending. It may write only if mend is set.
type Audit func(db *store.DB, mend bool) (needsMending bool, err error)

// Check reads all of the store in dir and changes nothing. A Ferry may go on writing meanwhile. If the
// files are damaged, it audits what a repair would save.
func Check(ctx context.Context, dir string, audit Audit) (Report, error) {
	return examine(ctx, dir, audit, false)
}

// Repair replaces a damaged store with all that can be read of it, and keeps the old files. Wherever it is
// interrupted, the next opening finds the whole old store or the whole new one.
func Repair(ctx context.Context, dir string, audit Audit) (Report, error) {
	return examine(ctx, dir, audit, true)
}

func examine(ctx context.Context, dir string, audit Audit, repair bool) (r Report, err error) {
	path := filepath.Join(dir, databaseFile)
	if err := findStore(dir); err != nil && sizeOf(path+logEnding)+sizeOf(path+tallyEnding)+sizeOf(path+repairedEnding) == 0 {
		return r, err
	}
	lock, err := lockFolder(dir)
	atRest := err == nil
	switch {
	case atRest:
		defer lock.Close()
		defer os.RemoveAll(filepath.Join(dir, scratchFolder))
	case !errors.Is(err, errInUse):
		return r, err
	case repair:
		return r, fmt.Errorf("the data folder %s is %w; stop that one first", dir, errInUse)
	}
	short, err := findShortfall(dir)
	needsMending := false
	if r.Lost = short.lost; err == nil && r.Sound() && sizeOf(path) > 0 {
		needsMending, err = auditInPlace(ctx, path, true, audit)
	}
	if isDamage(err) {
		r.Fault = err.Error()
	} else if err != nil {
		return r, fmt.Errorf("cannot check the store %s: %w", path, err)
	}
	if r.Audited = r.Sound() || atRest; !atRest || r.Sound() && (!repair || !needsMending) {
		return r, nil
	}
	// Where the tally cannot be read, the log may still show a loss.
	dropped, err := droppedFromLog(path+logEnding, false)
	if err != nil {
		return r, err
	}
	saved, err := rebuild(ctx, dir, r.Lost.Commits > 0 || dropped > 0, audit, repair)
	if err != nil {
		return r, fmt.Errorf("cannot copy what is left of the store %s, which stays as it is: %w", path, err)
	}
	// Without a bound, the lost commits are known only from the log, and so have been read.
	if r.Unrecovered, r.Uncounted = r.Lost, saved.uncounted; saved.tally.Commits > 0 || short.bound.Commits == 0 {
		r.Unrecovered = short.bound.since(saved.tally)
	}
	if repair {
		if err = Rename(filepath.Join(dir, scratchFolder, databaseFile), path+repairedEnding); err == nil {
			r.Kept, err = finishRepair(dir)
		}
	}
	return r, err
}

// AuditSnapshot looks at the records of a snapshot whose pages have been checked.
func AuditSnapshot(ctx context.Context, path string, audit Audit) error {
	_, err := auditInPlace(ctx, path, false, audit)
	return err
}

// auditInPlace checks the pages, if asked to, and then the records, all as they are at one moment.
func auditInPlace(ctx context.Context, path string, pages bool, audit Audit) (needsMending bool, err error) {
	db := connectToRead(path)
	defer db.Close()
	moment, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = moment.Rollback() }()
	if err := checkFormat(moment); err != nil {
		return false, err
	}
	if pages {
		if err := checkPages(ctx, moment, thoroughCheck); err != nil {
			return false, err
		}
	}
	statement, err := moment.Prepare(selectRange)
	if err != nil {
		return false, err
	}
	defer statement.Close()
	return audit(store.Bare(view{statement}), false)
}

// rebuild makes a store in the scratch folder.
func rebuild(ctx context.Context, dir string, pastDamage bool, audit Audit, mend bool) (saved salvaged, err error) {
	path, scratch := filepath.Join(dir, databaseFile), filepath.Join(dir, scratchFolder)
	size := sizeOf(path) + sizeOf(path+logEnding)
	if _, err := above(dir, 0)(size); err != nil {
		return saved, fmt.Errorf("a copy takes up to %s, and %w, or move the folder to a larger one", humanize.IBytes(uint64(size)), err)
	}
	log, err := readLog(path + logEnding)
	if err != nil {
		return saved, err
	}
	if !pastDamage {
		log.frames = log.frames[:log.sound]
	}
	saved, err = salvageInto(ctx, dir, log.frames)
	// A log that has lost its end after a checkpoint is older than the database, and would spoil it.
	if err == nil && saved.tally.Commits > 0 && saved.tally.Commits < checkpointedTally(path).Commits {
		saved, err = salvageInto(ctx, dir, nil)
	}
	if err != nil {
		return saved, err
	}
	copied, err := Open(scratch)
	if err != nil {
		return saved, err
	}
	_, err = audit(store.Bare(copied), mend)
	if err = errors.Join(err, copied.Close()); err == nil && sizeOf(copied.path+logEnding) > 0 {
		err = errors.New("the copy's log could not be emptied; make room on the disk")
	}
	return saved, err
}

// salvageInto saves the database, with these frames of its log, as that of the scratch folder.
func salvageInto(ctx context.Context, dir string, frames []frame) (saved salvaged, err error) {
	m, err := openImage(filepath.Join(dir, databaseFile), frames)
	if err != nil {
		return saved, err
	}
	defer m.close()
	file, err := Scratch(dir)
	if err != nil {
		return saved, err
	}
	saved, err = salvage(ctx, m, file.Name())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return saved, err
	}
	return saved, os.Rename(file.Name(), filepath.Join(dir, scratchFolder, databaseFile))
}

// finishRepair puts a repaired store in place, if there is one, and gives the folder of the old files.
func finishRepair(dir string) (kept string, err error) {
	path := filepath.Join(dir, databaseFile)
	repaired, err := os.Stat(path + repairedEnding)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	kept = filepath.Join(dir, "damaged-"+repaired.ModTime().UTC().Format("20060102-150405.000"))
	if err := os.MkdirAll(kept, 0o700); err != nil {
		return "", err
	}
	for _, ending := range append([]string{""}, companions...) {
		if err := Rename(path+ending, filepath.Join(kept, databaseFile+ending)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	if err := syncFolder(dir); err != nil {
		return "", err
	}
	return kept, Rename(path+repairedEnding, path)
}

// view is a store.Backend that can only be read.
type view struct{ selectRange *sql.Stmt }

func (v view) Scan(r store.Range, visit func(key string, value []byte) bool) error {
	return scan(v.selectRange, r, visit)
}
func (view) Acquire(string) (store.Lease, error) { return store.Lease{}, errors.ErrUnsupported }
func (view) Commit(store.Change) error           { return errors.ErrUnsupported }
func (view) Free() (int64, error)                { return 0, nil }
func (view) Close() error                        { return nil }
