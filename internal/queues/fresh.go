package queues

import "github.com/ferry/ferry/internal/store"

// fresh is a span with the rows that have just arrived in it. A consumer that keeps
// up need not read the store.
type fresh struct {
	span
	rows  []store.Put
	bytes int
}

// freshBytes bounds what a queue keeps so.
const freshBytes = 128 << 10

// The methods below need q.mu.

// keepFresh takes the rows of all bands. They join the fresh ones that they follow.
func (q *queue) keepFresh(arrivals span, rows []store.Put) {
	f, keys := q.fresh, q.messageKeys(arrivals)
	if q.fresh = (fresh{}); q.views[""] == nil || q.views[""].consumers == 0 {
		return
	}
	if f.to != arrivals.from || len(f.rows) == 0 {
		f = fresh{span: arrivals}
	}
	for _, r := range rows {
		if r.Key < keys.From || r.Key >= keys.To {
			continue
		}
		if f.rows, f.bytes = append(f.rows, r), f.bytes+len(r.Value); f.bytes > freshBytes {
			return
		}
	}
	f.to = arrivals.to
	q.fresh = f
}

// freshOrPage gives fresh rows once, since their reader may keep their memory.
func (q *queue) freshOrPage(s span, most int) (rows []*row, end position, err error) {
	f := q.fresh
	if s != f.span {
		return q.page(s, most)
	}
	q.fresh, rows = fresh{}, make([]*row, min(len(f.rows), most))
	for i := range rows {
		rows[i] = q.decode(f.rows[i].Key, f.rows[i].Value)
	}
	if len(rows) < len(f.rows) {
		return rows, rows[len(rows)-1].at + 1, nil
	}
	return rows, s.to, nil
}
