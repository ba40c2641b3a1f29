package journal

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Summary is a journal at one moment.
type Summary struct {
	Books Books
	// Held is what is pending or prepared.
	Held store.Usage
	// Suspects counts the messages that the source should deliver again.
	Suspects int
	// Oldest is when the oldest pending message was taken, or zero.
	Oldest          time.Time
	Source, Target  string
	Warnings        []Warning
	EarlierWarnings int
	// Doubt is the last recovery's, unless it has been settled. It is about the Unanswered entries.
	Doubt      Doubt
	Unanswered int
}

// Summary describes an open journal.
func (j *Journal) Summary() Summary {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.head.summary()
	s.Held, s.Suspects = j.held(), len(j.suspects)
	if len(j.front) > 0 {
		s.Oldest = j.front[0].taken
	} else if j.loaded < j.head.Firm {
		s.Oldest = j.oldest
	}
	if source, target := j.head.Source.Doubt, j.head.Target.Doubt; cmp.Or(source, target) != (Doubt{}) {
		s.Unanswered = len(j.unanswered())
		if s.Doubt = source; target.Stranger || !source.Stranger && s.Unanswered > 0 {
			s.Doubt = target
		}
	}
	return s
}

// Peek describes a journal as it is stored, without opening it.
func Peek(db *store.DB, name string) (Summary, error) {
	j, err := peek(db, name)
	if err != nil {
		return Summary{}, err
	}
	err = j.loadSuspects()
	return j.Summary(), err
}

// PeekUnanswered gives the entries of a stored journal that were sent and not answered.
func PeekUnanswered(db *store.DB, name string) ([]*Entry, error) {
	j, err := peek(db, name)
	return j.unanswered(), err
}

func peek(db *store.DB, name string) (j *Journal, err error) {
	j = &Journal{db: db, name: name}
	if j.head, err = readHead(db, name); err != nil {
		return j, err
	}
	return j, j.loadInFlight()
}

// PeekSource gives what a stored journal knows of its source: nothing, if it cannot be read.
func PeekSource(db *store.DB, name string) End {
	h, _ := readHead(db, name)
	return h.Source
}

// Sources is PeekSource for all journals, by name. It may leave out those whose source
// does not have the word in it, which saves decoding them.
func Sources(db *store.DB, word string) (map[string]End, error) {
	ends := map[string]End{}
	return ends, db.Scan(store.Prefix(schema.Head), func(key string, value []byte) bool {
		if bytes.Contains(value, []byte(word)) {
			h, _ := decodeHead(value) // a damaged head is its own bridge's failure
			ends[key[len(schema.Head):]] = h.Source
		}
		return true
	})
}

// Names gives those of the store's journals that begin with prefix.
func Names(db *store.DB, prefix string) (names []string, err error) {
	err = db.Scan(store.Prefix(schema.Head), func(key string, _ []byte) bool {
		if name := key[len(schema.Head):]; strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
		return true
	})
	return names, err
}

// Survey names the wanted journals, and counts each against the quota.
func Survey(db *store.DB, wanted func(name string) bool) (names []string, err error) {
	names, err = Names(db, "")
	names = slices.DeleteFunc(names, func(name string) bool { return !wanted(name) })
	for _, name := range names {
		// A damaged head is its own bridge's failure, and stops no other.
		if h, damage := readHead(db, name); damage == nil {
			db.SetUsage(name, h.usage())
			db.SetLetters(name, h.Letters)
		}
	}
	return names, err
}

func (h *head) summary() Summary {
	return Summary{Books: h.Books, Source: h.Source.URL, Target: h.Target.URL, Warnings: slices.Clone(h.Warnings), EarlierWarnings: h.EarlierWarnings}
}

func (j *Journal) held() store.Usage {
	return sum(j.prepared).Plus(store.Usage{Messages: j.head.Books.Pending, Bytes: j.head.PendingBytes})
}

func sum(rows []*row) (total store.Usage) {
	for _, r := range rows {
		total = total.Plus(store.Usage{Messages: int64(len(r.entries)), Bytes: r.bytes})
	}
	return total
}
