package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// vacuumBytes is how much is written between two vacuums, at least. A row counts
	// as rowBytes more than it has.
	vacuumBytes, rowBytes = 16 << 20, 256
	// vacuumRest is how many times as long as a vacuum took the next one waits, since
	// each reads the whole index.
	vacuumRest  = 10
	vacuumLimit = 10 * time.Minute
)

// wrote counts a commit towards the next vacuum.
func (s *Store) wrote(bytes int) {
	if s.written.Add(int64(bytes)) >= vacuumBytes {
		select {
		case s.due <- struct{}{}:
		default:
		}
	}
}

// vacuum lets new rows take the place of deleted ones while that is still in memory.
// Autovacuum looks once a minute, by when a busy member has left gigabytes behind.
func (s *Store) vacuum(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.due:
		}
		began := time.Now()
		watched, dog, stop := watch(ctx, vacuumLimit)
		_ = s.borrow(watched, dog, s.pool, func(ctx context.Context, conn *pgx.Conn) error { // autovacuum remains
			_, err := conn.Exec(ctx, `VACUUM (SKIP_LOCKED) ferry_entries`)
			return err
		})
		stop()
		s.written.Store(0)
		select {
		case <-ctx.Done():
			return
		case <-time.After(vacuumRest * time.Since(began)):
		}
		select {
		case <-s.due:
		default:
		}
	}
}
