package journal_test

import (
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/smalldisk"
)

func TestABacklogOfSmallBatchesCanBeDiscardedOnAFullDisk(t *testing.T) {
	smalldisk.Run(t, 192<<20, func(dir string) {
		backend, err := sqlite.Open(dir)
		check(t, err)
		defer backend.Close()
		j := open(t, backend)
		for i := range 6000 { // a page each, and more than the log and the reserve can hold
			j.Append(journal.Batch{Messages: []message.Message{{Body: make([]byte, 15_000)}}})
			if i%100 == 99 {
				check(t, j.Close())
				j = open(t, backend)
			}
		}
		check(t, j.Close())
		smalldisk.Fill(t, dir)
		db := openStore(t, backend)
		check(t, journal.Discard(db, "orders"))
		if left := rowsIn(t, db); left > 0 {
			t.Errorf("%d rows are left", left)
		}
	})
}
