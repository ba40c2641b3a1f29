package store

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/internal/store/schema"
)

// Limits bound what an instance stores.
type Limits struct {
	Quota Usage
	// MinFree is the disk space that Ferry leaves alone.
	MinFree int64
}

// Quota is the instance's.
func (db *DB) Quota() Usage { return db.limits.Load().Quota }

// SetLimits replaces the limits. What is stored beyond them stays.
func (db *DB) SetLimits(limits Limits) { db.limits.Store(&limits) }

// DiskError is a lack of room that is the disk's, and not the quota's.
type DiskError struct{ Err error }

func (e DiskError) Error() string { return e.Err.Error() }
func (e DiskError) Unwrap() error { return e.Err }

// Spare says how many bytes the disk has above MinFree. If it has none, the error is a DiskError.
func (db *DB) Spare() (int64, error) { return db.spareAfter(db.promised.Load()) }

func (db *DB) spareAfter(promised int64) (int64, error) {
	if err := db.writable(); err != nil {
		return 0, DiskError{err}
	}
	free, err := db.disk.Free()
	if err != nil {
		return 0, DiskError{err}
	}
	free, minFree := max(0, free-promised), db.limits.Load().MinFree
	if free <= minFree {
		return 0, DiskError{fmt.Errorf("the disk has %s free beyond the store's working space, which is below disk.min_free (%s); make room on it",
			humanize.IBytes(uint64(free)), humanize.IBytes(uint64(minFree)))}
	}
	return free - minFree, nil
}

func tooLittle(spare int64) error {
	return DiskError{fmt.Errorf("the disk has only %s to spare above disk.min_free; make room on it", humanize.IBytes(uint64(spare)))}
}

// Promise sets disk space aside for work that is about to take it, or fails with a DiskError.
// Call done once the work has ended.
func (db *DB) Promise(bytes int64) (done func(), err error) {
	// Before the look, so that two cannot be promised the same space.
	others := db.promised.Add(bytes) - bytes
	done = func() { db.promised.Add(-bytes) }
	spare, err := db.spareAfter(others)
	if err == nil && spare < bytes {
		err = tooLittle(spare)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// Room says how much more may be stored. If nothing may, the error says why.
func (db *DB) Room() (Usage, error) {
	room, spare, err := db.room()
	room.Bytes = min(room.Bytes, spare)
	return room, err
}

// Fits says whether need may be stored after the bytes that are queued for a commit already.
// If the disk is the obstacle, or the quota is used up, the error says so.
func (db *DB) Fits(need Usage, queued int64) (bool, error) {
	room, spare, err := db.room()
	switch {
	case err != nil || !need.Within(room):
		return false, err
	case need.OnDisk()+queued > spare:
		return false, tooLittle(spare)
	}
	return true, nil
}

// room gives what the quota has left, and what the disk has to spare.
func (db *DB) room() (room Usage, spare int64, err error) {
	if spare, err = db.Spare(); err != nil {
		return Usage{}, 0, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	quota := db.Quota()
	if room = quota.Minus(db.used); room.Messages <= 0 || room.Bytes <= 0 {
		return Usage{}, 0, fmt.Errorf("the instance's quota (%s messages, %s) is used up by pending messages and dead letters; raise quota",
			humanize.Comma(quota.Messages), humanize.IBytes(uint64(quota.Bytes)))
	}
	return room, spare, nil
}

// LargeCommit is the most that a backend's working space is sure to hold.
const LargeCommit = 16 << 20

// OnDisk is about the most that storing u in one commit takes: its bytes, the keys and indexes of
// each message, and for a moment a second copy in the log.
func (u Usage) OnDisk() int64 {
	const perMessage = 256
	bytes := u.Bytes + perMessage*u.Messages
	return bytes + max(0, bytes-LargeCommit)
}

func (db *DB) noteFault(change Change, err error) {
	if errors.Is(err, ErrFenced) || errors.Is(err, ErrDamaged) { // the disk takes other writes
		return
	}
	size := 0
	for _, put := range change.Puts {
		size += len(put.Value)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.fault, db.faultSize, db.probed = err, max(db.faultSize, size), time.Now()
}

// writable finds out whether a full disk has room again by writing to it. Trying
// with real messages would give them back to their broker over and over, and a
// broker drops what it has had to deliver too often.
func (db *DB) writable() error {
	const probeEvery = time.Second
	db.mu.Lock()
	fault, size := db.fault, db.faultSize
	due := fault != nil && time.Since(db.probed) >= probeEvery
	if due {
		db.probed = time.Now()
	}
	db.mu.Unlock()
	if !due {
		return fault
	}
	lease, err := db.disk.Acquire("probe")
	if err == nil {
		err = db.disk.Commit(Change{Lease: lease, Puts: []Put{{Key: schema.DiskProbe, Value: make([]byte, 2*size)}}})
	}
	if err == nil {
		err = db.disk.Commit(Change{Lease: lease, Deletes: []Range{Only(schema.DiskProbe)}})
	}
	if err != nil {
		return fault
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.fault, db.faultSize = nil, 0
	return nil
}
