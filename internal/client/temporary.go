package client

import (
	"github.com/ferry/ferry/internal/base/failure"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// NewTemporary makes a queue or topic that lasts until DeleteTemporary, or the connection's end.
func (c *Connection) NewTemporary(topic bool) (queues.Destination, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newTemporary(topic)
}

func (c *Connection) newTemporary(topic bool) (d queues.Destination, err error) {
	switch {
	case c.sessions == nil:
		return d, errClosed
	case len(c.temporary) >= c.listener.limits.TemporaryQueues:
		return d, failure.Of(queues.ErrFull, "the connection has %d temporary queues and topics, which is the limit; use one for many requests", len(c.temporary))
	case c.temporary == nil:
		c.temporary, c.named = map[queues.Destination]provider.Session{}, map[string]queues.Destination{}
	}
	s, err := c.newSession(queues.ClientAck)
	if err != nil {
		return d, err
	}
	if d, err = s.Temporary(topic); err != nil {
		s.Close()
		return d, err
	}
	c.temporary[d] = s
	return d, nil
}

// DeleteTemporary undoes NewTemporary.
func (c *Connection) DeleteTemporary(d queues.Destination) {
	c.mu.Lock()
	s := c.temporary[d]
	delete(c.temporary, d)
	c.mu.Unlock()
	if s != nil {
		s.Close()
	}
}

// Temporary gives the temporary queue that the client has this name for. It begins at its first mention.
func (c *Connection) Temporary(name string) (d queues.Destination, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, known := c.named[name]
	if !known {
		if d, err = c.newTemporary(false); err == nil {
			c.named[name] = d
		}
	}
	return d, err
}

// TemporaryName undoes Temporary. It is false of another client's temporary queue.
func (c *Connection) TemporaryName(d queues.Destination) (name string, isOwn bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, own := range c.named {
		if own == d {
			return name, true
		}
	}
	return "", false
}
