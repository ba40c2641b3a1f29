package sqlite

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ferry/ferry/internal/store"
)

// Tally counts commits, and the messages that they stored.
//
// SQLite takes a damaged log for one that a crash has cut short, and drops the rest in silence.
// So each commit raises a tally in the database, and once it is synced the tally goes into a file
// of its own. That file is never synced: after a power cut it may be behind, but never ahead.
type Tally struct {
	Commits  int64 `json:"commits"`
	Messages int64 `json:"messages"`
}

// The tally's row is the table's first, so it often shares its page with the records that a commit
// writes anyway. Its key is a blob, which lies outside every range of text.
const (
	tallyKey    = "\x00"
	selectTally = `SELECT value FROM entries WHERE rowid = 0`
	insertTally = `INSERT OR REPLACE INTO entries (rowid, key, value) VALUES (0, x'00', ?)`
	updateTally = `UPDATE entries SET value = ? WHERE rowid = 0`
	deleteTally = `DELETE FROM entries WHERE rowid = 0`
)

// errNoTally is for a store that is new, restored, or from a release that kept none.
var errNoTally = errors.New("the store has no tally")

// bound is what the tally's file holds.
type bound struct {
	Tally
	// Folder is the checksum of the path where a Ferry has the store open, or zero after a clean stop.
	Folder uint32
}

func sealed(fields any) []byte {
	return store.Seal(make([]byte, 0, 32), func(b []byte) []byte {
		b, _ = binary.Append(b, binary.BigEndian, fields) // they have a fixed size
		return b
	})
}

// unsealed gives zero for what is missing or damaged.
func unsealed[T any](value []byte) (fields T) {
	if content, _, intact := store.Unseal(value); intact {
		_, _ = binary.Decode(content, binary.BigEndian, &fields)
	}
	return fields
}

func folderMark(dir string) uint32 {
	path, _ := filepath.Abs(dir)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return crc32.ChecksumIEEE([]byte(path)) | 1
}

// openTally needs s.writing.
func (s *Store) openTally() (err error) {
	if s.tallyFile, err = openPrivate(s.path + tallyEnding); err != nil {
		return err
	}
	if s.tally.Tally, err = readTally(s.writer); errors.Is(err, errNoTally) {
		err = s.beginTally()
	}
	if err != nil {
		return err
	}
	s.tally.Folder = folderMark(s.dir)
	s.publishTally()
	return nil
}

// beginTally first ends, for good, any tally that another database has left in the file.
func (s *Store) beginTally() error {
	if err := errors.Join(s.tallyFile.Truncate(0), s.tallyFile.Sync()); err != nil {
		return err
	}
	err := s.withRoom(func() error {
		_, err := s.writer.ExecContext(forever, insertTally, sealed(Tally{}))
		return err
	})
	s.emptyLog() // or the loss of this log would leave a store with no tally
	return err
}

// publishTally needs s.writing. After a failure the file is only behind.
func (s *Store) publishTally() { _, _ = s.tallyFile.WriteAt(sealed(s.tally), 0) }

func readTally(db querier) (Tally, error) {
	var value blob
	err := db.QueryRowContext(forever, selectTally).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoTally
	} else if _, _, intact := store.Unseal(value); err == nil && !intact {
		err = fmt.Errorf("%w (its count of commits has changed)", errUnsound)
	}
	return unsealed[Tally](value), err
}

// since gives what t has beyond an earlier tally.
func (t Tally) since(earlier Tally) Tally {
	if t.Commits <= earlier.Commits {
		return Tally{}
	}
	return Tally{Commits: t.Commits - earlier.Commits, Messages: max(0, t.Messages-earlier.Messages)}
}

// String is for a lower bound.
func (t Tally) String() string {
	count := func(n int64, what string) string {
		return humanize.Comma(n) + " " + english.PluralWord(int(n), what, "")
	}
	if t.Messages == 0 {
		return "at least " + count(t.Commits, "commit")
	}
	return fmt.Sprintf("at least %s, which stored %s", count(t.Commits, "commit"), count(t.Messages, "message"))
}

// LossError refuses a store that lacks commits. To go on would write over what is left of them.
type LossError struct{ Lost Tally }

func (e LossError) Error() string {
	return fmt.Sprintf(`it has lost %s; check the disk, then run "ferry store repair" to save what can be read and go on, or restore a backup`, e.Lost)
}

// Unwrap gives the kind.
func (LossError) Unwrap() error { return store.ErrDamaged }

// shortfall is what a store lacks.
type shortfall struct {
	lost Tally
	// elsewhere is set if the folder may be a copy of one in use, whose files are of different moments,
	// and a repair would save no more.
	elsewhere bool
	// bound is the least that the store should have.
	bound Tally
}

// findShortfall changes neither the database nor its log, as a connection that may write would when it
// closed. So it also refuses a newer format. A Ferry may be writing meanwhile.
func findShortfall(dir string) (short shortfall, err error) {
	path := filepath.Join(dir, databaseFile)
	// Before the database, or a running Ferry would get ahead of it.
	value, _ := os.ReadFile(path + tallyEnding) // without it less is known
	outside := unsealed[bound](value)
	empty := sizeOf(path) == 0
	var inside Tally
	if !empty { // SQLite would delete the log of an empty one
		inside, err = peekTally(path)
	}
	if errors.Is(err, errNoTally) { // so the file is about a database that this one has replaced
		outside, err = bound{}, nil
	}
	if short.bound = outside.Tally; err != nil {
		return short, err
	}
	short.lost = outside.since(inside)
	dropped, err := droppedFromLog(path+logEnding, empty)
	if err != nil {
		return short, err
	}
	short.lost.Commits = max(short.lost.Commits, dropped)
	short.elsewhere = outside.Folder != 0 && outside.Folder != folderMark(dir) && !empty && dropped == 0
	return short, nil
}

func peekTally(path string) (Tally, error) {
	db := connectToRead(path)
	defer db.Close()
	if blank, err := isBlank(db); blank || err != nil {
		return Tally{}, err
	}
	return readTally(db)
}

// checkpointedTally is the tally of the database without its log, or zero if that cannot be read.
func checkpointedTally(path string) Tally {
	db := connect(path, "mode=ro&immutable=1")
	defer db.Close()
	tally, _ := readTally(db)
	return tally
}

// connectToRead leaves no files behind.
func connectToRead(path string) *sql.DB {
	if _, err := os.Stat(path + logEnding); err == nil {
		return connect(path, "mode=ro")
	}
	if _, err := os.Stat(path + "-journal"); err == nil {
		return connect(path, "mode=rw") // its making was cut short, and has to be undone
	}
	return connect(path, "mode=ro&immutable=1")
}

// refuseLoss is findShortfall for whoever needs a whole store.
func refuseLoss(dir string) (behind Tally, err error) {
	short, err := findShortfall(dir)
	if err == nil && short.lost.Commits > 0 && !short.elsewhere {
		err = LossError{short.lost}
	}
	return short.lost, err
}
