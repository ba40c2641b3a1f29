package journal

import (
	"errors"
	"time"

	"github.com/ferry/ferry/internal/store/deadletter"
)

// ErrPrepared says that a batch from the source is not yet firm, so that none can follow it.
var ErrPrepared = errors.New("the source has yet to confirm the batch that was last taken from it")

// Replay appends dead letters under new numbers, and deletes them in the same
// commit. Any goroutine may call it.
func (j *Journal) Replay(letters deadletter.Replay) (refusal error) {
	r := &row{bytes: rowOverhead, taken: time.Now()}
	for i := range letters.Messages {
		r.bytes += int64(letters.Messages[i].Size())
	}
	cache := j.cache()
	version := j.update(func() {
		if len(j.prepared) > 0 {
			refusal = ErrPrepared
			return
		}
		r.mark = j.number(len(letters.Messages))
		r.fill(letters.Messages)
		j.spill()
		j.keep(r)
		j.admit(r, cache)
		j.unsaved.guard = letters.Guard
		j.unsaved.puts, j.unsaved.deletes = append(j.unsaved.puts, letters.Puts...), append(j.unsaved.deletes, letters.Deletes...)
	})
	if refusal != nil {
		return refusal
	}
	return j.sync(version)
}
