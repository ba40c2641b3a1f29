package postgres

import (
	"context"
	"sync"
	"time"
)

// term is the time for which a store serves. It has no end until one is set.
type term struct {
	mu    sync.Mutex
	life  context.Context
	timer *time.Timer
}

func (t *term) context() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.life
}

// ServeUntil has every call but Renew fail from that time on, those under way too, until
// it is called again. A member that is cut off can then stop its work, and free its locks
// on brokers, when its lease ends and not some timeouts later.
func (s *Store) ServeUntil(end time.Time) {
	t := &s.term
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil && t.timer.Stop() {
		t.timer.Reset(time.Until(end))
		return
	}
	life, lapse := context.WithCancel(context.Background())
	t.life, t.timer = life, time.AfterFunc(time.Until(end), lapse)
}
