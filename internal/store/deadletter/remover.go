package deadletter

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// Remover removes dead letters, one removal at a time. A store has one.
//
// Whoever makes a letter counts it against the instance's quota for good. The
// remover keeps the tally of those that have been removed since.
type Remover struct {
	db *store.DB

	mu      sync.Mutex // held through a removal
	removed store.Usage
}

// Owner names the remover in the store's leases and usage. No bridge has this name.
const Owner = "/" + schema.DeadRemoved

// OpenRemover reads the tally.
func OpenRemover(db *store.DB) (*Remover, error) {
	rm := &Remover{db: db}
	return rm, rm.readTally()
}

// Recount reads the tally again, since another member of a cluster may have removed letters.
func (rm *Remover) Recount() error {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	return rm.readTally()
}

func (rm *Remover) readTally() error {
	value, err := rm.db.Get(schema.DeadRemoved)
	if err != nil {
		return err
	}
	if removed, intact := store.ReadRecord[store.Usage](value); intact { // without it the quota is only the stricter
		rm.removed = removed
	}
	rm.db.SetUsage(Owner, store.Usage{}.Minus(rm.removed))
	rm.db.SetLetters(Owner, store.Usage{}.Minus(rm.removed))
	return nil
}

// Replay is a page of one origin's letters that go back to it, with the writes that delete
// them. Those must be in the commit that stores the messages.
type Replay struct {
	Origin, Subscription string
	Messages             []message.Message
	// InDoubt counts the messages that may have arrived before.
	InDoubt int64
	Puts    []store.Put
	Deletes []store.Range
	// Guard is the remover's lease, for that commit.
	Guard store.Lease
}

// Choice says which letters an operation is for. An empty field is any.
type Choice struct {
	ID, Origin string
	Reason     Reason
	// Name is an origin, or the name of a queue, topic or imported destination.
	Name string
	// WithParts has Name cover NAME~1 and so on. Outside a cluster those are other destinations.
	WithParts bool
	// Before is an id. Letters from it on are left out.
	Before string
}

// keys ends before any letter that is made later.
func (c Choice) keys() store.Range {
	if c.ID != "" {
		return store.Only(schema.DeadLetter + c.ID)
	}
	return store.Range{From: schema.DeadLetter, To: schema.DeadLetter + cmp.Or(c.Before, Now())}
}

var partNumber = regexp.MustCompile(`~[1-9]\d*$`)

// Has says whether l is among the chosen letters.
func (c Choice) Has(l Letter) bool {
	whole := l.Origin
	if c.WithParts {
		whole = partNumber.ReplaceAllString(whole, "")
	}
	// An imported destination's letters come from its queue and from its bridge.
	named := func(kind string) bool { return l.Origin == kind+c.Name || whole == kind+c.Name }
	return (c.Name == "" || slices.ContainsFunc([]string{"", "queue:", "topic:", schema.Imported}, named)) &&
		(c.ID == "" || c.ID == l.ID) && (c.Origin == "" || c.Origin == l.Origin) && (c.Reason == "" || c.Reason == l.Reason)
}

// Purge deletes the chosen letters. It says how many, even if it fails part of the way.
func (rm *Remover) Purge(ctx context.Context, choice Choice) (int64, error) {
	return rm.remove(ctx, choice, false, func(r Replay) error {
		return rm.db.Commit(store.Change{Lease: r.Guard, Puts: r.Puts, Deletes: r.Deletes})
	})
}

// ErrOrigin is wrapped by a replay's error that holds for its origin alone.
var ErrOrigin = errors.New("its origin does not take it")

// Replay removes letters as Purge does, and has commit store each page of them, oldest first.
// It passes over the damaged, and over any that are made meanwhile. After an ErrOrigin, that
// origin's later letters stay too, which keeps their order. The others go on, and it fails at the end.
func (rm *Remover) Replay(ctx context.Context, choice Choice, commit func(Replay) error) (int64, error) {
	return rm.remove(ctx, choice, true, commit)
}

