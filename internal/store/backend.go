// Package store is the seam between Ferry and what keeps its data: ordered keys,
// written in atomic commits. No SQL is spoken above it.
package store

import (
	"errors"
	"fmt"
)

// Backend keeps keys and values. It is safe for concurrent use.
type Backend interface {
	// Acquire takes the named lease from whoever had it.
	Acquire(name string) (Lease, error)
	// Commit applies all of a change or none, and returns once it is synced.
	// After an error it may or may not have been applied. It keeps none of the values.
	Commit(Change) error
	// Scan visits a range in key order until visit returns false. The values
	// belong to the caller. visit must not call the backend.
	Scan(r Range, visit func(key string, value []byte) bool) error
	// Free says how many more bytes the disk has room for, beyond what the backend needs for its own work.
	Free() (int64, error)
	Close() error
}

// Lease is the right to write. Only the latest holder of a name has it.
type Lease struct {
	Name  string
	Epoch int64
}

// ErrFenced answers a commit whose lease has been acquired again.
var ErrFenced = errors.New("another writer has taken over this part of the store")

// Change is one commit. Its deletes come before its puts.
type Change struct {
	Lease Lease
	// Guard, if it has a name, must hold too. Only a store that processes share checks it.
	Guard   Lease
	Deletes []Range
	Puts    []Put
	// Messages is how many new ones Puts hold, so that a data folder can tell what a lost commit had.
	Messages int64
	// Erase has a data folder overwrite what is deleted or replaced. It is slow, and meant for SealSecret.
	Erase bool
}

// Put sets one key. Keys are text without NUL.
type Put struct {
	Key   string
	Value []byte
}

// Range is the keys from From up to, and not including, To.
type Range struct {
	From, To string
}

// Prefix is the range of keys that begin with prefix, which ends in "/".
func Prefix(prefix string) Range {
	return Range{From: prefix, To: prefix[:len(prefix)-1] + string('/'+1)}
}

// Only is the range that holds just this key.
func Only(key string) Range { return Range{From: key, To: key + "\x01"} }

// Format is the version of all that a store holds: each backend's tables, and the keys and
// values in them. Backends share it, since a backup takes records from one to another.
// docs/releases.md says when it rises.
const Format = 1

// FormatError is the format of a store that this Ferry cannot read.
type FormatError int

func (e FormatError) Error() string {
	return fmt.Sprintf("format %d and this Ferry reads format %d; use a newer Ferry", int(e), Format)
}
