package queues

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
)

// auditor compares the records of a store that no broker has open with its messages.
type auditor struct {
	db   *store.DB
	mend *store.Mender
	// sharers counts the intact messages that need each body, and whole says which bodies are.
	sharers map[string]int
	whole   map[string]bool
	letters store.Usage
}

// Audit finds what is damaged or missing in each queue and subscription. With a mender it makes the
// damaged messages dead letters, and works out the counts and the indexes again.
func Audit(db *store.DB, mend *store.Mender) (findings []store.Finding, err error) {
	a := &auditor{db: db, mend: mend, sharers: map[string]int{}, whole: map[string]bool{}}
	err = db.Scan(store.Prefix(schema.Body), func(key string, value []byte) bool {
		_, _, a.whole[key[len(schema.Body):]] = store.Unseal(value)
		return true
	})
	if err != nil {
		return nil, err
	}
	ids, err := a.queueIDs()
	if err != nil {
		return nil, err
	}
	mend.Delete(store.Prefix(schema.Unit))
	mend.Delete(store.Prefix(schema.Sharers))
	for _, id := range ids {
		f, err := a.queue(id)
		if err != nil {
			return nil, err
		}
		if f.Damaged+f.Missing > 0 || f.Detail != "" {
			findings = append(findings, f)
		}
	}
	slices.SortFunc(findings, func(a, b store.Finding) int { return cmp.Compare(a.Place, b.Place) })
	if err := a.bodies(); err != nil || a.letters.Messages == 0 {
		return findings, err
	}
	s, err := (&Broker{db: db}).readState()
	s.DeadLetters = s.DeadLetters.Plus(a.letters)
	mend.Put(store.Record(schema.Broker, s))
	return findings, err
}

// queueIDs gives those that have a record or a message.
func (a *auditor) queueIDs() ([]string, error) {
	ids := map[string]bool{}
	for _, prefix := range []string{schema.Queue, schema.Count, schema.Message} {
		for keys, more := store.Prefix(prefix), true; more; {
			more = false
			err := a.db.Scan(keys, func(key string, _ []byte) bool {
				id, _, hasRows := strings.Cut(key[len(prefix):], "/")
				if ids[id], more = true, hasRows; more {
					keys.From = store.Prefix(prefix + id + "/").To
				}
				return !more
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return slices.Sorted(maps.Keys(ids)), nil
}

func (a *auditor) queue(id string) (f store.Finding, err error) {
	definitionValue, err := a.db.Get(schema.Queue + id)
	if err != nil {
		return f, err
	}
	countsValue, err := a.db.Get(schema.Count + id)
	if err != nil {
		return f, err
	}
	def, named := store.ReadRecord[definition](definitionValue)
	stored, counted := store.ReadRecord[counts](countsValue)
	switch {
	case !named:
		def, f.Detail = nameless(id), "the record of its name is damaged; move any messages that it has to where they belong"
		a.mend.Put(store.Record(schema.Queue+id, def))
	case !counted:
		f.Detail = "its books are damaged and begin again, so missing messages cannot be counted"
	}
	if !counted {
		if stored.Last, err = lastBody(a.db, id); err != nil {
			return f, err
		}
	}
	q := &queue{id: id, definition: def, destination: newDestination(def.Destination)}
	found := counts{Last: stored.Last, Books: stored.Books}
	err = a.db.Walk(store.Prefix(schema.Message+id+"/"), func(key string, value []byte) error {
		r := q.decode(key, value)
		if found.Last = max(found.Last, r.at.number()); r.damaged || r.body != "" && !a.whole[r.body] || r.at >= everywhere.to || key != q.messageKey(r.at)+r.unit {
			f.Damaged++
			return a.bury(q, key, r)
		}
		found.Stored, found.Bands = found.Stored.Plus(r.usage()), found.Bands|1<<r.at.band()
		if r.body != "" {
			a.sharers[r.body]++
		}
		for _, key := range q.indexKeys(&r.entry) {
			a.mend.Put(store.Put{Key: key})
		}
		return nil
	})
	f.Place, f.Intact = q.inWords(), found.Stored.Messages
	beyond := f.Intact + f.Damaged - stored.Stored.Messages
	if f.Missing = max(0, -beyond); beyond > 0 && counted {
		f.Detail = fmt.Sprintf("it holds %d more than its books say, which may have been delivered before", beyond)
	}
	found.Books.Received += max(0, beyond)
	found.Books.Failed += f.Damaged + f.Missing
	a.mend.Put(store.Record(schema.Count+id, found))
	return f, err
}

func (a *auditor) bury(q *queue, key string, r *row) error {
	if a.mend == nil {
		return nil
	}
	if !r.damaged && r.body != "" {
		value, err := a.db.Get(schema.Body + r.body)
		if err != nil {
			return err
		}
		r.message.Body, _, _ = store.Unseal(value)
	}
	c := q.bury(&change{}, r, deadletter.Damaged, nil)
	a.mend.Delete(store.Only(key))
	a.mend.Put(c.puts[0])
	a.letters = a.letters.Plus(c.deadLetters)
	return nil
}

// bodies counts each one's sharers again. A whole one that no message needs is all that is left of one.
func (a *auditor) bodies() error {
	if a.mend == nil {
		return nil
	}
	for body, whole := range a.whole {
		if sharers := a.sharers[body]; sharers > 0 {
			a.mend.Put(store.Record(schema.Sharers+body, sharers))
			continue
		}
		if a.mend.Delete(store.Only(schema.Body + body)); !whole {
			continue
		}
		value, err := a.db.Get(schema.Body + body)
		if err != nil {
			return err
		}
		m := &message.Message{}
		m.Body, _, _ = store.Unseal(value)
		a.mend.Put(deadletter.Put(deadletter.Letter{Reason: deadletter.Damaged, Detail: "this body is whole, and the rest of its message is lost", Message: m}))
		a.letters = a.letters.Plus(store.Usage{Messages: 1, Bytes: int64(m.Size())})
	}
	return nil
}
