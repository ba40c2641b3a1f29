package journal

import (
	"slices"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/store"
)

// A row that is larger than a usual batch is in memory only with a loan, and only while a
// target is there to take it. So a lane that waits keeps no other from its large messages.

// Copies is how often a hop has a message in memory: as it is, and encoded.
const Copies = 2

// lender is where a journal borrows. The zero value has no row count as large.
type lender struct {
	party *budget.Party
	usual func() int
}

// Borrow has the journal ask party for the memory of rows that have more than the usual bytes.
// Call it before the journal is used.
func (j *Journal) Borrow(party *budget.Party, usual func() int) {
	j.lender = lender{party, usual}
	j.Shed()
}

func (l lender) isLarge(r *row) bool { return l.party != nil && r.bytes-rowOverhead > int64(l.usual()) }

func (l lender) newLoan() *budget.Loan {
	if l.party == nil {
		return nil
	}
	return l.party.NewLoan(l.usual(), Copies)
}

// leave notes that r is the first row that is on disk only. It needs j.mu.
func (j *Journal) leave(r *row) {
	if j.oldest, j.unloaded = r.taken, 0; j.lender.isLarge(r) {
		j.unloaded = int(r.bytes)
	}
}

// mayStay says whether a new row can stay in memory, and borrows for that. It needs j.mu.
func (j *Journal) mayStay(r *row, cache store.Usage) bool {
	if j.loaded != j.head.Firm || !fits(sum(j.front), cache) {
		return false
	}
	if !j.lender.isLarge(r) {
		return true
	}
	if r.loan = j.lender.newLoan(); j.attended && r.loan.Offer(int(r.bytes)) == int(r.bytes) {
		return true
	}
	r.loan.Return()
	return false
}

// HaveLoan says whether any of the entries is in a large row.
func HaveLoan(entries []*Entry) bool {
	return slices.ContainsFunc(entries, func(e *Entry) bool { return e.row.loan != nil })
}

// Attend says that a target is there, until Shed.
func (j *Journal) Attend() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.attended = true
}

// Shed gives back every loan, and leaves to the disk the large rows of which nothing has been
// sent. The caller must not use any waiting entry that Next has given.
func (j *Journal) Shed() {
	j.mu.Lock()
	j.attended = false
	hasLarge := slices.ContainsFunc(j.front, func(r *row) bool { return r.loan != nil || j.lender.isLarge(r) })
	j.mu.Unlock()
	if !hasLarge {
		return
	}
	j.update(func() {
		j.spill()
		j.returnLoans()
		keep := len(j.front)
		for i := keep - 1; i >= 0 && j.front[i].isUntouched(); i-- {
			if j.lender.isLarge(j.front[i]) {
				keep = i
			}
		}
		if keep < len(j.front) {
			r := j.front[keep]
			j.loaded = r.numberBefore()
			j.leave(r)
			j.front = slices.Delete(j.front, keep, len(j.front))
		}
	})
}

func (r *row) isUntouched() bool {
	return !slices.ContainsFunc(r.entries, func(e Entry) bool { return e.progress != waiting })
}

// returnLoans needs j.mu.
func (j *Journal) returnLoans() {
	for _, r := range j.front {
		r.loan.Return()
	}
}
