package queues

import (
	"sync"

	"github.com/ferry/ferry/internal/base/failure"
)

// ClientIDs are those that connections have. The zero value has none.
type ClientIDs struct {
	mu sync.Mutex
	// from has the address of each id's connection.
	from map[string]string
}

// ClaimClientID gives an id to the connection from this address, until release.
func (ids *ClientIDs) ClaimClientID(id, from string) (release func(), err error) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if err := ids.inUse(id); err != nil {
		return nil, err
	}
	if ids.from == nil {
		ids.from = map[string]string{}
	}
	ids.from[id] = from
	return func() {
		ids.mu.Lock()
		defer ids.mu.Unlock()
		delete(ids.from, id)
	}, nil
}

// CheckClientID fails as ClaimClientID would.
func (ids *ClientIDs) CheckClientID(id string) error {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	return ids.inUse(id)
}

func (ids *ClientIDs) inUse(id string) error {
	if from, taken := ids.from[id]; taken {
		// Clients of ActiveMQ know this case by the words "already connected from".
		return failure.Of(ErrInUse, "already connected from %s; close that connection, or use another id", from)
	}
	return nil
}

// ClaimClientID is for the connections to this broker.
func (b *Broker) ClaimClientID(id, from string) (release func(), err error) {
	return b.clientIDs.ClaimClientID(id, from)
}
