package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"

	"github.com/ferry/ferry/internal/store"
)

// firstID follows from the store's identity. A backup from before the journal began then
// knows the proofs of its later self, and does not take them for those of a lost store.
func firstID(db *store.DB, name string) string {
	digest := sha256.Sum256([]byte(db.ID() + "/" + name))
	return base32.StdEncoding.EncodeToString(digest[:])[:26] // as rand.Text gives
}

// Renew gives a copied journal, which is not open, an identity of its own. It forgets
// the proofs on its brokers, which stay the original's, and unless keepState is set
// the source's State.
//
// With no proof to ask, to keep its messages is to send them all, those in flight too.
// Otherwise they are discarded.
func Renew(db *store.DB, name string, keep, keepState bool) error {
	before, _ := readHead(db, name) // a damaged one can be discarded; Open refuses to keep it
	source := End{URL: before.Source.URL}
	if keepState {
		source.State = before.Source.State
	}
	if !keep {
		if err := discard(db, name, source); err != nil {
			return err
		}
	}
	j, err := Open(db, name, func() store.Usage { return store.Usage{} })
	if err != nil {
		return err
	}
	for len(j.prepared) > 0 {
		j.Confirm()
	}
	_, unanswered, _ := j.Target()
	j.update(func() {
		for _, e := range unanswered {
			e.progress = waiting
		}
		j.head.ID = rand.Text()
		j.head.Source, j.head.Target = source, End{URL: before.Target.URL}
	})
	return j.Close()
}
