package postgres

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/ferry/ferry/internal/store"
)

// Most scans stop early, so pages begin small and grow. A page ends with the row that
// reaches its bytes.
const (
	firstRows, mostRows   = 32, 4096
	firstBytes, mostBytes = 256 << 10, 4 << 20
)

// A value's length is known without reading it.
const pageQuery = `SELECT key, value FROM (
		SELECT key, value, sum(size) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - size AS before FROM (
			SELECT key, value, coalesce(octet_length(value), 0) AS size FROM ferry_entries
			WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3) AS candidates
	) AS summed WHERE before < $4 ORDER BY key`

// Scan implements store.Backend. Each page is a snapshot of its own, so a long scan
// may see the part of a concurrent commit that lies ahead of it.
func (s *Store) Scan(r store.Range, visit func(key string, value []byte) bool) error {
	if err := s.fence(); err != nil {
		return err
	}
	return scanPages(r, visit, func(p pageRequest) (page []store.Put, err error) {
		err = s.repeatable(s.pool, func(ctx context.Context, conn *pgx.Conn) (err error) {
			if page, err = p.read(ctx, conn); err != nil || !needsConfirming(r, len(page) > 0) {
				return err
			}
			return s.confirm(ctx, conn)
		})
		return page, err
	})
}

type pageRequest struct {
	store.Range
	maxRows, maxBytes int
}

func (p pageRequest) read(ctx context.Context, conn *pgx.Conn) ([]store.Put, error) {
	rows, _ := conn.Query(ctx, pageQuery, pgx.QueryResultFormats{pgx.BinaryFormatCode}, []byte(p.From), []byte(p.To), p.maxRows, p.maxBytes)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (store.Put, error) {
		raw := row.RawValues()
		return store.Put{Key: string(raw[0]), Value: bytes.Clone(raw[1])}, nil
	})
}

func scanPages(r store.Range, visit func(key string, value []byte) bool, read func(pageRequest) ([]store.Put, error)) error {
	for maxRows, maxBytes := firstRows, firstBytes; ; {
		page, err := read(pageRequest{r, maxRows, maxBytes})
		if err != nil {
			return err
		}
		size := 0
		for _, row := range page {
			if size += len(row.Value); !isWitness(row.Key) && !visit(row.Key, row.Value) {
				return nil
			}
		}
		if len(page) < maxRows && size < maxBytes {
			return nil
		}
		r.From = store.Only(page[len(page)-1].Key).To
		maxRows = min(4*len(page), mostRows)
		if size >= maxBytes {
			maxBytes = min(2*maxBytes, mostBytes)
		}
	}
}
