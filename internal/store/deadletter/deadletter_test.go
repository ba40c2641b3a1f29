package deadletter

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memstore"
)

// watched notes the most rows that one read has taken.
type watched struct {
	store.Backend
	longest int
}

func (w *watched) Scan(r store.Range, visit func(string, []byte) bool) error {
	rows := 0
	return w.Backend.Scan(r, func(key string, value []byte) bool {
		rows++
		w.longest = max(w.longest, rows)
		return visit(key, value)
	})
}

func TestALongScanSeesEachLetterOnceAndLetsOtherReadersIn(t *testing.T) {
	backend := &watched{Backend: memstore.NewDisk().Open()}
	db, err := store.New(backend, "test", store.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	var change store.Change
	var want, got []string
	for i := range 50 {
		want = append(want, fmt.Sprint(i))
		change.Puts = append(change.Puts, Put(Letter{Detail: want[i], Message: &message.Message{Body: make([]byte, 128<<10)}}))
	}
	if change.Lease, err = db.Acquire("test"); err != nil {
		t.Fatal(err)
	}
	if err := db.Commit(change); err != nil {
		t.Fatal(err)
	}
	err = Scan(db, "", func(l Letter) bool {
		got = append(got, l.Detail)
		return true
	})
	if err != nil || !slices.Equal(want, got) || backend.longest > 8 {
		t.Fatalf("saw %v, up to %d in one read: %v", got, backend.longest, err)
	}
}

func TestANameCoversOnlyThePartsOfItsOwnDestination(t *testing.T) {
	for origin, want := range map[string]bool{"queue:hq": true, "queue:hq~12": true, "saf.hq~1": true, "queue:hq~old": false, "queue:hq~0": false, "queue:hq~1~2": false} {
		if got := (Choice{Name: "hq", WithParts: true}).Has(Letter{Origin: origin}); got != want {
			t.Errorf("%s: got %t", origin, got)
		}
	}
}
