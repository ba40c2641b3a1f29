package client

import (
	"cmp"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
)

// A connection remembers each right that it has used. It ends when its user loses one of
// those, or its token, since work that is under way could otherwise keep the right for ever.

type rights struct {
	mu sync.Mutex // guards the fields below
	// user is as the users are now. lost is set for good once the connection has ended for a right.
	user *access.User
	lost error
	used map[right]bool
}

// right is a role, or else a send to a destination or a receive from it.
type right struct {
	role     access.Role
	on       queues.Destination
	receives bool
}

// maxUsed bounds what a connection remembers. Past it, any change of its user's rights ends it.
const maxUsed = 1024

func (r right) check(u *access.User) error {
	switch {
	case r.on.Name == "":
		return u.MayAct(r.role)
	case r.receives:
		return u.MayReceive(r.on)
	}
	return u.MaySend(r.on)
}

func (c *Connection) logIn() (err error) {
	c.rights.mu.Lock()
	defer c.rights.mu.Unlock()
	c.rights.used = map[right]bool{}
	c.rights.user, err = c.listener.Users.Login(c.login.User, c.login.Token)
	return err
}

// User is who has logged in. The name never changes.
func (c *Connection) User() *access.User {
	c.rights.mu.Lock()
	defer c.rights.mu.Unlock()
	return c.rights.user
}

// MayAct refuses a user below this role.
func (c *Connection) MayAct(as access.Role) error { return c.use(right{role: as}) }

// MaySend refuses a destination that is not on the user's send list.
func (c *Connection) MaySend(to queues.Destination) error { return c.use(right{on: to}) }

// MayReceive refuses a destination that is not on the user's receive list.
func (c *Connection) MayReceive(from queues.Destination) error {
	return c.use(right{on: from, receives: true})
}

func (c *Connection) use(wanted right) error {
	r := &c.rights
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost != nil || r.used[wanted] {
		return r.lost
	}
	err := wanted.check(r.user)
	if err == nil && len(r.used) < maxUsed {
		wanted.on.Name = strings.Clone(wanted.on.Name) // it may be part of a large frame
		r.used[wanted] = true
	}
	return err
}

var errChanged = failure.Of(access.ErrForbidden, "the user's rights have changed; connect again")

func (c *Connection) recheck() {
	r := &c.rights
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.user == nil || r.lost != nil {
		return
	}
	now, err := c.listener.Users.Login(c.login.User, c.login.Token)
	switch {
	case err != nil:
	case now.SameRights(r.user):
		return
	case now.Name != r.user.Name, len(r.used) == maxUsed:
		err = errChanged
	default:
		for used := range r.used {
			err = cmp.Or(err, used.check(now))
		}
	}
	if r.lost = err; err == nil {
		r.user = now
	} else {
		c.end(err)
	}
}
