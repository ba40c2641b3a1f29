package sqlite

import (
	"database/sql"
	"fmt"

	"github.com/ferry/ferry/internal/store"
)

// Scan implements store.Backend.
func (s *Store) Scan(r store.Range, visit func(key string, value []byte) bool) error {
	if err := scan(s.scanRange, r, visit); err != nil {
		return s.failure("read", err)
	}
	return nil
}

var errDisorder = fmt.Errorf("%w (its keys are out of order)", errUnsound)

const selectRange = `SELECT key, value FROM entries WHERE key >= ? AND key < ? ORDER BY key`

func scan(selectRange *sql.Stmt, r store.Range, visit func(key string, value []byte) bool) error {
	rows, err := selectRange.Query(r.From, r.To)
	if err != nil {
		return err
	}
	defer rows.Close()
	for last := (sql.NullString{}); rows.Next(); {
		var key sql.NullString
		var value blob
		if err := rows.Scan(&key, &value); err != nil {
			return err
		}
		// A damaged index can give keys out of order, which would have a reader go round in circles.
		if key.String < r.From || key.String >= r.To || !key.Valid || last.Valid && key.String <= last.String {
			return errDisorder
		}
		if last = key; !visit(key.String, value) {
			break
		}
	}
	return rows.Err()
}

// blob keeps the bytes that the driver has made for it, which database/sql would
// copy again. The store's tests check that they last.
type blob []byte

func (b *blob) Scan(value any) error {
	*b, _ = value.([]byte)
	return nil
}
