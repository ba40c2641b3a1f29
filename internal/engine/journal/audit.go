package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
)

// Audit finds what is damaged or missing in each journal of a store that no engine has open. With a mender
// it brings the books into line with the rows. Damaged entries stay, for their bridge to set aside in their
// turn, since a target's proof may name them. So needsMending does not count those.
func Audit(db *store.DB, mend *store.Mender) (findings []store.Finding, needsMending bool, err error) {
	names, err := namesWithRows(db)
	if err != nil {
		return nil, false, err
	}
	for _, name := range names {
		j := &Journal{db: db, name: name}
		f, err := j.audit(mend)
		if err != nil {
			return nil, false, err
		}
		if needsMending = needsMending || f.Missing > 0 || f.Detail != ""; f.Damaged+f.Missing > 0 || f.Detail != "" {
			findings = append(findings, f)
		}
	}
	return findings, needsMending, nil
}

// namesWithRows is Names, with any journal that has lost its head.
func namesWithRows(db *store.DB) ([]string, error) {
	headed, err := Names(db, "")
	names := map[string]bool{}
	for _, name := range headed {
		names[name] = true
	}
	if err == nil {
		err = db.Scan(store.Prefix(schema.Row), func(key string, _ []byte) bool {
			names[key[len(schema.Row):max(len(schema.Row), strings.LastIndex(key, "/"))]] = true
			return true
		})
	}
	return slices.Sorted(maps.Keys(names)), err
}

func (j *Journal) audit(mend *store.Mender) (f store.Finding, err error) {
	f.Place = fmt.Sprintf("the journal of %q", j.name)
	if j.head, err = readHead(j.db, j.name); err != nil && !errors.Is(err, ErrDamaged) {
		return f, err
	}
	h, headless := &j.head, j.head.ID == ""
	var bytes int64
	err = j.db.Walk(store.Prefix(j.rowPrefix()), func(key string, value []byte) error {
		r, readable := j.decodeRow(key, value)
		if !readable || headless {
			mend.Delete(store.Only(key))
		}
		if !readable {
			f.Detail = "the key of a batch is damaged"
			return nil
		}
		if r.mark.Number > h.Firm && !headless { // its source still has it
			return nil
		}
		bytes += r.bytes
		for _, e := range r.entries {
			switch {
			case h.Done.has(e.Mark.Number):
			case e.Damaged:
				f.Damaged++
			default:
				f.Intact++
			}
			if headless {
				j.buryOrphan(e, mend)
			}
		}
		return nil
	})
	held := f.Intact + f.Damaged
	switch beyond := held - h.Books.Pending; {
	case headless:
		f.Detail = "its record of what was sent is damaged, so a repair makes its messages dead letters, which may have arrived before"
		mend.Delete(store.Prefix(j.runPrefix()))
		mend.Delete(store.Prefix(j.ringPrefix()))
		mend.Delete(store.Only(j.suspectsKey()))
		*h = head{ID: rand.Text(), Letters: h.Letters, Books: Books{Received: held, DeadLettered: held}}
	case beyond == 0:
		return f, err
	default:
		if f.Missing = max(0, -beyond); beyond > 0 {
			f.Detail = fmt.Sprintf("it holds %d more than its books say, which may have been sent before", beyond)
		}
		h.Books.Received, h.Books.Unconfirmed = h.Books.Received+max(0, beyond), h.Books.Unconfirmed+f.Missing
		h.Books.Pending, h.PendingBytes = held, bytes
	}
	text := f.Detail
	if f.Missing > 0 {
		text = fmt.Sprintf("%d of its messages are lost, and count as unconfirmed", f.Missing)
	}
	h.Warnings = append(h.Warnings, Warning{At: time.Now().UTC(), Text: "the journal was repaired: " + text})
	mend.Put(h.put(j.name))
	return f, err
}

func (j *Journal) buryOrphan(e Entry, mend *store.Mender) {
	letter := deadletter.Letter{Reason: deadletter.InDoubt, Detail: "the journal's record of what was sent was damaged", Message: e.Message}
	if e.Damaged {
		letter.Reason, letter.Detail = deadletter.Damaged, "its bytes have changed in the journal"
	}
	j.bury(letter)
	mend.Put(j.unsaved.puts[0])
	j.unsaved.puts = nil
}
