package queues

import (
	"cmp"
	"time"

	"github.com/ferry/ferry/internal/store"
)

// release gives delivered messages back to their queues, by each one's rules for
// redelivery. If a write fails they come back at once.
func (b *Broker) release(checkouts []*checkout) (err error) {
	byQueue := map[*queue][]*checkout{}
	for _, h := range checkouts {
		byQueue[h.queue] = append(byQueue[h.queue], h)
	}
	for q, checkouts := range byQueue {
		err = cmp.Or(q.release(checkouts), err)
	}
	return err
}

func (q *queue) release(checkouts []*checkout) (err error) {
	now, delay := time.Now(), q.settings().Redelivery.Delay
	// The rest wait in hand until the last write, so that none overtakes another.
	var rest []*checkout
	defer func() { letGo(nil, rest) }()

	affected, positions := map[position]*checkout{}, []position{}
	for _, h := range checkouts {
		s := h.consumer.session
		lateCount := s.options.Mode == DupsOK
		switch {
		case lateCount && h.why != Unseen:
			h.deliveries++
		case h.consumer.counted() && h.why == Unseen:
			h.deliveries--
		}
		if lateCount || h.why != Failed || delay > 0 && !s.relay || q.doom(&row{entry: h.entry}, now.UnixMilli()) != "" {
			affected[h.at], positions = h, append(positions, h.at)
		} else {
			rest = append(rest, h)
		}
	}
	defer func() {
		for _, h := range affected {
			rest = append(rest, h)
		}
	}()
	return q.eachPage(runs(positions), func(rows []*row) error {
		c := &change{}
		var doomed []claimed
		for _, r := range rows {
			h := affected[r.at]
			stored := r.deliveries == h.deliveries
			if r.deliveries, r.rejected = h.deliveries, h.why == Rejected; q.doom(r, now.UnixMilli()) != "" {
				if doomed = append(doomed, claimed{r, h}); !stored { // its disposal may be postponed
					c.puts = append(c.puts, q.put(&r.entry, r.envelope))
				}
				continue
			}
			if r.due = 0; delay > 0 && h.why == Failed {
				c.timer = millis(now.Add(delay))
				r.due = c.timer
				c.puts = append(c.puts, store.Put{Key: timerKey(r.due, q.messageKey(r.at))})
			}
			c.puts = append(c.puts, q.put(&r.entry, r.envelope))
		}
		if err := q.broker.commit(c); err != nil {
			return err
		}
		for _, m := range doomed {
			delete(affected, m.at)
		}
		return q.dispose(doomed)
	})
}

// eachPage visits the rows of these spans, about a page at a time.
func (q *queue) eachPage(all []span, visit func([]*row) error) error {
	var gathered []*row
	var bytes int64
	for len(all) > 0 {
		rows, end, err := q.page(all[0], pageRows)
		if err != nil {
			return err
		}
		if all[0].from = end; end == all[0].to {
			all = all[1:]
		}
		for _, r := range rows {
			gathered, bytes = append(gathered, r), bytes+r.size
		}
		if len(gathered) >= pageRows || bytes >= pageBytes || len(all) == 0 && len(gathered) > 0 {
			if err := visit(gathered); err != nil {
				return err
			}
			gathered, bytes = nil, 0
		}
	}
	return nil
}
