package rabbitmq

import (
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// returns collects the serial numbers of messages that an exchange could not
// route. The broker returns a message before it confirms or commits it.
type returns struct {
	// idle is read only between two returns.
	idle  chan struct{}
	ended chan struct{}

	mu      sync.Mutex // guards serials
	serials []int64
}

func watchReturns(ch *channel) *returns {
	r := &returns{idle: make(chan struct{}), ended: make(chan struct{})}
	// Unbuffered, so that the library reads the confirm only after handing over.
	returned := ch.NotifyReturn(make(chan amqp.Return))
	ch.conn.workers.Go(func() {
		defer close(r.ended)
		for {
			select {
			case <-r.idle:
			case m, open := <-returned:
				if !open {
					return
				}
				serial, _ := m.Headers[serialHeader].(int64)
				r.mu.Lock()
				r.serials = append(r.serials, serial)
				r.mu.Unlock()
			}
		}
	})
	return r
}

// take removes the numbers above after and up to through, once their messages
// are answered.
func (r *returns) take(after, through int64) (taken []int64) {
	select {
	case r.idle <- struct{}{}:
	case <-r.ended:
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serials = slices.DeleteFunc(r.serials, func(serial int64) bool {
		if after < serial && serial <= through {
			taken = append(taken, serial)
		}
		return serial <= through
	})
	return taken
}
