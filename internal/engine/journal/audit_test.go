package journal_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/internal/store/schema"
)

// spoilt gives a store whose journal had two batches of 50 messages before spoil changed the first row.
func spoilt(t *testing.T, spoil func(first store.Put, writes *store.Mender)) (*memstore.Disk, *store.DB) {
	disk := memstore.NewDisk()
	j := open(t, disk.Open())
	for batch := range 2 {
		messages := make([]message.Message, 50)
		for i := range messages {
			messages[i].Body = fmt.Appendf(nil, "message %d", 1+50*batch+i)
		}
		j.Append(journal.Batch{Messages: messages})
	}
	check(t, j.Close())
	db := openStore(t, disk.Open())
	var first store.Put
	check(t, db.Scan(store.Prefix(schema.Row+"orders"+"/"), func(key string, value []byte) bool { first = store.Put{Key: key, Value: value}; return false }))
	writes := store.NewMender(db)
	spoil(first, writes)
	check(t, writes.Flush())
	return disk, db
}

func repair(t *testing.T, db *store.DB) store.Finding {
	t.Helper()
	mend := store.NewMender(db)
	findings, _, err := journal.Audit(db, mend)
	check(t, err)
	check(t, mend.Flush())
	if _, needsMending, err := journal.Audit(db, nil); len(findings) != 1 || needsMending || err != nil {
		t.Fatalf("found %+v; after the repair: %v, %v", findings, needsMending, err)
	}
	return findings[0]
}

func TestZerosInABatchCostOnlyTheMessagesThatTheyTouch(t *testing.T) {
	disk, db := spoilt(t, func(row store.Put, writes *store.Mender) {
		clear(row.Value[bytes.Index(row.Value, []byte("message 10")):bytes.Index(row.Value, []byte("message 13"))])
		writes.Put(row)
	})
	if f := repair(t, db); f.Damaged != 4 || f.Intact != 96 {
		t.Errorf("found %+v", f)
	}
	entries, err := open(t, disk.Open()).Next(t.Context(), 0, adapters.Limit{Messages: 50, Bytes: 1 << 20}, 0)
	check(t, err)
	for _, e := range entries {
		if n := e.Mark.Number; e.Damaged != (n >= 10 && n <= 13) || !e.Damaged && string(e.Message.Body) != fmt.Sprint("message ", n) {
			t.Errorf("entry %d is %q, damaged: %v", n, e.Message.Body, e.Damaged)
		}
	}
}

func TestAMissingBatchIsCountedAndWarnedOf(t *testing.T) {
	disk, db := spoilt(t, func(row store.Put, writes *store.Mender) { writes.Delete(store.Only(row.Key)) })
	if f := repair(t, db); f.Missing != 50 || f.Intact != 50 {
		t.Errorf("found %+v", f)
	}
	if s := open(t, disk.Open()).Summary(); s.Books != (journal.Books{Received: 100, Unconfirmed: 50, Pending: 50}) || len(s.Warnings) != 1 {
		t.Errorf("%+v", s)
	}
}

func TestAJournalWithoutItsHeadBecomesDeadLettersInOrder(t *testing.T) {
	disk, db := spoilt(t, func(_ store.Put, writes *store.Mender) { writes.Put(store.Put{Key: "head/orders", Value: []byte{}}) })
	repair(t, db)
	var got, want []string
	check(t, deadletter.Scan(db, "", func(l deadletter.Letter) bool {
		got, want = append(got, fmt.Sprintf("%s %s", l.Reason, l.Message.Body)), append(want, fmt.Sprint("in-doubt message ", len(want)+1))
		return true
	}))
	if books := open(t, disk.Open()).Summary().Books; len(got) != 100 || !slices.Equal(got, want) || books != (journal.Books{Received: 100, DeadLettered: 100}) {
		t.Errorf("the letters are %q, and the books %+v", got, books)
	}
}

func rowsIn(t *testing.T, db *store.DB) (rows int) {
	check(t, db.Scan(store.Prefix(schema.Row+"orders"+"/"), func(string, []byte) bool { rows++; return true }))
	return rows
}

func TestTheRowsThatADiscardHadYetToDeleteNeverComeBack(t *testing.T) {
	var row store.Put
	disk, db := spoilt(t, func(first store.Put, _ *store.Mender) { row = first })
	check(t, journal.Discard(db, "orders"))
	writes := store.NewMender(db)
	writes.Put(row)
	check(t, writes.Flush())
	if findings, _, err := journal.Audit(db, nil); len(findings) > 0 || err != nil {
		t.Errorf("found %+v, %v", findings, err)
	}
	backend := disk.Open()
	if books, left := open(t, backend).Summary().Books, rowsIn(t, openStore(t, backend)); books != (journal.Books{}) || left > 0 {
		t.Errorf("%d rows are left, and the books are %+v", left, books)
	}
}
