package store

import "crypto/rand"

// Rename gives the store this name and a new ID, and deletes what was the old
// identity's in the same commit. Nothing else may be using the store.
func (db *DB) Rename(name string, forget ...Range) error {
	lease, err := db.Acquire("instance")
	if err != nil {
		return err
	}
	db.name, db.id = name, rand.Text()
	return db.Commit(Change{Lease: lease, Deletes: forget, Puts: []Put{{Key: NameKey, Value: []byte(db.name)}, {Key: IDKey, Value: []byte(db.id)}}})
}
