package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strings"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/ferry/ferry/internal/store"
)

// codeOf gives SQLite's primary result code, or zero.
func codeOf(err error) int {
	if fault, ok := errors.AsType[*driver.Error](err); ok {
		return fault.Code() & 0xff
	}
	return 0
}

// errUnsound is wrapped by what a check of the pages has found.
var errUnsound = errors.New("a page is not as it was written")

func isDamage(err error) bool {
	return codeOf(err) == codes.SQLITE_CORRUPT || codeOf(err) == codes.SQLITE_NOTADB || errors.Is(err, errUnsound)
}

// explain gives damage its kind and its advice, and leaves any other error as it is.
func explain(err error) error {
	if isDamage(err) {
		return fmt.Errorf("%w: %w; %s", store.ErrDamaged, err, store.RepairAdvice)
	}
	return err
}

// failure is the error of a read or a write.
func (s *Store) failure(doing string, err error) error {
	if isDamage(err) {
		s.damaged.Store(true)
	}
	return fmt.Errorf("cannot %s the disk at %s: %w", doing, s.dir, explain(err))
}

// The checks of a database's pages. Only the thorough one compares the index with the rows.
const quickCheck, thoroughCheck = `PRAGMA quick_check(1)`, `PRAGMA integrity_check(1)`

func checkPages(ctx context.Context, db querier, check string) error {
	var verdict string
	if err := db.QueryRowContext(ctx, check).Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return fmt.Errorf("%w (%s)", errUnsound, strings.ReplaceAll(strings.TrimPrefix(verdict, "*** in database main ***\n"), "\n", "; "))
}
