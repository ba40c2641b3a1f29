package nats

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/kit"
)

const (
	defaultPort = 4222
	// closeWait is how long Close may try to be polite.
	closeWait = 500 * time.Millisecond
	// unbounded stands in where the client wants a time-out, and the end of a
	// context closes the socket instead.
	unbounded = 24 * time.Hour
	// answerWait is how long a server that has a request may leave it unanswered.
	// A cluster that changes its leader drops requests without a word.
	answerWait = 5 * time.Second
	// lockWait is how long a connection waits for the one before it to be gone.
	lockWait = 2 * time.Second
	// noResponders is the status of a request that nobody listens for.
	noResponders = "503"
)

var errClosed = errors.New("the connection to NATS is closed")

// conn is one connection, which never reconnects.
type conn struct {
	link   adapters.Link
	place  place
	socket *socket
	nc     *nats.Conn
	js     jetstream.JetStream
	// life ends with the connection, and has the cause.
	life context.Context
	end  context.CancelCauseFunc
}

// socket is a connection that is already open, in the guise of a dialer, so that
// the client can reach no other address.
type socket struct {
	net.Conn
	// lastRead is nil until the server has sent something.
	lastRead atomic.Pointer[time.Time]
}

func (s *socket) Dial(_, _ string) (net.Conn, error) { return s, nil }

func (s *socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if n > 0 {
		s.lastRead.Store(new(time.Now()))
	}
	return n, err
}

func (a adapter) connect(ctx context.Context, link adapters.Link, p place) (*conn, error) {
	login, err := revealLogin(link.Endpoint.Login)
	if err != nil {
		return nil, err
	}
	link.Timeout = cmp.Or(link.Timeout, 30*time.Second)
	var c *conn
	err = link.Endpoint.Connect(ctx, defaultPort, func(ctx context.Context, address string) error {
		options := []nats.Option{login}
		if p.tls {
			host, _, _ := net.SplitHostPort(address)
			config, err := link.Endpoint.TLS.Config(host)
			if err != nil {
				return err
			}
			options = append(options, nats.Secure(config))
		}
		if p.tlsFirst {
			options = append(options, nats.TLSHandshakeFirst())
		}
		if p.inboxPrefix != "" {
			options = append(options, nats.CustomInboxPrefix(p.inboxPrefix))
		}
		raw, err := a.options.Dial.DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		c = &conn{link: link, place: p, socket: &socket{Conn: raw}}
		return c.greet(ctx, address, options)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS: %w", err)
	}
	return c, nil
}

func (c *conn) greet(ctx context.Context, address string, options []nats.Option) (err error) {
	c.life, c.end = context.WithCancelCause(context.Background())
	defer c.guard(ctx)()
	c.nc, err = nats.Connect("nats://"+address, append(options,
		nats.Name(c.link.Name), nats.SetCustomDialer(c.socket), nats.SkipHostLookup(), nats.IgnoreDiscoveredServers(),
		nats.NoReconnect(), nats.ReconnectBufSize(-1),
		nats.Timeout(unbounded), nats.FlusherTimeout(unbounded), nats.PingInterval(max(c.link.Timeout, 20*time.Second)),
		nats.ErrorHandler(c.noteError), nats.ClosedHandler(c.noteClosed))...)
	if err == nil {
		c.js, err = jetstream.NewWithAPIPrefix(c.nc, c.place.api(), jetstream.WithDefaultTimeout(c.link.Timeout))
	}
	if err != nil {
		c.abort(err)
		return c.explainHandshake(explainLogin(cmp.Or(silence(ctx), err)))
	}
	return nil
}

// explainHandshake names tls_first where the server seems to see it the other way.
func (c *conn) explainHandshake(err error) error {
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain && c.place.tlsFirst {
		return fmt.Errorf("the server speaks before the TLS handshake; remove tls_first=true, or set handshake_first on the server: %w", err)
	}
	if !c.place.tlsFirst && c.socket.lastRead.Load() == nil {
		return fmt.Errorf("the server sent no greeting (%w); if it has handshake_first, add tls_first=true", err)
	}
	return err
}

func (c *conn) noteError(_ *nats.Conn, _ *nats.Subscription, err error) {
	switch {
	case errors.Is(err, nats.ErrBadHeaderMsg), errors.Is(err, nats.ErrSlowConsumer):
		// Each subscription notices its own losses.
	case errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), "Publish to") && strings.Contains(err.Error(), beaconWord):
		// The login can do without that right.
	case errors.Is(err, nats.ErrPermissionViolation):
		// This is the only sign: whoever waits for an answer would get none.
		c.abort(forbidden(err))
	default:
		c.abort(err)
	}
}

func forbidden(err error) error {
	if strings.Contains(err.Error(), `Subscription to "`+nats.InboxPrefix) {
		return fmt.Errorf("%w; give the login that right, or add inbox_prefix= with the inbox that it may use", err)
	}
	return fmt.Errorf("%w; give the login that right", err)
}

func (c *conn) noteClosed(nc *nats.Conn) {
	c.abort(fmt.Errorf("the connection to NATS broke: %w", cmp.Or(nc.LastError(), net.ErrClosed)))
}

// abort ends every wait on the connection, a blocked write too.
func (c *conn) abort(cause error) {
	c.end(cause)
	_ = c.socket.Close()
}

// AfterEnd makes a target adapters.Watched.
func (c *conn) AfterEnd(f func()) func() bool { return context.AfterFunc(c.life, f) }

// guard aborts the connection if ctx ends before release is called.
func (c *conn) guard(ctx context.Context) (release func() bool) { return kit.Watch(ctx, c.abort) }

// silence is kit.NoAnswer, or nil while ctx lasts.
func silence(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return kit.NoAnswer(ctx)
}

// explain gives the reason why the connection ended, if it has, in place of err.
func (c *conn) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case c.life.Err() != nil:
		return context.Cause(c.life)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer from NATS: %w", err)
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("JetStream does not answer; it is off for this server or account, or has no leader; %s: %w", c.domainHint(), err)
	}
	return err
}

// domainHint is for a stream that may be sought in the wrong JetStream domain.
func (c *conn) domainHint() string {
	if domain := c.place.domain; domain != "" {
		return fmt.Sprintf("check that the domain is %q, and that its leaf node is connected", domain)
	}
	return "for a stream on the other side of a leaf node, add domain=NAME"
}

// awaitRoute pauses and gives true, if a request that found no responders may
// only have come too early. The other servers of a cluster learn of a new stream
// or consumer a moment after its creation is confirmed.
func (c *conn) awaitRoute(since time.Time) bool {
	const spreading, pause = 2 * time.Second, 20 * time.Millisecond
	if time.Since(since) > spreading || c.nc.ConnectedClusterName() == "" {
		return false
	}
	time.Sleep(pause)
	return true
}

// flush returns once the server has read all that was written.
func (c *conn) flush() error { return c.explain(c.nc.FlushTimeout(unbounded)) }

func (c *conn) Close() error {
	c.end(errClosed)
	timer := time.AfterFunc(closeWait, func() { c.abort(errClosed) })
	defer timer.Stop()
	c.nc.Close()
	return nil
}