func (rm *Remover) remove(ctx context.Context, choice Choice, replay bool, commit func(Replay) error) (count int64, err error) {
	const pageBytes, fullPage, toldRefusals = 4 << 20, 1000, 5
	pageMessages := int64(fullPage)
	rm.mu.Lock()
	defer rm.mu.Unlock()
	lease, err := rm.begin()
	if err != nil {
		return 0, err
	}
	keys, refusing := choice.keys(), map[Home]bool{}
	var refusals []error
	for ctx.Err() == nil {
		r := Replay{Guard: lease}
		var page store.Usage
		from := keys.From
		err := scan(rm.db, keys, func(l Letter) bool {
			if choice.Has(l) && (!replay || l.Reason != Damaged) && !refusing[Home{l.Origin, l.Subscription}] {
				if replay && page.Messages > 0 && (l.Origin != r.Origin || l.Subscription != r.Subscription) {
					return false
				}
				r.Origin, r.Subscription, r.Deletes = l.Origin, l.Subscription, append(r.Deletes, store.Only(schema.DeadLetter+l.ID))
				r.Messages, page = append(r.Messages, replayed(l)), page.Plus(store.Usage{Messages: 1, Bytes: int64(l.Message.Size())})
				if l.Reason == InDoubt {
					r.InDoubt++
				}
			}
			keys.From = store.Only(schema.DeadLetter + l.ID).To
			return page.Messages < pageMessages && page.Bytes < pageBytes && ctx.Err() == nil
		})
		if err != nil {
			return count, err
		}
		if page.Messages == 0 {
			break
		}
		r.Puts = []store.Put{store.Record(schema.DeadRemoved, rm.removed.Plus(page))}
		err = commit(r)
		var unreadable error
		if err == nil {
			unreadable = rm.readTally()
		} else {
			lease, unreadable = rm.begin()
		}
		switch {
		case unreadable == nil && page.Messages == 1 && errors.Is(err, ErrOrigin):
			refusing[Home{r.Origin, r.Subscription}], pageMessages = true, fullPage
			refusals = append(refusals, err)
		case unreadable != nil, err != nil && page.Messages == 1:
			return count, errors.Join(err, unreadable)
		case err != nil: // fewer may fit
			keys.From, pageMessages = from, max(1, page.Messages/10)
		default:
			count += page.Messages
		}
	}
	return count, cmp.Or(ctx.Err(), errors.Join(refusals[:min(len(refusals), toldRefusals)]...))
}

// begin ends any earlier commit that is still on its way, and reads what has landed.
func (rm *Remover) begin() (store.Lease, error) {
	lease, err := rm.db.Acquire(Owner)
	return lease, errors.Join(err, rm.readTally())
}

// replayed gives a letter's message without what would make it a dead letter again at once.
func replayed(l Letter) message.Message {
	m := *l.Message
	if !m.Expires.After(time.Now()) {
		m.Expires = time.Time{}
	}
	if l.Reason == MaxHops {
		m.Hops = ""
	}
	return m
}

// Home is where a letter came from.
type Home struct{ Origin, Subscription string }

// Tally counts chosen letters.
type Tally struct {
	// Letters include the others.
	Letters, InDoubt, Damaged int64
	// Replayable has those that are not damaged, by where they would go back to.
	Replayable map[Home]int64
	// Before bounds a later Choice to these letters.
	Before string
}

// Count tallies the chosen letters.
func Count(ctx context.Context, db *store.DB, choice Choice) (Tally, error) {
	t := Tally{Before: "0", Replayable: map[Home]int64{}} // no id sorts before it
	err := scan(db, choice.keys(), func(l Letter) bool {
		if choice.Has(l) {
			t.Letters, t.Before = t.Letters+1, l.ID+"0"
			switch l.Reason {
			case InDoubt:
				t.InDoubt++
			case Damaged:
				t.Damaged++
				return ctx.Err() == nil
			}
			t.Replayable[Home{l.Origin, l.Subscription}]++
		}
		return ctx.Err() == nil
	})
	return t, errors.Join(err, ctx.Err())
}
