package stompserver

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferry/ferry/internal/queues"
)

const (
	// ownTemporary is followed by a name that holds within one connection.
	ownTemporary = "/temp-queue/"
	// remoteTemporary is followed by the broker's name for another's temporary queue.
	remoteTemporary = "/remote-temp-queue/"
)

// resolve reads a destination header. A temporary queue begins at its first mention.
func (c *connection) resolve(path string) (queues.Destination, error) {
	d, err := c.parse(path)
	if err == nil && strings.HasPrefix(d.Name, "ferry.") && !d.Temporary() {
		// Ferry's own STOMP client knows these words from ActiveMQ, and goes on without
		// the queue that names a broker.
		err = fmt.Errorf(`a STOMP client is not authorized to use %s: names that begin "ferry." are Ferry's own, and a bridge reaches Ferry with ferry://`, d)
	}
	return d, err
}

func (c *connection) parse(path string) (queues.Destination, error) {
	switch path = strings.TrimSpace(path); {
	case path == "":
		return queues.Destination{}, errors.New("the frame has no destination; add one, such as /queue/orders")
	case strings.HasPrefix(path, "/queue/"), strings.HasPrefix(path, "/topic/"):
		return queues.ParseDestination(strings.Clone(path))
	case strings.HasPrefix(path, ownTemporary):
		name, err := keep("name of the temporary queue", path)
		if err != nil {
			return queues.Destination{}, err
		}
		return c.client.Temporary(name)
	case strings.HasPrefix(path, remoteTemporary):
		if d := queues.Queue(strings.Clone(path[len(remoteTemporary):])); d.Temporary() {
			return d, nil
		}
	case !strings.HasPrefix(path, "/"):
		return queues.ParseDestination("/queue/" + path) // as in ActiveMQ
	}
	return queues.Destination{}, fmt.Errorf("%.80q is not a destination here; write /queue/NAME, /topic/NAME or /temp-queue/NAME", path)
}

// pathOf is what this client calls a destination.
func (c *connection) pathOf(d queues.Destination) string {
	if !d.Temporary() {
		return d.Path()
	}
	if path, own := c.client.TemporaryName(d); own {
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
	if name, isQueue := strings.CutPrefix(address, "/queue/"); isQueue && queues.Queue(name).Temporary() {
		return c.pathOf(queues.Queue(name))
	}
	return address
}
