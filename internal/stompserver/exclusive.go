package stompserver

import (
	"slices"
	"sync"

	"github.com/ferry/ferry/broker"
)

// lines has each queue's exclusive subscriptions, oldest first. Only the first receives.
type lines struct {
	mu      sync.Mutex
	byQueue map[broker.Destination][]*turn
}

// turn is a place in a line. come is closed once it is the first.
type turn struct {
	lines *lines
	queue broker.Destination
	come  chan struct{}
}

func (l *lines) join(queue broker.Destination) *turn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byQueue == nil {
		l.byQueue = map[broker.Destination][]*turn{}
	}
	t := &turn{l, queue, make(chan struct{})}
	if l.byQueue[queue] = append(l.byQueue[queue], t); len(l.byQueue[queue]) == 1 {
		close(t.come)
	}
	return t
}

func (t *turn) leave() {
	l := t.lines
	l.mu.Lock()
	defer l.mu.Unlock()
	place := slices.Index(l.byQueue[t.queue], t)
	line := slices.Delete(l.byQueue[t.queue], place, place+1)
	if l.byQueue[t.queue] = line; len(line) == 0 {
		delete(l.byQueue, t.queue)
	} else if place == 0 {
		close(line[0].come)
	}
}
