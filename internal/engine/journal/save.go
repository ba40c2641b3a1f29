package journal

import (
	"errors"
	"runtime"
	"time"

	"github.com/ferry/ferry/internal/store"
)

// saveWithin bounds how long a change that nobody waits for stays unsaved. It
// keeps the doubt small that a crash can leave.
const saveWithin = 100 * time.Millisecond

var errClosed = errors.New("the journal is closed")

// unsaved is what the next commit holds beside the head.
type unsaved struct {
	rows    []*row
	puts    []store.Put
	deletes []store.Range
	guard   store.Lease
	// trimmed is the last number of the stored rows that are done, or zero.
	trimmed  uint64
	suspects bool
}

// update changes the journal in memory, and gives the version to sync for it.
func (j *Journal) update(change func()) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.version++
	if j.err != nil {
		return j.version
	}
	change()
	j.trim()
	j.db.SetUsage(j.name, j.head.usage().Plus(sum(j.prepared)))
	j.db.SetLetters(j.name, j.head.Letters)
	if j.watcher != nil {
		j.watcher(j.held())
	}
	j.announce()
	if j.timer == nil {
		version := j.version
		j.timer = time.AfterFunc(saveWithin, func() { _ = j.sync(version) }) // Err tells of a failure
	}
	return j.version
}

// write changes the journal and syncs it.
func (j *Journal) write(change func()) error { return j.sync(j.update(change)) }

// flush syncs all that has changed so far.
func (j *Journal) flush() error {
	j.mu.Lock()
	version := j.version
	j.mu.Unlock()
	return j.sync(version)
}

// sync returns once the store has this version.
func (j *Journal) sync(version uint64) error {
	if done, err := j.has(version); done {
		return err
	}
	j.saving.Lock()
	defer j.saving.Unlock()
	if done, err := j.has(version); done {
		return err
	}
	// What has woken this hop has often woken the other, which can then share the commit.
	runtime.Gosched()
	change, rows, version := j.gather()
	for _, r := range rows {
		buffer := buffers.Get().(*[]byte)
		defer recycle(buffer)
		change.Puts = append(change.Puts, j.putRow(r, buffer))
		change.Messages += int64(len(r.entries))
	}
	if err := j.db.Commit(change); err != nil {
		return j.fail(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.saved = version
	return nil
}

func (j *Journal) has(version uint64) (done bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.saved >= version || j.err != nil, j.err
}

// gather takes all that is unsaved. Rows are left to be encoded outside the lock.
func (j *Journal) gather() (change store.Change, rows []*row, version uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	u := j.unsaved
	j.unsaved = unsaved{}
	j.stopTimer()

	h := j.storedHead()
	change = store.Change{Lease: j.lease, Guard: u.guard, Deletes: u.deletes, Puts: append(u.puts, h.put(j.name))}
	if u.trimmed > 0 {
		change.Deletes = append(change.Deletes, j.rowsThrough(u.trimmed))
	}
	if u.suspects {
		change.Puts = append(change.Puts, j.putSuspects())
	}
	for _, r := range u.rows {
		if r.mark.Number > u.trimmed {
			rows = append(rows, r)
		}
	}
	return change, rows, j.version
}

// storedHead is the head as a restart must find it: volatile rows will be gone.
func (j *Journal) storedHead() head {
	h := j.head
	h.Unanswered, h.Done = nil, nil
	for _, r := range j.front {
		if r.volatile {
			h.Books.Received -= int64(r.open)
			h.Books.Pending -= int64(r.open)
			h.PendingBytes -= r.bytes
			continue
		}
		for i := range r.entries {
			if e := &r.entries[i]; e.progress == unanswered {
				h.Unanswered.add(e.Mark.Number)
			} else if e.progress == done {
				h.Done.add(e.Mark.Number)
			}
		}
	}
	return h
}

// trim drops the leading rows that are done.
func (j *Journal) trim() {
	for len(j.front) > 0 && j.front[0].open == 0 {
		r := j.front[0]
		j.front[0], j.front = nil, j.front[1:]
		j.head.PendingBytes -= r.bytes
		r.loan.Return()
		if r.volatile {
			j.secure(r)
		} else {
			j.unsaved.trimmed = r.mark.Number
		}
	}
}

// fail ends this opening. A later commit could otherwise store a position beyond
// a batch that a failed one has lost.
func (j *Journal) fail(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = err
		close(j.failed)
		j.stopTimer()
		j.returnLoans()
		j.announce()
	}
	return j.err
}

func (j *Journal) stopTimer() {
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}
