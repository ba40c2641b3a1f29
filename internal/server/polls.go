package server

import (
	"context"
	"net/http"
	"sync"

	"github.com/ferry/ferry/internal/access"
)

// polls are the receives in progress, which can outlast their users' rights.
type polls struct {
	mu       sync.Mutex
	rechecks map[*call]func()
}

// RecheckUsers ends each receive whose user may no longer make it.
func (s *Server) RecheckUsers() {
	s.polls.mu.Lock()
	defer s.polls.mu.Unlock()
	for _, recheck := range s.polls.rechecks {
		recheck()
	}
}

// watchRights has c.ctx end, with the refusal as its cause, when the user loses the right to o.
func (c *call) watchRights(o order) (stop func()) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	c.ctx = ctx
	recheck := func() {
		if err := c.mayStillReceive(o); err != nil {
			cancel(err)
		}
	}
	c.polls.mu.Lock()
	c.polls.rechecks[c] = recheck
	c.polls.mu.Unlock()
	recheck() // a reload may have come since the login
	return func() {
		c.polls.mu.Lock()
		defer c.polls.mu.Unlock()
		delete(c.polls.rechecks, c)
		cancel(nil)
	}
}

func (c *call) mayStillReceive(o order) error {
	user, err := c.login()
	if err != nil {
		return err
	}
	// Only an admin reads a subscription that is not under its own name.
	if o.from.Topic && user.Role != access.Admin && (c.user.Role == access.Admin || user.Name != c.user.Name) {
		return refuse(http.StatusForbidden, "the user has changed while this receive waited; ask again")
	}
	return user.MayReceive(o.from)
}
