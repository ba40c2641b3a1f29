package queues

import (
	"slices"

	"pgregory.net/rapid"
)

// count makes a dry run, which a later step confirms with a purge, or a move to the topic.
func (w *world) count(t *rapid.T) {
	c := w.anyClient(t)
	s, q := c.selection, c.queue
	if rapid.Bool().Draw(t, "only red") {
		s.Selector = "red"
	}
	shown := slices.DeleteFunc(slices.Clone(q.messages), func(m *modelled) bool { return s.Selector != "" && !m.red })
	tally, err := w.Count(w.ctx, s, nil)
	w.must(err)
	w.equal("counted", int64(len(shown)), tally.Messages)
	moves := s.From == orders && rapid.Bool().Draw(t, "moves")
	w.confirm = func() {
		var gone []*modelled
		for _, m := range q.messages {
			inWork := func(other *modelled) bool { return m.unit != "" && other.unit == m.unit && other.holder != nil }
			if m.holder == nil && slices.Contains(shown, m) && (!moves || !slices.ContainsFunc(q.messages, inWork)) {
				gone = append(gone, m)
			}
		}
		var n int64
		if moves {
			n, err = w.Move(w.ctx, s, prices, tally.Extent)
		} else {
			n, err = w.Purge(w.ctx, s, tally.Extent)
		}
		w.must(err)
		w.equal("purged or moved", int64(len(gone)), n)
		for _, m := range gone {
			q.remove(m)
			for to, subscription := range w.queues {
				if moves && to.From == prices {
					subscription.messages = append(subscription.messages, &modelled{
						body: m.body, unit: m.unit, priority: m.priority, red: m.red, due: m.deliverAt, expires: m.expires,
					})
				}
			}
		}
	}
}
