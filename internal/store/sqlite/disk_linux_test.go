package sqlite

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry/internal/store"
)

func TestFreeSpaceIsCountedInFragments(t *testing.T) {
	virtiofs := unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Bavail: 1000}
	if got := available(&virtiofs); got != 4096*1000 {
		t.Errorf("%d bytes are free", got)
	}
}

func TestAnOpenStoreNeedsNoMoreFileDescriptors(t *testing.T) {
	s, lease := open(t, t.TempDir())
	var limit unix.Rlimit
	check(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	check(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 0, Max: limit.Max}))
	defer func() { check(unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()

	for round := range 3 { // the later ones replace rows, and fill the log
		change := store.Change{Lease: lease, Erase: round == 2}
		for i := range 800 {
			change.Puts = append(change.Puts, store.Put{Key: fmt.Sprint(i), Value: make([]byte, 7000+3000*round)})
		}
		check(s.Commit(change))
	}
	check(s.Scan(store.Only("1"), func(string, []byte) bool {
		check(s.Scan(store.Only("2"), func(string, []byte) bool { return false })) // on the other reader
		return false
	}))
	check(s.Commit(store.Change{Lease: lease, Deletes: []store.Range{{To: "z"}}}))
	s.shrinkWhileQuiet()
	if must(s.Free()) == 0 {
		t.Error("there is no room")
	}
}
