package queues

import (
	"cmp"
	"slices"

	"github.com/ferry/ferry/internal/store"
)

// checkOutOldest looks at a page of the messages numbered from first up to end, in
// order of arrival, and takes in hand those that are free and wanted. It gives the
// number to go on from.
func (q *queue) checkOutOldest(first, end uint64, most int, wanted func(*row) bool) (taken []claimed, next uint64, err error) {
	q.broker.mu.Lock()
	used := q.counts.Bands
	q.broker.mu.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	var all []*row
	for band := range bands {
		if used&(1<<band) == 0 {
			continue
		}
		rows, stop, err := q.page(span{positionOf(band, first), positionOf(band, end)}, most)
		if err != nil {
			return nil, first, err
		}
		all, end = append(all, rows...), stop.number()
	}
	slices.SortFunc(all, func(a, b *row) int { return cmp.Compare(a.at.number(), b.at.number()) })
	for _, r := range all {
		if r.at.number() < end && q.held[r.at] == nil && wanted(r) {
			h := q.checkout(r, nil)
			h.mayStay, taken = true, append(taken, claimed{r, h})
		}
	}
	return taken, end, nil
}

func removals(all []claimed, fate func(*Books) *int64) []removal {
	list := make([]removal, len(all))
	for i, m := range all {
		list[i] = removal{m.checkout, fate}
	}
	return list
}

// trim brings subscriptions that drop their oldest messages down to their quotas.
// The writer calls it before it answers the senders.
func (b *Broker) trim(touched map[*queue]*queuePlan) {
	c := &change{}
	var bytes int64
	flush := func() {
		b.commitGroup([]*change{c}) // after a failure the next arrival tries again
		c, bytes = &change{}, 0
	}
	for q := range touched {
		excess, end := q.counts.Stored.Minus(q.quota()), q.counts.Last+1
		over := func() bool { return !excess.Within(store.Usage{}) }
		for first := uint64(0); q.settings().DropOldest && over() && first < end; {
			taken, next, err := q.checkOutOldest(first, end, int(min(max(excess.Messages, 16), pageRows)), func(r *row) bool {
				if !over() {
					return false
				}
				excess, bytes = excess.Minus(r.usage()), bytes+r.size
				return true
			})
			if err != nil {
				break
			}
			if c.removals, first = append(c.removals, removals(taken, dropped)...), next; bytes > groupBytes {
				flush()
			}
		}
	}
	if len(c.removals) > 0 {
		flush()
	}
}
