package stompserver

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ferry/ferry/broker"
)

const (
	// ownTemporary is followed by a name that holds within one connection.
	ownTemporary = "/temp-queue/"
	// remoteTemporary is followed by the broker's name for another's temporary queue.
	remoteTemporary = "/remote-temp-queue/"
)

// temporaries are a connection's temporary queues.
type temporaries struct {
	mu     sync.Mutex
	byPath map[string]broker.Destination
	paths  map[broker.Destination]string
}

// resolve reads a destination header. A temporary queue begins at its first mention.
func (c *connection) resolve(path string) (broker.Destination, error) {
	d, err := c.parse(path)
	if err == nil && strings.HasPrefix(d.Name, "ferry.") && !d.Temporary() {
		// Ferry's own STOMP client knows these words from ActiveMQ, and goes on without
		// the queue that names a broker.
		err = fmt.Errorf(`a STOMP client is not authorized to use %s: names that begin "ferry." are Ferry's own, and a bridge reaches Ferry with ferry://`, d)
	}
	return d, err
}

func (c *connection) parse(path string) (broker.Destination, error) {
	switch path = strings.TrimSpace(path); {
	case path == "":
		return broker.Destination{}, errors.New("the frame has no destination; add one, such as /queue/orders")
	case strings.HasPrefix(path, "/queue/"), strings.HasPrefix(path, "/topic/"):
		return broker.ParseDestination(strings.Clone(path))
	case strings.HasPrefix(path, ownTemporary):
		return c.temporaryQueue(path)
	case strings.HasPrefix(path, remoteTemporary):
		if d := broker.Queue(strings.Clone(path[len(remoteTemporary):])); d.Temporary() {
			return d, nil
		}
	case !strings.HasPrefix(path, "/"):
		return broker.ParseDestination("/queue/" + path) // as in ActiveMQ
	}
	return broker.Destination{}, fmt.Errorf("%.80q is not a destination here; write /queue/NAME, /topic/NAME or /temp-queue/NAME", path)
}

func (c *connection) temporaryQueue(path string) (broker.Destination, error) {
	t := &c.temporary
	t.mu.Lock()
	defer t.mu.Unlock()
	d, known := t.byPath[path]
	if known {
		return d, nil
	}
	if len(t.byPath) >= c.limits.temporaryQueues {
		return d, fmt.Errorf("the connection has %d temporary queues, which is the limit; use one for many requests", len(t.byPath))
	}
	path, err := keep("name of the temporary queue", path)
	if err != nil {
		return d, err
	}
	if d, err = c.session.TemporaryQueue(); err != nil {
		return d, err
	}
	if t.byPath == nil {
		t.byPath, t.paths = map[string]broker.Destination{}, map[broker.Destination]string{}
	}
	t.byPath[path], t.paths[d] = d, path
	return d, nil
}

// pathOf is what this client calls a destination.
func (c *connection) pathOf(d broker.Destination) string {
	if !d.Temporary() {
		return d.Path()
	}
	c.temporary.mu.Lock()
	defer c.temporary.mu.Unlock()
	if path, own := c.temporary.paths[d]; own {
		return path
	}
	return remoteTemporary + d.Name
}

// storedReplyTo names a temporary queue so that any client can answer. Other
// addresses stay as they are, since they may be another broker's.
func (c *connection) storedReplyTo(address string) (string, error) {
	own := strings.HasPrefix(address, ownTemporary)
	if !own && !strings.HasPrefix(address, remoteTemporary) {
		return address, nil
	}
	switch d, err := c.resolve(address); {
	case err == nil:
		return d.Path(), nil
	case own:
		return "", err
	}
	return address, nil
}

// shownReplyTo undoes storedReplyTo.
func (c *connection) shownReplyTo(address string) string {
	if name, isQueue := strings.CutPrefix(address, "/queue/"); isQueue && broker.Queue(name).Temporary() {
		return c.pathOf(broker.Queue(name))
	}
	return address
}
