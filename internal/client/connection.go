package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// Login is who a client says that it is.
type Login struct {
	// From is its address.
	From string
	// User may be empty, since a token is enough.
	User, Token string
	// ClientID, if set, belongs to one connection at a time.
	ClientID string
	// SharesID lets other connections have the same ClientID.
	SharesID bool
}

// Connection is one client's use of the broker. It is safe for concurrent use.
type Connection struct {
	listener *Listener
	login    Login
	life     context.Context
	end      context.CancelCauseFunc
	// clientID is the broker's name for the login's, or empty.
	clientID  string
	releaseID func()
	rights    rights
	memory    memory
	// browsed counts what its browsers have given that is not settled.
	browsed atomic.Int64

	mu sync.Mutex // guards the fields below
	// sessions has one for each mode in use, all of one client. It is nil once closed.
	sessions      map[queues.Mode]provider.Session
	client        string
	subscriptions int
	// temporary has a session for each temporary destination, which ends with it.
	temporary map[queues.Destination]provider.Session
	// named has the client's own names for temporary queues.
	named map[string]queues.Destination
}

// Connect logs a client in. Close the connection, even after its context has ended.
func (l *Listener) Connect(ctx context.Context, login Login) (*Connection, error) {
	c := &Connection{listener: l, login: login, sessions: map[queues.Mode]provider.Session{}}
	c.life, c.end = context.WithCancelCause(ctx)
	c.memory.incoming = l.incoming.NewLoan(freeIncoming, l.limits.Copies).GiveUpAfter(l.limits.MemoryWait)
	// Listed before the login, so that no change of the users can pass between the two.
	l.mu.Lock()
	l.connections[c] = true
	l.mu.Unlock()
	err := c.logIn()
	if err == nil && login.ClientID != "" {
		c.clientID = c.User().Own(login.ClientID)
	}
	if c.clientID != "" && !login.SharesID {
		if c.releaseID, err = l.Broker.ClaimClientID(c.clientID, login.From); err != nil {
			err = fmt.Errorf("client-id %.80q is %w", login.ClientID, err)
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Context ends when the connection must, with the reason as its cause: the user has lost a right
// that it has used, or the client holds memory and does not read.
func (c *Connection) Context() context.Context { return c.life }

// Revoked is that cause, unless the connection is in order, closed, or its listener is stopping.
func (c *Connection) Revoked() error {
	if why := context.Cause(c.life); !errors.Is(why, context.Canceled) && !errors.Is(why, queues.ErrClosed) {
		return why
	}
	return nil
}

// Close gives back all that is not settled, and ends the connection's subscriptions and temporary destinations.
func (c *Connection) Close() {
	c.end(errClosed)
	c.mu.Lock()
	sessions, releaseID := slices.AppendSeq(slices.Collect(maps.Values(c.sessions)), maps.Values(c.temporary)), c.releaseID
	c.sessions, c.temporary, c.releaseID = nil, nil, nil
	c.mu.Unlock()
	for _, s := range sessions {
		s.Close()
	}
	if releaseID != nil {
		releaseID()
	}
	c.memory.close()
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	delete(c.listener.connections, c)
}

var errClosed = failure.Of(queues.ErrClosed, "the connection is closed")

func (c *Connection) session(mode queues.Mode) (s provider.Session, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions == nil {
		return nil, errClosed
	}
	if s = c.sessions[mode]; s == nil {
		if s, err = c.newSession(mode); err == nil {
			c.sessions[mode] = s
		}
	}
	return s, err
}

// newSession needs c.mu.
func (c *Connection) newSession(mode queues.Mode) (provider.Session, error) {
	if c.client == "" {
		c.client = cmp.Or(c.clientID, rand.Text())
	}
	return c.listener.Broker.NewSession(queues.SessionOptions{Mode: mode, ClientID: c.client})
}

// Submit is queues.Session.Submit, for a user who may send to each of the destinations.
func (c *Connection) Submit(ctx context.Context, t queues.Transaction) (wait func() error, err error) {
	for i, send := range t.Sends {
		if i == 0 || send.To != t.Sends[i-1].To {
			if err := c.MaySend(send.To); err != nil {
				return nil, err
			}
		}
	}
	s, err := c.session(queues.ClientAck)
	if err != nil {
		return nil, err
	}
	wait, err = s.Submit(ctx, t)
	return wait, c.explain(err)
}

// Flush returns once all that the connection has submitted is on disk.
func (c *Connection) Flush(ctx context.Context) error {
	landed, err := c.Submit(ctx, queues.Transaction{})
	if err != nil {
		return err
	}
	return landed()
}

// Recover gives back, in one step, all that the client has yet to settle.
func (c *Connection) Recover() {
	if s, err := c.session(queues.ClientAck); err == nil {
		_ = s.Rollback() // they come back either way
	}
}

// explain gives the reason for a wait that the connection's end has cut short.
func (c *Connection) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return cmp.Or(context.Cause(c.life), err)
	}
	return err
}
