// Package stompserver lets STOMP clients use Ferry's broker as they would ActiveMQ.
//
// One goroutine reads a connection and acts on its frames in order. A second
// answers them, in the same order, as their work reaches the disk. Each
// subscription has one more, which delivers.
package stompserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/hub"
)

const (
	// maxTurnedAway are told at one time that there are too many connections. Any
	// more are just closed.
	maxTurnedAway = 100
	acceptPause   = 100 * time.Millisecond
)

// Readers names the bridge that reads each subscription.
type Readers func() map[broker.Selection]string

type server struct {
	broker  hub.Broker
	readers Readers
	users   *access.Users
	log     *slog.Logger
	limits  limits
	memory  *semaphore.Weighted
	// warnings keeps clients from filling the log.
	warnings *rate.Limiter

	open atomic.Int64
	// clients has the client ids in use, as its keys.
	clients   sync.Map
	exclusive lines
}

// Serve serves the listener until stop, which closes it, answers what has been
// taken on, and returns once every connection has ended. Stop before the broker.
func Serve(listener net.Listener, b hub.Broker, readers Readers, users *access.Users, log *slog.Logger) (stop func()) {
	return serve(listener, b, readers, users, log, defaultLimits)
}

func serve(listener net.Listener, b hub.Broker, readers Readers, users *access.Users, log *slog.Logger, l limits) (stop func()) {
	s := &server{
		broker: b, readers: readers, users: users, log: log, limits: l,
		memory: semaphore.NewWeighted(int64(l.memory)), warnings: rate.NewLimiter(1, 20),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.accept(ctx, listener, &running) })
	return func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	}
}

func (s *server) accept(ctx context.Context, listener net.Listener, running *sync.WaitGroup) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.warn("cannot accept a STOMP connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		surplus := int(s.open.Add(1)) - s.limits.connections
		if surplus > maxTurnedAway {
			s.open.Add(-1)
			_ = conn.Close()
			continue
		}
		running.Go(func() {
			defer s.open.Add(-1)
			c := s.newConnection(conn)
			defer context.AfterFunc(ctx, func() { c.wire.fail(errStopping) })()
			defer c.wire.close()
			if surplus > 0 {
				c.turnAway(nil, fmt.Errorf("there are %d STOMP connections, which is the limit; close some", s.limits.connections))
				return
			}
			c.run(ctx)
		})
	}
}

func (s *server) warn(text string, attributes ...any) {
	if s.warnings.Allow() {
		s.log.Warn(text, attributes...)
	}
}
