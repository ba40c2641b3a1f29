package sqlite

import (
	"crypto/rand"
	"fmt"
	"io"
	"math/bits"
	"os"
	"path/filepath"

	"github.com/ferry/ferry/internal/store"
)

const (
	// logSpace is what the log takes: the 1,000 pages that bring on a checkpoint, and a commit.
	logSpace = 1000*pageSize + store.LargeCommit
	// The reserve is a file that only takes room, to be given up when something else has filled
	// the disk: a start and a deletion are writes too. Neither writes more than the store holds.
	minReserve, maxReserve = 1 << 20, 32 << 20
)

// Free implements store.Backend.
func (s *Store) Free() (int64, error) {
	// A checkpoint moves room between the two figures, so the slack is the lower of two looks.
	before := s.slack.Load()
	free, err := diskFree(s.dir)
	if err != nil {
		return 0, fmt.Errorf("cannot tell how full the disk at %s is: %w", s.dir, err)
	}
	return max(0, free+min(before, s.slack.Load())), nil
}

// measure works out the slack from the store's pages and the unused ones among them. It needs s.writing.
func (s *Store) measure(pages, unused int64) {
	// Pages that are in the log alone take their room in the database at the next checkpoint.
	inFile := sizeOf(s.path) - (pages-unused)*pageSize
	s.slack.Store(inFile - max(0, logSpace-sizeOf(s.path+logEnding)) - (maxReserve - s.reserved))
}

// sizeOf is zero for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// reserveFor doubles, so that a growing store seldom has to stop for it.
func reserveFor(pages int64) int64 {
	return min(max(int64(1)<<bits.Len64(uint64(pages*pageSize)), minReserve), maxReserve)
}

// growReserve takes at most half of the room that a full disk gives back. It needs s.writing.
func (s *Store) growReserve(size int64) {
	if size <= s.reserved {
		return
	}
	free, _ := diskFree(s.dir)
	if size = min(size, (free+s.reserved)/2/minReserve*minReserve); size <= s.reserved {
		return
	}
	if allocate(s.reserve, s.reserved, size) != nil {
		size = s.reserved
		_ = s.reserve.Truncate(size) // or else it is larger than it is taken for
	}
	s.reserved = size
}

// cutReserve needs s.writing.
func (s *Store) cutReserve(size int64) {
	if size < s.reserved && s.reserve.Truncate(size) == nil {
		s.reserved = size
	}
}

// makeRoomToOpen gives up the reserve of a store that is not open, if the disk is all but full.
func makeRoomToOpen(dir string) {
	if free, err := diskFree(dir); err == nil && free < minReserve {
		_ = os.Truncate(filepath.Join(dir, databaseFile+reserveEnding), 0) // there may be none
	}
}

// fillWithNoise takes room even where the disk compresses.
func fillWithNoise(file *os.File, from, to int64) error {
	_, err := io.CopyN(io.NewOffsetWriter(file, from), rand.Reader, to-from)
	return err
}
