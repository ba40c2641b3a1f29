// Package sqlite is the store in a data folder.
package sqlite

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver

	"github.com/ferry/ferry/internal/store"
)

// The files in a data folder. The store's others are named by adding an ending to databaseFile.
const (
	databaseFile, lockFile = "ferry.db", "ferry.lock"

	logEnding, tallyEnding, reserveEnding, repairedEnding = "-wal", "-tally", "-reserve", "-repaired"
)

// companions are the endings of the files that must never be taken for those of another database.
var companions = []string{logEnding, "-shm", "-journal", tallyEnding}

const readers, busyMillis = 2, 10_000

// Store is a store.Backend.
type Store struct {
	dir, path string
	lock      *flock.Flock
	// writers has only one connection, which is writer.
	writers, reader *sql.DB
	statements
	// slack is the room inside the store's files, less what they have yet to take for its own work.
	slack   atomic.Int64
	damaged atomic.Bool
	behind  Tally
	// quiet fires once there has been no commit for a while.
	quiet *time.Timer

	// writing guards the fields of this group. It is held by whoever commits the queue.
	writing sync.Mutex
	writer  *sql.Conn
	// epochs spares reading the leases that this process has given out. No other
	// process can change them.
	epochs             map[string]int64
	shrunk             time.Time
	tally              bound
	tallyFile, reserve *os.File
	reserved           int64
	// unerased is set while the log may hold a secret that has been deleted.
	unerased bool
	logTried time.Time
	closed   bool

	queueMu sync.Mutex
	queue   []*request
}

// Open opens the store in dir, creating both if need be. Only one process at a
// time can have it open.
func Open(dir string) (*Store, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, path: filepath.Join(dir, databaseFile), epochs: map[string]int64{}, lock: lock}
	if err := s.open(); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("cannot open the store %s: %w", s.path, explain(err))
	}
	return s, nil
}

// Behind is what the store lacks of its original, if its folder was copied while a Ferry had it open.
func (s *Store) Behind() Tally { return s.behind }

// Owns says whether path is one of the files of a data folder's store.
func Owns(path string) bool {
	dir, name := filepath.Split(path)
	_, err := os.Stat(filepath.Join(dir, lockFile))
	return err == nil && (name == databaseFile || name == lockFile || strings.HasPrefix(name, databaseFile+"-"))
}

var errInUse = errors.New("in use by another Ferry")

// lockFolder creates the data folder if need be, and keeps any other Ferry out of it.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder: %w", err)
	}
	// Closing any descriptor of the database would drop a lock held on it.
	lock := flock.New(filepath.Join(dir, lockFile))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder: %w", err)
	}
	if !held {
		return nil, fmt.Errorf("the data folder %s is %w; stop that one, or give this one a folder of its own", dir, errInUse)
	}
	_ = os.RemoveAll(filepath.Join(dir, scratchFolder)) // it would only take room
	makeRoomToOpen(dir)
	if _, err := finishRepair(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot put the repaired store in place: %w", err), lock.Close())
	}
	return lock, nil
}

// connect opens nothing yet: the first use of the pool does, and reports any failure.
func connect(path, options string) *sql.DB {
	source := fmt.Sprintf("file:%s?_pragma=busy_timeout(%d)&%s", url.PathEscape(filepath.ToSlash(path)), busyMillis, options)
	db, _ := sql.Open("sqlite", source) // only an unknown driver fails
	return db
}

func openPrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
}

// open takes every file descriptor that the store will need, since clients may use up the rest.
func (s *Store) open() (err error) {
	if s.behind, err = refuseLoss(s.dir); err != nil {
		return err
	}
	if err := syncLog(s.path + logEnding); err != nil {
		return err
	}
	// SQLite gives its other files the mode of this one.
	file, err := openPrivate(s.path)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	// A crash may have come between the deletion of a secret and the emptying of the log.
	s.unerased = sizeOf(s.path+logEnding) > 0
	// Without fullfsync, macOS leaves a commit in the disk's cache. Without temp_store, a large statement opens a file.
	s.writers = connect(s.path, "_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=journal_size_limit(33554432)&_pragma=temp_store(MEMORY)")
	if s.writer, err = s.writers.Conn(forever); err != nil {
		return err
	}
	if err := s.prepare(); err != nil {
		return err
	}
	if err := s.openReaders(); err != nil {
		return err
	}
	if err := s.prepareStatements(); err != nil {
		return err
	}
	if s.reserve, err = openPrivate(s.path + reserveEnding); err != nil {
		return err
	}
	s.reserved = sizeOf(s.reserve.Name())
	s.quiet = time.AfterFunc(math.MaxInt64, s.shrinkWhileQuiet)
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.openTally(); err != nil {
		return err
	}
	s.shrink()
	return nil
}

// openReaders fills the pool, which would otherwise open a connection when it first needs one.
func (s *Store) openReaders() error {
	s.reader = connect(s.path, "_pragma=query_only(1)")
	s.reader.SetMaxOpenConns(readers)
	s.reader.SetMaxIdleConns(readers)
	for range readers {
		conn, err := s.reader.Conn(forever)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := checkFormat(conn); err != nil { // a first read opens the log
			return err
		}
	}
	return nil
}

// Close implements store.Backend.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.quiet != nil {
		s.quiet.Stop()
	}
	s.closed = true
	if s.tally.Folder != 0 {
		s.tally.Folder = 0
		s.publishTally()
	}
	_, _ = s.tallyFile.Close(), s.reserve.Close() // neither holds anything that must last
	var err error
	if s.writer != nil {
		s.closeStatements()
		_ = s.writer.Close() // it only goes back to writers
	}
	for _, db := range []*sql.DB{s.reader, s.writers} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return errors.Join(err, s.lock.Close())
}

// Options are an instance's name and limits.
type Options struct {
	// Name is part of the name of Ferry's bookkeeping on brokers. Empty is the
	// one that the store remembers, or at first the host's.
	Name string
	// QuotaMessages and QuotaBytes bound all that is stored, dead letters too.
	// Zero is 100 million messages and 10 GiB.
	QuotaMessages, QuotaBytes int64
	// MinFree is the disk space below which sources are left alone.
	MinFree int64
	// Logger is told if the folder is a copy that lacks commits. Nil is slog's default.
	Logger *slog.Logger
}

// OpenDB opens the SQLite store in dir, creating both if need be. It fails if
// another process has it open, or if the store has lost commits, which "ferry store repair" then saves.
func OpenDB(dir string, options Options) (*store.DB, error) {
	backend, err := Open(dir)
	if err != nil {
		return nil, err
	}
	if behind := backend.Behind(); behind.Commits > 0 {
		cmp.Or(options.Logger, slog.Default()).Warn("the data folder is a copy of one that was in use, and lacks its latest commits", "data", dir, "lacks", behind.String())
	}
	db, err := store.New(backend, options.Name, store.Limits{
		Quota:   store.Usage{Messages: cmp.Or(options.QuotaMessages, 100_000_000), Bytes: cmp.Or(options.QuotaBytes, 10<<30)},
		MinFree: options.MinFree,
	})
	if err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	return db, nil
}
