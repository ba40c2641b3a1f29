package socket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxTurnedAway are told at one time that there are too many connections. Any
	// more are just closed.
	maxTurnedAway = 100
	acceptPause   = 100 * time.Millisecond
)

// Limits are those of any protocol.
type Limits struct {
	Connections int
	// A frame has FrameTime, and a second more for each 16 KiB that come.
	ConnectTime, FrameTime time.Duration
	// WriteTime is how long a client may read nothing of what waits for it.
	WriteTime time.Duration
}

// DefaultLimits are stated with each listener's own limits in docs.
func DefaultLimits() Limits {
	return Limits{Connections: 2000, ConnectTime: 10 * time.Second, FrameTime: 30 * time.Second, WriteTime: 2 * time.Minute}
}

// Server accepts the connections of one protocol.
type Server struct {
	protocol string
	limits   Limits
	log      *slog.Logger
	// warnings keeps clients from filling the log.
	warnings *rate.Limiter
	open     atomic.Int64
}

// NewServer names the protocol in its log lines and refusals.
func NewServer(protocol string, limits Limits, log *slog.Logger) *Server {
	return &Server{protocol: protocol, limits: limits, log: log, warnings: rate.NewLimiter(1, 20)}
}

// Handler returns when its connection is over. refusal is set for one that is past the limit.
type Handler func(ctx context.Context, conn *Conn, refusal error)

// Serve serves the listener until stop, which closes it and returns once every handler has.
func (s *Server) Serve(listener net.Listener, handle Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			switch conn, err := listener.Accept(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				s.warn("cannot accept a connection", "protocol", s.protocol, "error", err)
				time.Sleep(acceptPause)
			default:
				surplus := int(s.open.Add(1)) - s.limits.Connections
				running.Go(func() { s.serve(ctx, conn, surplus, handle) })
			}
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn, surplus int, handle Handler) {
	defer s.open.Add(-1)
	c := &Conn{conn: conn, writeTime: s.limits.WriteTime, Writing: func() func() { return func() {} }}
	if surplus > maxTurnedAway {
		_ = c.socket().Close()
		return
	}
	// For TLS, whose handshake both reads and writes.
	_ = conn.SetDeadline(time.Now().Add(s.limits.ConnectTime))
	defer context.AfterFunc(ctx, func() { c.Fail(ErrStopping) })()
	defer c.close()
	var refusal error
	if surplus > 0 {
		refusal = fmt.Errorf("there are %d %s connections, which is the limit; close some", s.limits.Connections, s.protocol)
	}
	handle(ctx, c, refusal)
}

// Report logs why Ferry has ended a connection.
func (s *Server) Report(c *Conn, err error) {
	if !HasLeft(err) && !errors.Is(err, ErrStopping) {
		s.warn("closed a connection", "protocol", s.protocol, "client", c.From(), "reason", err)
	}
}

func (s *Server) warn(text string, attributes ...any) {
	if s.warnings.Allow() {
		s.log.Warn(text, attributes...)
	}
}
