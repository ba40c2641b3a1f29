// Package client is what a client can do, whatever protocol it speaks. It owns logins and
// rights, client ids, subscriptions and their credit, outcomes, transactions, temporary
// queues and memory. A listener translates between its protocol and a Connection.
package client

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// Options are what all listeners share.
type Options struct {
	Broker provider.Broker
	Users  *access.Users
	// Budget is for all messages in flight. Nil is one of the default size.
	Budget *budget.Budget
	// Readers names the bridge that reads each subscription. It may be nil.
	Readers func() map[queues.Selection]string
	Log     *slog.Logger
}

// Limits are those of one listener's connections.
type Limits struct {
	// Memory bounds what a connection's requests and open transactions may hold, and
	// MemoryWait how long it waits for its share of the budget.
	Memory     int
	MemoryWait time.Duration
	// Copies is how often the listener has a message in memory while it reads it.
	Copies int
	// Stall is how long a client may read nothing while others wait for the memory that it holds.
	Stall                          time.Duration
	Subscriptions, TemporaryQueues int
}

// DefaultLimits are stated with each listener's own limits in docs.
func DefaultLimits() Limits {
	return Limits{Memory: 104 << 20, MemoryWait: 30 * time.Second, Copies: 1, Stall: 10 * time.Second, Subscriptions: 1000, TemporaryQueues: 1000}
}

// Listener has the connections of one protocol. It is safe for concurrent use.
type Listener struct {
	Options
	limits Limits
	// incoming and outgoing borrow apart, or a client's open transaction could hold up its own next delivery.
	incoming, outgoing *budget.Party
	// Close stops watching the connections. Each is still its owner's to close.
	Close func()

	mu          sync.Mutex // guards connections
	connections map[*Connection]bool
}

// NewListener begins one. Close it.
func NewListener(options Options, limits Limits) *Listener {
	options.Budget = cmp.Or(options.Budget, budget.New(budget.Default))
	l := &Listener{Options: options, limits: limits, incoming: options.Budget.NewParty(), outgoing: options.Budget.NewParty(), connections: map[*Connection]bool{}}
	life, end := context.WithCancel(context.Background())
	unwatch := options.Users.Watch(l.recheck)
	var watching sync.WaitGroup
	watching.Go(func() {
		for await.Sleep(life, time.Second) {
			l.recheck() // a token's file can change with no reload
			l.dropStalled()
		}
	})
	l.Close = func() {
		unwatch()
		end()
		watching.Wait()
	}
	return l
}

func (l *Listener) all() []*Connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.connections))
}

func (l *Listener) recheck() {
	for _, c := range l.all() {
		c.recheck()
	}
}
