package sqlite

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/ferry/ferry/internal/store"
)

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
