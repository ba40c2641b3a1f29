package journal

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// row is one batch as it was taken. Its entries have the numbers that end at
// mark. A batch that was filtered to nothing has a number too, for its ack.
type row struct {
	mark     adapters.Mark
	entries  []Entry
	filtered int
	bytes    int64
	taken    time.Time

	// open counts the entries that are not done.
	open int
	// volatile rows are in memory only, so their source still answers for them.
	volatile bool
	// state is the source's, to be stored once a volatile row is safe.
	state []byte
	// needs is the version that must be saved before the source may let go.
	needs uint64
	// search is to be stored once the source has given the row up.
	search *search
	// loan is set for a large row in the front.
	loan *budget.Loan
}

// Entry is one numbered message.
type Entry struct {
	adapters.Item
	// Damaged entries have only a body: what is left of their bytes.
	Damaged bool

	row      *row
	progress progress
}

type progress uint8

const (
	waiting progress = iota
	unanswered
	done
)

// rowOverhead makes rows without entries count, so that they cannot pile up.
const rowOverhead = 128

// numberBefore is the one that precedes the first of a row that has entries.
func (r *row) numberBefore() uint64 { return r.mark.Number - uint64(len(r.entries)) }

func (r *row) fill(messages []message.Message) {
	r.entries, r.open = make([]Entry, len(messages)), len(messages)
	first := r.mark.Number + 1 - uint64(len(messages))
	for i := range messages {
		r.entries[i] = Entry{row: r, Item: adapters.Item{
			Mark: adapters.Mark{Run: r.mark.Run, Number: first + uint64(i)}, Message: &messages[i],
		}}
	}
}

// All but the messages is in the key, so that a damaged value can be accounted for.
const rowKeyFormat = "%016x %x %d %d %d %d"

// A key has no checksum, so its count is believed only up to what its value has room
// for, at minEntry bytes each, and the largest batch more.
const minEntry, maxLost = 8, 10_000

func (j *Journal) rowPrefix() string { return schema.Row + j.name + "/" }

// rowsAfter and rowsThrough divide the rows at a number.
func (j *Journal) rowsAfter(n uint64) store.Range {
	return store.Range{From: j.rowsThrough(n).To, To: store.Prefix(j.rowPrefix()).To}
}

func (j *Journal) rowsThrough(n uint64) store.Range {
	return store.Range{From: j.rowPrefix(), To: fmt.Sprintf("%s%016x", j.rowPrefix(), n+1)}
}

// buffers hold one encoded row each, for as long as its commit takes.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// recycle lets go of a buffer that one large row has left far too large for the usual ones.
func recycle(buffer *[]byte) {
	if cap(*buffer) <= max(4*len(*buffer), 2<<20) {
		buffers.Put(buffer)
	}
}

func (j *Journal) putRow(r *row, buffer *[]byte) store.Put {
	value := slices.Grow((*buffer)[:0], int(r.bytes))
	for i := range r.entries {
		value = store.SealMessage(value, r.entries[i].Message)
	}
	*buffer = value
	key := fmt.Sprintf(rowKeyFormat, r.mark.Number, r.mark.Run, len(r.entries), r.filtered, r.bytes, r.taken.UnixMilli())
	return store.Put{Key: j.rowPrefix() + key, Value: value}
}

// scanRows visits stored rows until visit returns false.
func (j *Journal) scanRows(keys store.Range, visit func(*row) bool) error {
	var damage error
	err := j.db.Scan(keys, func(key string, value []byte) bool {
		r, readable := j.decodeRow(key, value)
		if !readable {
			damage = fmt.Errorf("%w at the key %q; %s", ErrDamaged, key, store.RepairAdvice)
		}
		return readable && visit(r)
	})
	if err != nil {
		return err
	}
	return damage
}

func (j *Journal) decodeRow(key string, value []byte) (r *row, readable bool) {
	r = &row{}
	var count int
	var taken int64
	_, err := fmt.Sscanf(key[len(j.rowPrefix()):], rowKeyFormat, &r.mark.Number, &r.mark.Run, &count, &r.filtered, &r.bytes, &taken)
	if err != nil || count < 0 || int64(count) > r.bytes || count > maxLost+len(value)/minEntry {
		return nil, false
	}
	r.taken = time.UnixMilli(taken)
	r.fill(make([]message.Message, count))
	// Damage to a length hides where the next entry begins. Those behind it are then found from the row's end.
	var tail []byte
	tailAt, searched := count, false
	for i := range r.entries {
		if i == tailAt {
			value = tail
		}
		m, rest, intact := store.UnsealMessage(value)
		if !intact && !searched {
			var records int
			tail, records = store.IntactTail(value, count-i-1)
			tailAt, searched = count-records, true
			value = value[:len(value)-len(tail)]
			m, rest, _ = store.UnsealMessage(value)
		}
		*r.entries[i].Message, r.entries[i].Damaged, value = m, !intact, rest
	}
	return r, true
}
