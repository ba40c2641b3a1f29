package queues

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"net/url"
	"strconv"
	"time"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// position is a message's place in its queue: a band for its priority, highest
// first, and then its number, which rises with each arrival from 1.
type position uint64

const (
	maxPriority     = 9
	defaultPriority = 4
	bands           = maxPriority + 1
	bandShift       = 56
)

func positionOf(band int, number uint64) position {
	return position(band)<<bandShift | position(number)
}
func (p position) band() int      { return int(p >> bandShift) }
func (p position) number() uint64 { return uint64(p & (1<<bandShift - 1)) }

func bandOf(priority *uint8) int {
	if priority == nil {
		return maxPriority - defaultPriority
	}
	return maxPriority - int(min(*priority, maxPriority))
}

func sortable[T ~uint64 | ~int64](n T) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)))
}

// numberAt reads what sortable wrote at this offset of a key.
func numberAt(key string, offset int) uint64 {
	n, _ := strconv.ParseUint(key[min(offset, len(key)):min(offset+schema.Digits, len(key))], 16, 64)
	return n
}

// digest stands for a user's text in a key, whatever its length and its bytes.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// unitName stands for a unit of order in a key. Short names stay readable, so that
// units that are numbered in sequence are also stored in sequence.
func unitName(unit string) string {
	if name := url.PathEscape(unit); len(name) <= 64 {
		return name
	}
	return "#" + digest(unit)
}

// millis is a time as it is stored: rounded up, so that nothing happens early,
// and zero only for none.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, t.Add(time.Millisecond-1).UnixMilli())
}

func (q *queue) messageKey(at position) string { return schema.Message + q.id + "/" + sortable(at) }

func (q *queue) messageKeys(s span) store.Range {
	return store.Range{From: q.messageKey(s.from), To: q.messageKey(s.to)}
}

func (q *queue) unitKeys(unit string) string { return schema.Unit + q.id + "/" + unit + "/" }

// unitKey sorts by arrival, whatever the priority.
func (q *queue) unitKey(e *entry) string {
	return q.unitKeys(e.unit) + sortable(e.at.number()) + sortable(e.at)
}

// timerKey has the janitor look at another key at this time.
func timerKey(at int64, key string) string { return schema.Timer + sortable(at) + key }
