package journal

import (
	"errors"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/internal/testing/testpeer/fuzzing"
)

func FuzzRow(f *testing.F) {
	two := store.SealMessage(store.SealMessage(nil, &message.Message{ID: "1"}), &message.Message{Body: []byte("pears")})
	f.Add("0000000000000002 7 2 0 262 1700000000000", two)
	f.Add("0000000000000003 7 3 1 400 0", two[:12])
	f.Add("0000000000000003 7 99999999999999 0 99999999999999 0", two)
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		first, err := throughStore(t, store.Put{Key: "row/orders/" + key, Value: value})
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
		if first == nil {
			return
		}
		first.bytes = min(first.bytes, 1<<20) // putRow makes room by it, and only new rows are put
		written := (&Journal{name: "orders"}).putRow(first, new([]byte))
		again, err := throughStore(t, written)
		if err != nil || again.mark != first.mark || len(again.entries) != len(first.entries) {
			t.Fatalf("%q reads back as %+v, %v", written.Key, again, err)
		}
		for i, e := range again.entries {
			if e.Damaged || e.Mark != first.entries[i].Mark || e.Message.Size() != first.entries[i].Message.Size() {
				t.Fatalf("entry %d reads back as %+v", i, e)
			}
		}
	})
}

func throughStore(t *testing.T, put store.Put) (found *row, err error) {
	db, err := store.New(memstore.NewDisk().Open(), "test", store.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	lease, err := db.Acquire("test")
	if err = errors.Join(err, db.Commit(store.Change{Lease: lease, Puts: []store.Put{put}})); err != nil {
		t.Fatal(err)
	}
	j := &Journal{db: db, name: "orders"}
	// The key alone says how many entries there are, so that lost ones are counted.
	fuzzing.Within(t, 8<<20+100*len(put.Value), func() {
		err = j.scanRows(store.Prefix(j.rowPrefix()), func(r *row) bool { found = r; return true })
	})
	return found, err
}
