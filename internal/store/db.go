package store

import (
	"sync"
	"sync/atomic"
	"time"
)

// DB is a backend that an instance's parts share, with the limits on it.
type DB struct {
	*ledger
	backend  Backend
	name, id string
	// owner, if set, is who all usage counts for.
	owner string
}

// ledger knows how much room there is.
type ledger struct {
	disk   Backend
	limits atomic.Pointer[Limits]
	// promised is the disk space that work under way has yet to take.
	promised atomic.Int64

	mu     sync.Mutex // guards the fields below
	owners map[string]Usage
	used   Usage
	// letters has the part of each owner's usage that is dead letters.
	letters map[string]Usage
	// fault is the last failed write, until a probe of faultSize gets through.
	fault     error
	faultSize int
	probed    time.Time
}

// New takes over backend. An empty name is the one that the store remembers, or
// at first the host's.
func New(backend Backend, name string, limits Limits) (*DB, error) {
	db := Bare(backend)
	db.SetLimits(limits)
	return db, db.identify(name)
}

// Part gives a DB for one owner, with other keys and with db's identity and quota.
func (db *DB) Part(owner string, keys Backend) *DB {
	return &DB{ledger: db.ledger, backend: keys, name: db.name, id: db.id, owner: owner}
}

// Acquire is Backend.Acquire.
func (db *DB) Acquire(name string) (Lease, error) { return db.backend.Acquire(name) }

// Commit is Backend.Commit. After a failure Room reports none until writes of
// that size work again.
func (db *DB) Commit(change Change) error {
	err := db.backend.Commit(change)
	if err != nil {
		db.noteFault(change, err)
	}
	return err
}

// Scan is Backend.Scan.
func (db *DB) Scan(r Range, visit func(key string, value []byte) bool) error {
	return db.backend.Scan(r, visit)
}

// Get gives one key's value, or nil.
func (db *DB) Get(key string) (value []byte, err error) {
	err = db.Scan(Only(key), func(_ string, v []byte) bool {
		value = v
		return false
	})
	return value, err
}

// Close closes the backend.
func (db *DB) Close() error { return db.backend.Close() }
