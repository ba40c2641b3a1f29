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
	if time.Since(s.shrunk) < shrinkEvery {
		return
	}
	if s.unerased && time.Since(s.logTried) >= quietAfter {
		s.emptyLog()
	}
	_, pages, unused := s.vacuum(2 * busyPages)
	s.growReserve(reserveFor(pages))
	s.measure(pages, unused)
	s.shrunk = time.Now()
	s.quiet.Reset(quietAfter)
}

func (s *Store) shrinkWhileQuiet() {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return
	}
	freed, pages, unused := s.vacuum(quietPages)
	switch {
	case freed && unused > quietPages:
		s.quiet.Reset(0) // in steps, so that a commit can come between
	case freed || s.unerased:
		s.emptyLog()
	}
	s.cutReserve(reserveFor(pages))
	s.growReserve(reserveFor(pages))
	s.measure(pages, unused)
}

// vacuum frees some pages if more than so many are unused, and says how many the store has then.
func (s *Store) vacuum(above int64) (freed bool, pages, unused int64) {
	if s.allPages.QueryRow().Scan(&pages) != nil || s.freePages.QueryRow().Scan(&unused) != nil {
		return false, sizeOf(s.path) / pageSize, 0
	}
	if unused <= above || s.damaged.Load() { // moving pages could spread the damage
		return false, pages, unused
	}
	// Each page that moves is written to the log.
	free, _ := diskFree(s.dir)
	step := min(busyPages, unused, max(quietPages, free/pageSize/2))
	err := s.withRoom(func() error {
		_, err := s.writer.ExecContext(forever, fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, step))
		return err
	})
	if err != nil {
		return false, pages, unused
	}
	return true, pages - step, unused - step
}

// emptyLog moves the log into the database. It hardly waits for a reader, which may be a backup, since
// commits wait meanwhile. It needs s.writing.
func (s *Store) emptyLog() {
	var busy, frames, moved int
	_, _ = s.writer.ExecContext(forever, `PRAGMA busy_timeout = 25`)
	err := s.writer.QueryRowContext(forever, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	_, _ = s.writer.ExecContext(forever, fmt.Sprintf(`PRAGMA busy_timeout = %d`, busyMillis))
	if s.logTried = time.Now(); err == nil && busy == 0 {
		s.unerased = false
	} else if s.unerased {
		s.quiet.Reset(quietAfter)
	}
}
