package journal

import (
	"cmp"
	"context"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
)

// Keeping is how a batch is kept.
type Keeping int

// The ways to keep a batch.
const (
	// Stored batches go to disk.
	Stored Keeping = iota
	// Prepared batches go to disk, and are not handed over before Confirm.
	Prepared
	// Volatile batches go to disk only if the target is slow to take them.
	Volatile
)

// Batch is what a source delivered.
type Batch struct {
	Messages []message.Message
	// Filtered counts the messages that were delivered and are not wanted.
	Filtered int
	State    []byte
	Keeping  Keeping
}

// Receipt stands for an appended batch.
type Receipt struct{ row *row }

// Mark is the batch's place in the journal.
func (r Receipt) Mark() adapters.Mark { return r.row.mark }

// Append numbers a batch. Its source must keep it until Safe returns.
func (j *Journal) Append(b Batch) Receipt {
	r := &row{filtered: b.Filtered, bytes: rowOverhead, taken: time.Now(), state: b.State}
	j.mu.Lock()
	b.Messages = j.dropEchoes(r, b.Messages)
	j.mu.Unlock()
	for i := range b.Messages {
		r.bytes += int64(b.Messages[i].Size())
	}
	cache := j.cache()
	j.update(func() {
		r.mark = j.number(max(1, len(b.Messages)))
		r.fill(b.Messages)
		j.suspects.clear(b.Messages, &j.unsaved)
		if r.volatile = b.Keeping == Volatile && j.mayStay(r, cache); !r.volatile {
			j.spill()
			j.keep(r)
		}
		if b.Keeping == Prepared {
			j.prepared = append(j.prepared, r)
		} else {
			j.admit(r, cache)
		}
	})
	return Receipt{r}
}

// Safe returns once the source may let go of a batch: it is on disk, or the
// target has it. A volatile batch is stored when it is older than patience or
// the context ends.
func (j *Journal) Safe(ctx context.Context, receipt Receipt, patience time.Duration) error {
	r := receipt.row
	ctx, cancel := context.WithDeadline(ctx, r.taken.Add(patience))
	defer cancel()
	for {
		j.mu.Lock()
		volatile, needs, changed, err := r.volatile, r.needs, j.changed, j.err
		j.mu.Unlock()
		if !volatile || err != nil {
			return j.sync(needs)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return j.write(j.spill)
		}
	}
}

// Confirm says that the source has given up the oldest prepared batch.
func (j *Journal) Confirm() {
	cache := j.cache()
	j.update(func() {
		r := j.prepared[0]
		j.prepared[0], j.prepared = nil, j.prepared[1:]
		j.head.Source.Last = r.mark
		j.head.Echoes = cmp.Or(r.search, j.head.Echoes)
		if j.ring.open {
			j.remember(r.entries)
		}
		j.admit(r, cache)
	})
}

// Lose counts messages that were taken at most once and will not be forwarded,
// because their ack went unanswered.
func (j *Journal) Lose(messages int) {
	j.update(func() {
		j.head.Books.Received += int64(messages)
		j.head.Books.Unconfirmed += int64(messages)
	})
}

// admit enters a row in the books and lets it be handed over.
func (j *Journal) admit(r *row, cache store.Usage) {
	books := &j.head.Books
	books.Received += int64(len(r.entries) + r.filtered)
	books.Filtered += int64(r.filtered)
	books.Pending += int64(len(r.entries))
	j.head.PendingBytes += r.bytes
	if r.volatile || j.mayStay(r, cache) {
		j.front, j.loaded = append(j.front, r), r.mark.Number
	} else if j.loaded == j.head.Firm {
		j.leave(r)
	}
	j.head.Firm = r.mark.Number
}

func fits(held, cache store.Usage) bool {
	return held.Messages < cache.Messages && held.Bytes < cache.Bytes
}

// spill stores every volatile row.
func (j *Journal) spill() {
	for _, r := range j.front {
		if r.volatile {
			j.keep(r)
		}
	}
}

func (j *Journal) keep(r *row) {
	j.unsaved.rows = append(j.unsaved.rows, r)
	r.needs = j.version
	j.secure(r)
}

// secure lets the source's stored position pass a row that is stored or done.
func (j *Journal) secure(r *row) {
	r.volatile = false
	if r.state != nil {
		j.head.Source.State, r.state = r.state, nil
	}
}
