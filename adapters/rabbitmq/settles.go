package rabbitmq

import "slices"

// maxPending is how many commits a quorum queue may have yet to apply.
//
// A commit does not wait for the queue. Once 32 settles are unanswered, the
// channel keeps further ones to itself, and they die with it. This is under half
// of that, since the queue's answers can trail its deliveries, and a commit has
// one settle for each consumer that it spans.
const maxPending = 12

// awaitSettles returns once the next commit is sure to reach the queue.
func (c *consumer) awaitSettles() error {
	c.busy.Lock()
	defer c.busy.Unlock()
	for c.lagging() {
		if _, err := c.waiting(); err != nil {
			return err
		}
		if err := c.catchUp(); err != nil {
			return c.queue.explain(err)
		}
	}
	return nil
}

// catchUp takes a step towards knowing that the commits are applied. AMQP cannot
// ask, but a consumer's start or end waits behind them in the queue's log.
func (c *consumer) catchUp() error {
	switch {
	case c.classic:
		c.applied()
		return nil
	case c.reserveOne():
		return c.start(1)
	case c.drained():
		return nil
	case c.saturated():
		// The commits were for earlier consumers, so they bring no deliveries.
		return c.stop()
	}
	c.ch.mu.Lock()
	defer c.ch.mu.Unlock()
	counts, err := c.ch.count(c.queue.queue)
	if err != nil {
		return c.ch.explain(err)
	}
	// A backlog's deliveries will tell. A queue that does not answer counts as
	// having no consumers.
	if counts.Messages > 0 || counts.Consumers == 0 {
		c.ch.conn.pause()
		return nil
	}
	// At a lower priority, the decoy gets a message only if a burst fills the prefetch.
	c.expectDrawn()
	return c.withDecoy(1, -1, func() error { c.applied(); return nil })
}

// lagging says whether too many commits are pending. After a Drain, which
// cancelled the consumer, only the few deliveries under way remain to commit.
func (f *feed) lagging() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending = slices.DeleteFunc(f.pending, func(acked int) bool { return acked <= f.window.settled() })
	return len(f.pending) >= maxPending && (f.wanted || f.window.prefetch > 0)
}

// applied notes that no commit is pending, or none will be when the channel takes
// its next call.
func (f *feed) applied() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending = f.pending[:0]
}

// expectDrawn notes where the message comes that a decoy draws: right after a full prefetch. It needs ch.mu.
func (f *feed) expectDrawn() {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &f.window
	f.ownReturn = w.received + w.prefetch - w.held() + 1
}

func (f *feed) drained() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.wanted && f.window.prefetch == 0
}

// reserveOne makes room for a consumer of one message, if there is no consumer.
func (f *feed) reserveOne() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.window.prefetch > 0 || !f.wanted {
		return false
	}
	f.window.prefetch, f.window.earlier = 1, f.window.received
	return true
}
