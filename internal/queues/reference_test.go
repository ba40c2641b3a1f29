package queues

import (
	"slices"
	"time"
)

// reference is a queue as its rules describe it, with no store and no index.
type reference struct {
	// messages are in order of arrival.
	messages []*modelled
	limit    *int
	delay    time.Duration
	// dead are the bodies that must end as dead letters.
	dead []string
}

type modelled struct {
	body, unit   string
	priority     uint8
	red          bool
	due, expires time.Time
	// deliverAt is what the sender asked for. A release changes only due.
	deliverAt  time.Time
	deliveries int
	holder     *client
}

func (q *reference) doomed(m *modelled) bool {
	expired := !m.expires.IsZero() && !m.expires.After(time.Now())
	return m.holder == nil && (expired || q.limit != nil && m.deliveries > *q.limit)
}

func (q *reference) bury() {
	q.messages = slices.DeleteFunc(q.messages, func(m *modelled) bool {
		if q.doomed(m) {
			q.dead = append(q.dead, m.body)
		}
		return q.doomed(m)
	})
}

// ready gives the messages that c may have, the one that it must get first.
func (q *reference) ready(c *client) (all []*modelled) {
	blocked := map[string]bool{}
	for _, m := range q.messages {
		blocked[m.unit] = blocked[m.unit] || m.holder != nil && m.holder != c
	}
	for _, m := range q.messages {
		if m.holder != nil {
			continue
		}
		if (m.unit == "" || !blocked[m.unit]) && !m.due.After(time.Now()) && (m.red || !c.wantsRed) {
			all = append(all, m)
		}
		blocked[m.unit] = true
	}
	slices.SortStableFunc(all, func(a, b *modelled) int { return int(b.priority) - int(a.priority) })
	return all
}

func (q *reference) remove(m *modelled) {
	q.messages = slices.DeleteFunc(q.messages, func(other *modelled) bool { return other == m })
}

func (q *reference) release(m *modelled) { m.holder, m.due = nil, time.Now().Add(q.delay) }

func (q *reference) bodies() (all []string) {
	for _, m := range slices.SortedStableFunc(slices.Values(q.messages), func(a, b *modelled) int { return int(b.priority) - int(a.priority) }) {
		all = append(all, m.body)
	}
	return all
}
