package journal

import (
	"iter"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
)

// Stage is how far a message in a journal has got.
type Stage string

// The stages.
const (
	// StagePrepared: the source has yet to confirm that it has given the message up.
	StagePrepared Stage = "prepared"
	// StageSuspect: it was prepared at a crash, and the source should deliver it again.
	StageSuspect Stage = "suspect"
	// StagePending: it waits to be sent.
	StagePending Stage = "pending"
	// StageUnanswered: it was sent, and the target has not answered.
	StageUnanswered Stage = "unanswered"
)

// Held is a message that a journal has not handed over.
type Held struct {
	Message *message.Message
	Stage   Stage
	// Taken is zero for a suspect.
	Taken time.Time
}

// Holdings gives the intact messages that a stored journal has now, oldest first and then the suspects.
// It does not open the journal, and has none of the store's readers while the caller runs.
func Holdings(db *store.DB, name string) iter.Seq2[Held, error] {
	return func(yield func(Held, error) bool) {
		j := &Journal{db: db, name: name}
		h, err := readHead(db, name)
		for left := j.rowsThrough(h.Numbered); err == nil; {
			var page []*row
			// The head comes first. A later one would not tell of rows that have been trimmed since they were read.
			if h, err = readHead(db, name); err == nil {
				page, err = j.page(left)
			}
			for _, r := range page {
				for i := range r.entries {
					if e := &r.entries[i]; !e.Damaged && !h.Done.has(e.Mark.Number) && !yield(Held{e.Message, h.stageOf(e.Mark.Number), r.taken}, nil) {
						return
					}
				}
				left.From = j.rowsAfter(r.mark.Number).From
			}
			if len(page) == 0 {
				break
			}
		}
		if err == nil {
			err = j.loadSuspects()
		}
		for _, s := range j.suspects {
			if !yield(Held{Message: s.message, Stage: StageSuspect}, nil) {
				return
			}
		}
		if err != nil {
			yield(Held{}, err)
		}
	}
}

// page reads the first rows of a range. The one that crosses its size is the last.
func (j *Journal) page(keys store.Range) (rows []*row, err error) {
	const pageBytes, pageEntries = 1 << 20, 1000
	var read store.Usage
	err = j.scanRows(keys, func(r *row) bool {
		rows, read = append(rows, r), read.Plus(sum([]*row{r}))
		return read.Bytes < pageBytes && read.Messages < pageEntries
	})
	return rows, err
}

func (h *head) stageOf(number uint64) Stage {
	switch {
	case number > h.Firm:
		return StagePrepared
	case h.Unanswered.has(number):
		return StageUnanswered
	}
	return StagePending
}
