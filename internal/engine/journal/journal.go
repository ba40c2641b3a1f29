// Package journal is the durable, numbered record of the messages that a bridge
// has taken and not yet handed over.
//
// Its methods change memory first. Those that must be on disk before the caller
// goes on then sync; the rest ride on the next commit. One goroutine at a time
// may take (take.go) and one may read (handover.go); any may do the rest.
package journal

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Journal is one opening of a journal. After a failed write it refuses all work,
// because its memory is then ahead of the store: close it and open it again.
type Journal struct {
	db    *store.DB
	name  string
	lease store.Lease
	run   uint64
	// cache says how much of the backlog may stay in memory.
	cache  func() store.Usage
	lender lender
	meter  *LatencyMeter

	saving sync.Mutex // held through a commit, so that commits keep their order

	mu   sync.Mutex // guards the fields below, and the mutable ones of rows and entries
	head head
	// front is the oldest rows, with no gap. Firm rows after loaded are on disk only.
	front    []*row
	loaded   uint64
	prepared []*row
	// oldest is when the first row on disk only was taken, or an earlier one.
	oldest time.Time
	// unloaded is the size of that row, if it is known to be large.
	unloaded int
	// attended is set while a target is there.
	attended bool
	suspects suspects
	ring     ring
	// echoes is nil when none can come.
	echoes *echoes
	// numbering is set once this run has given out a number.
	numbering bool
	changed   chan struct{}
	watcher   func(store.Usage)

	unsaved        unsaved
	version, saved uint64
	timer          *time.Timer
	err            error
	failed         chan struct{}
}

// Open opens the named journal, creating it if need be, and fences earlier
// openings. It reads only the rows that are in flight.
func Open(db *store.DB, name string, cache func() store.Usage) (*Journal, error) {
	var run [8]byte
	rand.Read(run[:])
	j := &Journal{db: db, name: name, cache: cache, run: binary.BigEndian.Uint64(run[:]), changed: make(chan struct{}), failed: make(chan struct{})}
	var err error
	if j.lease, err = db.Acquire(schema.JournalLease + name); err != nil {
		return nil, err
	}
	if j.head, err = readHead(db, name); err != nil {
		return nil, err
	}
	if j.head.ID != "" && j.head.Numbered == 0 { // any rows are from a discard that was cut short
		if err := j.clearRows(); err != nil {
			return nil, err
		}
	}
	if err := j.loadInFlight(); err != nil {
		return nil, err
	}
	if err := j.loadSuspects(); err != nil {
		return nil, err
	}
	db.SetUsage(name, j.head.usage())
	db.SetLetters(name, j.head.Letters)
	if j.head.ID == "" {
		j.head.ID = firstID(db, name)
		err = j.write(func() {})
	}
	j.run = j.run&^familyBits | family(j.head.ID)
	return j, err
}

func (j *Journal) loadInFlight() error {
	h := &j.head
	inFlight := max(h.Unanswered.last(), h.Done.last())
	j.loaded = h.Firm
	err := j.scanRows(j.rowsThrough(h.Firm), func(r *row) bool {
		if inFlight == 0 && len(r.entries) > 0 { // it may be large, and need not stay
			j.loaded = r.numberBefore()
			j.leave(r)
			return false
		}
		for i := range r.entries {
			if e := &r.entries[i]; h.Done.has(e.Mark.Number) {
				e.progress = done
				r.open--
			} else if h.Unanswered.has(e.Mark.Number) {
				e.progress = unanswered
			}
		}
		j.front = append(j.front, r)
		if r.mark.Number >= inFlight {
			j.loaded = r.mark.Number
		}
		return r.mark.Number < inFlight
	})
	if err != nil {
		return err
	}
	return j.scanRows(j.rowsAfter(h.Firm), func(r *row) bool {
		j.prepared = append(j.prepared, r)
		return true
	})
}

// Changed gives a channel that closes at the journal's next change or failure.
// Ask for it before looking at the journal.
func (j *Journal) Changed() <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.changed
}

// Watch tells watcher how much the journal holds, now and at each change. It must
// not use the journal.
func (j *Journal) Watch(watcher func(store.Usage)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watcher = watcher
	watcher(j.held())
}

// announce needs j.mu.
func (j *Journal) announce() {
	close(j.changed)
	j.changed = make(chan struct{})
}

// Failed closes once there is an Err.
func (j *Journal) Failed() <-chan struct{} { return j.failed }

// Err is the failure that ended this opening, if any.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// Warn stores a warning, and only counts all but the latest few.
func (j *Journal) Warn(text string) error { return j.write(func() { j.head.warn(text) }) }

func (h *head) warn(text string) {
	const keep = 10
	h.Warnings = append(h.Warnings, Warning{At: time.Now().UTC(), Text: text})
	over := max(0, len(h.Warnings)-keep)
	h.Warnings, h.EarlierWarnings = h.Warnings[over:], h.EarlierWarnings+over
}

// Close stores what is still in memory only.
func (j *Journal) Close() error {
	err := j.write(j.spill)
	_ = j.fail(errClosed)
	return err
}
