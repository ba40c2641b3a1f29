package sqlite

import (
	"fmt"

	"github.com/ferry/ferry/internal/store"
)

// Scan implements store.Backend.
func (s *Store) Scan(r store.Range, visit func(key string, value []byte) bool) error {
	if err := s.scan(r, visit); err != nil {
		return fmt.Errorf("cannot read the disk at %s: %w", s.dir, err)
	}
	return nil
}

func (s *Store) scan(r store.Range, visit func(key string, value []byte) bool) error {
	rows, err := s.scanRange.Query(r.From, r.To)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		var value blob
		if err := rows.Scan(&key, &value); err != nil {
			return err
		}
		if !visit(key, value) {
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

// Free implements store.Backend.
func (s *Store) Free() (int64, error) {
	free, err := diskFree(s.dir)
	if err != nil {
		return 0, fmt.Errorf("cannot tell how full the disk at %s is: %w", s.dir, err)
	}
	return free + s.reusable.Load(), nil
}
