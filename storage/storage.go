// Package storage opens the store that an embedded Ferry keeps its data in.
package storage

import (
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// Store is an open data folder. Hand it to broker.Open and bridge.NewEngine.
type Store store.DB

// Options are an instance's name, its quota, the disk space to leave free, and a logger.
// The zero value is usable.
type Options = sqlite.Options

// Open opens the SQLite store in dir, creating both if need be. It fails if
// another process has it open, or if the store has lost commits, which "ferry store repair" then saves.
func Open(dir string, options Options) (*Store, error) {
	db, err := sqlite.OpenDB(dir, options)
	return (*Store)(db), err
}

// Name is the instance's name.
func (s *Store) Name() string { return (*store.DB)(s).Name() }

// Close closes the store. Stop whatever uses it first.
func (s *Store) Close() error { return (*store.DB)(s).Close() }
