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
)

// shrink gives the disk back what a drained backlog has left. A failure only leaves
// the file larger. It needs s.writing.
func (s *Store) shrink() {
	if s.vacuum(2*busyPages) > quietPages {
		s.quiet.Reset(quietAfter)
	}
}

func (s *Store) shrinkWhileQuiet() {
	s.writing.Lock()
	defer s.writing.Unlock()
	before := s.reusable.Load() / pageSize
	if left := s.vacuum(0); left > 0 && left < before {
		s.quiet.Reset(0) // in steps, so that a commit can come between
		return
	}
	_, _ = s.writer.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
}

// vacuum frees some pages if more than so many are unused, and says how many are left.
func (s *Store) vacuum(above int64) (pages int64) {
	if s.freePages.QueryRow().Scan(&pages) != nil {
		return 0
	}
	if pages > above {
		if _, err := s.writer.Exec(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, busyPages)); err == nil {
			pages = max(0, pages-busyPages)
		}
	}
	s.reusable.Store(pages * pageSize)
	return pages
}
