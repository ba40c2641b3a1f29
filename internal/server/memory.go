package server

import (
	"net/http"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/ferry/ferry/broker"
)

// memory counts what the requests in progress hold.
type memory struct {
	mu   sync.Mutex
	used int64
	// large is the part that large requests hold. An answer's size is known only once
	// it is made, so this can pass limits.largeMemory.
	large int64
}

// share is one request's part of the memory.
type share struct {
	held, large int64
	// frugal is set if its answer may have only small messages. However many those are,
	// it then counts as a small request.
	frugal bool
}

// grow needs m.mu.
func (m *memory) grow(s *share, n int64) {
	m.used, m.large = m.used+n, m.large-s.large
	if s.held, s.large = s.held+n, 0; s.held > smallRequest && !s.frugal {
		s.large = s.held
	}
	m.large += s.large
}

func (m *memory) add(s *share, n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.grow(s, n)
}

func (m *memory) inUse() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// hold counts n more bytes against the memory until the request ends.
func (c *call) hold(n int) error {
	m := &c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	used, limit, total := m.used, c.limits.memory, c.share.held+int64(n)
	if total <= smallRequest {
		used -= max(0, m.large-c.limits.largeMemory())
	} else if total > c.turn {
		limit = c.limits.largeMemory()
	}
	switch {
	case total > limit:
		return refuse(http.StatusRequestEntityTooLarge, "the request takes more than %s once it is read; send less at a time", humanize.IBytes(uint64(limit)))
	case used+int64(n) > limit:
		return refuse(http.StatusServiceUnavailable, "the requests in progress hold all the %s that they may; try again", humanize.IBytes(uint64(limit)))
	}
	m.grow(&c.share, int64(n))
	return nil
}

var errNoRoomForMessage = refuse(http.StatusServiceUnavailable, "other large requests hold the memory that a large message needs; try again")

// answerRoom gives the Bytes and the Largest of the messages that an answer may gather.
// It reserves nothing, since a receive may wait long; the answer counts once it is made.
func (c *call) answerRoom() (broker.Limit, error) {
	room, used := broker.Limit{Bytes: pageBytes}, c.memory.inUse()
	if used > c.limits.memory/2 {
		room.Bytes = smallRequest
	}
	if used > c.limits.largeMemory() {
		room.Largest, c.share.frugal = smallRequest, true
	}
	return room, c.hold(0)
}
