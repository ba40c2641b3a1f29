package journal

import (
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/qos"
)

// ID is the journal's identity, which only its copies share.
func (j *Journal) ID() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head.ID
}

// Source gives what is known of the source, and the marks of the prepared
// batches. It first stores all that the source's State covers, since the source
// is about to drop whatever that shows as taken.
func (j *Journal) Source() (end End, prepared []adapters.Item, err error) {
	err = j.write(func() {
		j.spill()
		end = j.head.Source
		for _, r := range j.prepared {
			prepared = append(prepared, adapters.Item{Mark: r.mark})
		}
	})
	return end, prepared, err
}

// SourceEnd is what is known of the source.
func (j *Journal) SourceEnd() End {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head.Source
}

// ClaimSource stores the claim, if it is news.
func (j *Journal) ClaimSource(claim Claim) error {
	if j.SourceEnd().Claim == claim {
		return nil
	}
	return j.write(func() { j.head.Source.Claim = claim })
}

// ResumeSource ends a source's recovery. The batches that are still prepared
// become suspects, unless the source certainly still has them.
func (j *Journal) ResumeSource(end End, stillAtSource bool) error {
	return j.write(func() {
		j.head.Source = end
		if len(j.prepared) == 0 {
			return
		}
		for _, r := range j.prepared {
			for i := 0; i < len(r.entries) && !stillAtSource; i++ {
				j.suspects.add(r.entries[i].Message)
			}
		}
		j.prepared, j.unsaved.suspects = nil, true
		j.unsaved.deletes = append(j.unsaved.deletes, j.rowsAfter(j.head.Firm))
	})
}

// Target gives what is known of the target, the entries that it has not
// answered, and the level at which they were sent.
func (j *Journal) Target() (end End, entries []*Entry, sentAt qos.Level) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head.Target, j.unanswered(), j.head.SentAt
}

// unanswered needs j.mu.
func (j *Journal) unanswered() (entries []*Entry) {
	for _, r := range j.front {
		for i := range r.entries {
			if e := &r.entries[i]; e.progress == unanswered {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// NoteDoubt stores why the recovery of the source, or else of the target, cannot end.
func (j *Journal) NoteDoubt(ofSource bool, d Doubt) error {
	return j.write(func() {
		if ofSource {
			j.head.Source.Doubt = d
		} else {
			j.head.Target.Doubt = d
		}
	})
}

// ResumeTarget ends a target's recovery, once nothing is unanswered.
func (j *Journal) ResumeTarget(end End) error { return j.write(func() { j.head.Target = end }) }

// Reach gives the highest numbers that the source and the target can have heard of.
func (j *Journal) Reach() (source, target uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head.Numbered, j.head.Sent
}

// number gives out the next n numbers, and the mark of the last.
func (j *Journal) number(n int) adapters.Mark {
	if !j.numbering {
		j.numbering = true
		j.unsaved.puts = append(j.unsaved.puts, store.Put{Key: j.runKey(j.head.Numbered + 1), Value: runValue(j.run)})
	}
	j.head.Numbered += uint64(n)
	return adapters.Mark{Run: j.run, Number: j.head.Numbered}
}

// Issued says whether the mark's run is the one that gave out its number here.
func (j *Journal) Issued(mark adapters.Mark) (issued bool, err error) {
	if err := j.flush(); err != nil {
		return false, err
	}
	keys := store.Prefix(j.runPrefix())
	keys.From = j.runKey(mark.Number)
	err = j.db.Scan(keys, func(_ string, value []byte) bool {
		issued = string(value) == string(runValue(mark.Run))
		return false
	})
	if err != nil {
		return false, j.fail(err)
	}
	return issued, nil
}

func (j *Journal) runPrefix() string { return schema.Run + j.name + "/" }

// runKey sorts runs newest first, so that a scan from a number finds its run.
func (j *Journal) runKey(first uint64) string { return fmt.Sprintf("%s%016x", j.runPrefix(), ^first) }

func runValue(run uint64) []byte { return strconv.AppendUint(nil, run, 16) }

// WaitsThrough says whether the entry with this number is yet to be sent, or is unanswered
// behind one that is.
func (j *Journal) WaitsThrough(number uint64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	waits := false
	for _, r := range j.front {
		for i := range r.entries {
			e := &r.entries[i]
			if waits = waits || e.progress == waiting; e.Mark.Number == number {
				return waits && e.progress != done
			}
		}
	}
	return j.loaded < number && number <= j.head.Firm
}

// familyBits of a run follow from the journal's identity, and the rest are random.
const familyBits = 1<<24 - 1

func family(id string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(id))) & familyBits }

// Related says whether a mark is this journal's, or that of a copy of it.
func (j *Journal) Related(mark adapters.Mark) bool { return mark.Run&familyBits == family(j.ID()) }
