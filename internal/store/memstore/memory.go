// Package memstore is a store that tests can crash at any write, or fill.
package memstore

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/ferry/ferry/internal/store"
)

// ErrCrashed answers everything that a crashed process asks.
var ErrCrashed = errors.New("the process has crashed")

// Disk is what outlives a crash.
type Disk struct {
	mu       sync.Mutex // guards all of the disk and of its stores
	values   map[string][]byte
	epochs   map[string]int64
	capacity int64
}

// NewDisk is empty, and as good as boundless.
func NewDisk() *Disk {
	return &Disk{values: map[string][]byte{}, epochs: map[string]int64{}, capacity: math.MaxInt64}
}

// Copy is a backup of the disk as it is now.
func (d *Disk) Copy() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{values: maps.Clone(d.values), epochs: maps.Clone(d.epochs), capacity: d.capacity}
}

// SetCapacity makes commits fail that would grow the disk past this many bytes.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Open gives one process's use of the disk.
func (d *Disk) Open() *Store { return &Store{disk: d, writesLeft: -1} }

// Store is a store.Backend.
type Store struct {
	disk       *Disk
	writesLeft int
	lastLands  bool
	onCrash    func()
	crashed    bool
}

// CrashAfter lets n more commits through and crashes in the next, which reaches
// the disk if lands is set. onCrash runs before any caller hears of it.
func (s *Store) CrashAfter(n int, lands bool, onCrash func()) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.writesLeft, s.lastLands, s.onCrash = n, lands, onCrash
}

// Acquire implements store.Backend.
func (s *Store) Acquire(name string) (store.Lease, error) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.crashed {
		return store.Lease{}, ErrCrashed
	}
	s.disk.epochs[name]++
	return store.Lease{Name: name, Epoch: s.disk.epochs[name]}, nil
}

// Commit implements store.Backend.
func (s *Store) Commit(change store.Change) error {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.crashed {
		return ErrCrashed
	}
	if s.writesLeft--; s.writesLeft != -1 {
		return s.disk.apply(change)
	}
	if s.lastLands {
		_ = s.disk.apply(change)
	}
	s.crashed = true
	s.onCrash()
	return ErrCrashed
}

func (d *Disk) apply(change store.Change) error {
	if epoch, ok := d.epochs[change.Lease.Name]; !ok || epoch != change.Lease.Epoch {
		return store.ErrFenced
	}
	values := maps.Clone(d.values)
	for _, r := range change.Deletes {
		maps.DeleteFunc(values, func(key string, _ []byte) bool { return r.From <= key && key < r.To })
	}
	for _, put := range change.Puts {
		values[put.Key] = append([]byte{}, put.Value...)
	}
	if size(values) > max(d.capacity, size(d.values)) {
		return errors.New("the disk is full")
	}
	d.values = values
	return nil
}

func size(values map[string][]byte) (n int64) {
	for _, value := range values {
		n += int64(len(value))
	}
	return n
}

// Scan implements store.Backend.
func (s *Store) Scan(r store.Range, visit func(string, []byte) bool) error {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.crashed {
		return ErrCrashed
	}
	for _, key := range slices.Sorted(maps.Keys(s.disk.values)) {
		if r.From <= key && key < r.To && !visit(key, bytes.Clone(s.disk.values[key])) {
			break
		}
	}
	return nil
}

// Free implements store.Backend.
func (s *Store) Free() (int64, error) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	return max(0, s.disk.capacity-size(s.disk.values)), nil
}

// Close implements store.Backend. Nothing more reaches the disk, as in a crash.
func (s *Store) Close() error {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.crashed = true
	return nil
}
