package sqlite

import (
	"fmt"
	"time"
)

const (
	// A steady flow reuses so many pages, and a quiet store keeps only the few.
	busyPages  = 32 << 20 / pageSize
	quietPages = 1 << 20 / pageSize
	quietAfter = time.Second
	// Asking after each of many small commits would slow them.
	shrinkEvery = 10 * time.Millisecond
)

// shrink gives the disk back what a drained backlog has left. A failure only leaves
// the file larger. It needs s.writing.
func (s *Store) shrink() {
	if time.Since(s.shrunk) >= shrinkEvery {
		s.vacuum(2 * busyPages)
		s.shrunk = time.Now()
		s.quiet.Reset(quietAfter)
	}
}

func (s *Store) shrinkWhileQuiet() {
	s.writing.Lock()
	defer s.writing.Unlock()
	switch freed, left := s.vacuum(quietPages); {
	case freed && left > quietPages:
		s.quiet.Reset(0) // in steps, so that a commit can come between
	case freed:
		_, _ = s.writer.ExecContext(forever, `PRAGMA wal_checkpoint(TRUNCATE)`)
	}
}

// vacuum frees some pages if more than so many are unused, and says how many are left.
func (s *Store) vacuum(above int64) (freed bool, pages int64) {
	if s.freePages.QueryRow().Scan(&pages) != nil {
		return false, 0
	}
	if pages > above {
		if _, err := s.writer.ExecContext(forever, fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, busyPages)); err == nil {
			freed, pages = true, max(0, pages-busyPages)
		}
	}
	s.reusable.Store(pages * pageSize)
	return freed, pages
}
