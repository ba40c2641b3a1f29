package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/store"
)

const (
	applicationID = 0x46455259 // "FERY"
	pageSize      = 16 << 10
)

var errForeign = errors.New("it is another program's database")

func schema(journalMode string) string {
	// The first three work only in this order, which a DSN does not keep.
	return fmt.Sprintf(`
		PRAGMA page_size = %d;
		PRAGMA auto_vacuum = INCREMENTAL;
		PRAGMA journal_mode = %s;
		BEGIN;
		CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB);
		CREATE TABLE leases (name TEXT PRIMARY KEY, epoch INTEGER NOT NULL) WITHOUT ROWID;
		PRAGMA application_id = %d;
		PRAGMA user_version = %d;
		COMMIT`, pageSize, journalMode, applicationID, store.Format)
}

// prepare makes a blank database a store, and checks any other.
func (s *Store) prepare() error {
	blank, err := isBlank(s.writer)
	if blank {
		_, err = s.writer.ExecContext(forever, schema("WAL"))
	}
	return err
}

// isBlank refuses a database that is neither blank nor a store of this format.
func isBlank(db querier) (bool, error) {
	var tables int
	if err := db.QueryRowContext(forever, `SELECT count(*) FROM sqlite_schema`).Scan(&tables); err != nil {
		return false, err
	}
	switch err := checkFormat(db); {
	case !errors.Is(err, errForeign):
		return false, err
	case tables > 0:
		return false, fmt.Errorf("%w; give Ferry a folder of its own", err)
	}
	return true, nil
}

// querier is a pool or one connection.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func checkFormat(db querier) error {
	var id, version int
	switch err := db.QueryRowContext(forever, `SELECT application_id, user_version FROM pragma_application_id, pragma_user_version`).Scan(&id, &version); {
	case err != nil:
		return err
	case id != applicationID:
		return errForeign
	case version != store.Format:
		return fmt.Errorf("it has %w", store.FormatError(version))
	}
	return nil
}
