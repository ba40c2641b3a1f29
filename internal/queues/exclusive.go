package queues

import (
	"slices"

	"github.com/ferry/ferry/internal/base/await"
)

// Of a queue's exclusive consumers only the oldest receives. The others stand by.

// StandsBy is true of an exclusive consumer whose turn has yet to come.
func (c *Consumer) StandsBy() bool {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	return c.standsBy()
}

// standsBy needs queue.mu.
func (c *Consumer) standsBy() bool {
	return c.exclusive && (len(c.queue.exclusive) == 0 || c.queue.exclusive[0] != c)
}

func (q *queue) addExclusive(c *Consumer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c.exclusive, q.exclusive = true, append(q.exclusive, c)
}

func (q *queue) removeExclusive(c *Consumer) {
	if !c.exclusive {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.exclusive = slices.DeleteFunc(q.exclusive, func(other *Consumer) bool { return other == c }); len(q.exclusive) > 0 {
		await.Signal(q.exclusive[0].wake)
	}
}
