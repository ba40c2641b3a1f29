package server

import (
	"context"
	"net/http"

	"github.com/ferry/ferry/internal/access"
)

// watchRights has c.ctx end, with the refusal as its cause, when the user loses the right to o.
func (c *call) watchRights(o order) (stop func()) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	c.ctx = ctx
	unwatch := c.parts.Users.Watch(func() {
		if err := c.mayStillReceive(o); err != nil {
			cancel(err)
		}
	})
	return func() {
		unwatch()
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
