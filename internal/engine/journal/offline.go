package journal

import (
	"crypto/rand"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Browse visits the stored messages above a number that are not yet handed over,
// until visit returns false. visit must not use the store.
func Browse(db *store.DB, name string, after uint64, visit func(number uint64, m *message.Message) bool) error {
	j := &Journal{db: db, name: name}
	h, err := readHead(db, name)
	if err != nil {
		return err
	}
	keys := j.rowsAfter(after)
	keys.To = j.rowsThrough(h.Firm).To
	return j.scanRows(keys, func(r *row) bool {
		for i := range r.entries {
			if e := &r.entries[i]; e.Mark.Number > after && !e.Damaged && !h.Done.has(e.Mark.Number) && !visit(e.Mark.Number, e.Message) {
				return false
			}
		}
		return true
	})
}

// Discard deletes a journal that is not open, with its messages. Only the count of
// its dead letters stays, since they do.
func Discard(db *store.DB, name string) error { return discard(db, name, End{}) }

// discard leaves the journal with a new identity, and knowing this of its source.
func discard(db *store.DB, name string, source End) error {
	lease, err := db.Acquire(schema.JournalLease + name)
	if err != nil {
		return err
	}
	j := &Journal{db: db, name: name, lease: lease}
	before, _ := readHead(db, name) // a damaged one can be discarded too
	h := head{ID: rand.Text(), Letters: before.Letters, Source: source}
	err = db.Commit(store.Change{
		Lease: lease, Puts: []store.Put{h.put(name)},
		Deletes: []store.Range{store.Prefix(j.runPrefix()), store.Prefix(j.ringPrefix()), store.Only(j.suspectsKey())},
	})
	if err != nil {
		return err
	}
	db.SetUsage(name, h.usage())
	return j.clearRows()
}

// clearRows deletes a page at a time, since a commit can take as much of the disk as it deletes.
func (j *Journal) clearRows() error {
	const pageBytes = 4 << 20
	for rest := j.rowsAfter(0); ; {
		page, bytes := rest, 0
		err := j.db.Scan(rest, func(key string, value []byte) bool {
			page.To, bytes = store.Only(key).To, bytes+len(key)+len(value)
			return bytes < pageBytes
		})
		if err != nil || bytes == 0 {
			return err
		}
		if err := j.db.Commit(store.Change{Lease: j.lease, Deletes: []store.Range{page}}); err != nil {
			return err
		}
		rest.From = page.To
	}
}
