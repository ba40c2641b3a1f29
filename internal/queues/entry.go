package queues

import (
	"encoding/binary"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/wire/selector"
)

// entry is what a queue knows of a message, short of its content.
type entry struct {
	// at and unit are in the row's key, so that even a damaged row can be taken
	// out of its unit of order. unit is empty for none.
	at   position
	unit string

	size, deliveries int64
	// Times are in milliseconds, and zero for none.
	arrived, due, expires int64
	// body names the row that holds the body, where this one does not.
	body string
}

// row is an entry with its message.
type row struct {
	entry
	message message.Message
	// envelope is the message as it is stored.
	envelope []byte
	damaged  bool
	// tooLarge is set by a consumer that cannot take it, and asks for it to be set aside.
	tooLarge bool
	// rejected is set by a consumer that has received it, and cannot deal with it.
	rejected bool
}

func (e *entry) numbers() [5]*int64 {
	return [...]*int64{&e.size, &e.deliveries, &e.arrived, &e.due, &e.expires}
}

func (e *entry) usage() store.Usage { return store.Usage{Messages: 1, Bytes: e.size} }

func (q *queue) put(e *entry, envelope []byte) store.Put {
	value := store.Seal(make([]byte, 0, 64+len(e.body)+len(envelope)), func(b []byte) []byte {
		for _, n := range e.numbers() {
			b = binary.AppendVarint(b, *n)
		}
		return append(b, e.body...)
	})
	return store.Put{Key: q.messageKey(e.at) + e.unit, Value: append(value, envelope...)}
}

// decodeEntry reads what a row's value has before its message.
func decodeEntry(value []byte) (e entry, envelope []byte, intact bool) {
	fields, envelope, intact := store.Unseal(value)
	if intact {
		for _, n := range e.numbers() {
			var width int
			*n, width = binary.Varint(fields)
			fields = fields[max(width, 0):]
		}
		e.body = string(fields)
	}
	return e, envelope, intact
}

func (q *queue) decode(key string, value []byte) *row {
	offset := len(schema.Message) + len(q.id) + 1
	e, envelope, fieldsIntact := decodeEntry(value)
	e.at, e.unit = position(numberAt(key, offset)), key[min(offset+schema.Digits, len(key)):]
	r := &row{entry: e}
	m, _, intact := store.UnsealMessage(envelope)
	if r.message, r.envelope, r.damaged = m, envelope, !intact || !fieldsIntact; !intact {
		r.message.Body = value
	}
	r.message.DeliveryCount = int(r.deliveries) + 1
	return r
}

// A page bounds what one read holds in memory, and how long it holds a queue's lock.
const (
	pageRows  = 1024
	pageBytes = 2 << 20
)

// page reads the first rows of a span, and says where it stopped.
func (q *queue) page(s span, most int) (rows []*row, end position, err error) {
	end = s.to
	var bytes int64
	err = q.broker.db.Scan(q.messageKeys(s), func(key string, value []byte) bool {
		r := q.decode(key, value)
		rows, bytes = append(rows, r), bytes+r.size
		if len(rows) >= min(most, pageRows) || bytes >= pageBytes {
			end = r.at + 1
			return false
		}
		return true
	})
	return rows, end, q.noteDamage(err)
}

// loadBody makes the row's message whole.
func (q *queue) loadBody(r *row) error { return q.shareBody(r, nil) }

// shareBody is loadBody for a consumer whose loan may have the body already.
func (q *queue) shareBody(r *row, loan *budget.Loan) error {
	if r.body == "" || r.damaged {
		return nil
	}
	value, err := loan.Body(r.body, func() ([]byte, error) { return q.broker.db.Get(schema.Body + r.body) })
	if err != nil {
		return q.noteDamage(err)
	}
	body, _, intact := store.Unseal(value)
	r.message.Body, r.damaged = body, !intact
	return nil
}

// selects reads a body that has a row of its own only if the selector, which may be nil, needs it. A message
// whose body is damaged matches, so that it is found and set aside.
func (q *queue) selects(s *selector.Selector, r *row) (bool, error) {
	if s == nil || !s.ReadsBody() {
		return s == nil || s.Matches(&r.message), nil
	}
	whole := *r
	err := q.loadBody(&whole)
	return err == nil && (whole.damaged || s.Matches(&whole.message)), err
}
