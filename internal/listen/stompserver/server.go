// Package stompserver lets STOMP clients use Ferry's broker as they would ActiveMQ. It translates
// between frames and package client.
//
// One goroutine reads a connection and acts on its frames in order. A second
// answers them, in the same order, as their work reaches the disk. Each
// subscription has one more, which delivers.
package stompserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ferry/ferry/internal/client"
)

const (
	// maxTurnedAway are told at one time that there are too many connections. Any
	// more are just closed.
	maxTurnedAway = 100
	acceptPause   = 100 * time.Millisecond
)

type server struct {
	clients *client.Listener
	limits  limits
	// warnings keeps clients from filling the log.
	warnings *rate.Limiter
	open     atomic.Int64
}

// Serve serves the listener until stop, which closes it, answers what has been
// taken on, and returns once every connection has ended. Stop before the broker.
func Serve(listener net.Listener, options client.Options) (stop func()) {
	return serve(listener, options, defaultLimits)
}

func serve(listener net.Listener, options client.Options, l limits) (stop func()) {
	s := &server{clients: client.NewListener(options, l.Limits), limits: l, warnings: rate.NewLimiter(1, 20)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.accept(ctx, listener, &running) })
	return func() {
		cancel()
		_ = listener.Close()
		running.Wait()
		s.clients.Close()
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
		s.clients.Log.Warn(text, attributes...)
	}
}
