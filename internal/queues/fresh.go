package queues

import "github.com/ferry/ferry/internal/store"

// fresh is a span with the one row that has just arrived in it. A consumer that was
// waiting for that message need not read the store.
type fresh struct {
	span
	row store.Put
}

// The methods below need q.mu.

func (q *queue) keepFresh(arrivals span, rows []store.Put) {
	q.fresh = fresh{}
	if all := q.views[""]; len(rows) == 1 && len(rows[0].Value) <= inlineBytes && all != nil && all.consumers > 0 {
		q.fresh = fresh{arrivals, rows[0]}
	}
}

// freshOrPage gives a fresh row once, since its reader may keep its memory.
func (q *queue) freshOrPage(s span, most int) (rows []*row, end position, err error) {
	if f := q.fresh; s == f.span {
		q.fresh = fresh{}
		return []*row{q.decode(f.row.Key, f.row.Value)}, s.to, nil
	}
	return q.page(s, most)
}
