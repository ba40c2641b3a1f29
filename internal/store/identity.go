package store

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"

	"github.com/ferry/ferry/internal/store/schema"
)

// Name is the instance's name.
func (db *DB) Name() string { return db.name }

// ID is drawn at random when the store is made.
func (db *DB) ID() string { return db.id }

// identify reads the name and the ID, and stores whichever is new.
func (db *DB) identify(name string) error {
	storedName, err := db.Get(schema.InstanceName)
	if err != nil {
		return err
	}
	storedID, err := db.Get(schema.InstanceID)
	if err != nil {
		return err
	}
	if db.name, db.id = cmp.Or(name, string(storedName)), cmp.Or(string(storedID), rand.Text()); db.name == "" {
		if db.name, err = os.Hostname(); err != nil {
			return fmt.Errorf("this host has no name, so give the instance one: %w", err)
		}
	}
	if db.name == string(storedName) && db.id == string(storedID) {
		return nil
	}
	return db.saveIdentity()
}

// Rename gives the store this name and a new ID, and deletes what was the old
// identity's in the same commit. Nothing else may be using the store.
func (db *DB) Rename(name string, forget ...Range) error {
	db.name, db.id = name, rand.Text()
	return db.saveIdentity(forget...)
}

func (db *DB) saveIdentity(forget ...Range) error {
	lease, err := db.Acquire("instance")
	if err != nil {
		return err
	}
	return db.Commit(Change{Lease: lease, Deletes: forget, Puts: []Put{{Key: schema.InstanceName, Value: []byte(db.name)}, {Key: schema.InstanceID, Value: []byte(db.id)}}})
}
