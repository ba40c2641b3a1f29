package postgres

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// watchdog ends a call once no byte has moved for its limit. So a slow line or a
// large value takes the time that it needs, and a dead line does not.
type watchdog struct {
	timer *time.Timer
	limit time.Duration
	fired atomic.Bool
}

func watch(parent context.Context, limit time.Duration) (_ context.Context, _ *watchdog, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	dog := &watchdog{limit: limit}
	dog.timer = time.AfterFunc(limit, func() {
		dog.fired.Store(true)
		cancel()
	})
	return ctx, dog, func() {
		dog.timer.Stop()
		cancel()
	}
}

// line is a connection that feeds the watchdog of the call that has it.
type line struct {
	net.Conn
	dog atomic.Pointer[watchdog]
	// reign and lacking are what the witnesses found of its server.
	reign   int
	lacking bool
	// unconfirmed says that a wait for the standby was cancelled. The connection is then closed.
	unconfirmed bool
}

func lineOf(conn *pgx.Conn) *line { return unwrap(conn.PgConn()) }

func unwrap(conn *pgconn.PgConn) *line {
	c := conn.Conn()
	if encrypted, is := c.(*tls.Conn); is {
		c = encrypted.NetConn()
	}
	return c.(*line)
}

func (l *line) moved(bytes int) {
	if dog := l.dog.Load(); dog != nil && bytes > 0 {
		dog.timer.Reset(dog.limit)
	}
}

func (l *line) Read(b []byte) (int, error) {
	n, err := l.Conn.Read(b)
	l.moved(n)
	return n, err
}

func (l *line) Write(b []byte) (written int, err error) {
	for piece := range slices.Chunk(b, 1<<20) {
		n, err := l.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
		l.moved(n)
	}
	return written, nil
}

// term is the time for which a store serves. It has no end until one is set.
type term struct {
	mu    sync.Mutex
	life  context.Context
	timer *time.Timer
}

func (t *term) context() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.life
}

// ServeUntil has every call but Renew fail from that time on, those under way too, until
// it is called again. A member that is cut off can then stop its work, and free its locks
// on brokers, when its lease ends and not some timeouts later.
func (s *Store) ServeUntil(end time.Time) {
	t := &s.term
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil && t.timer.Stop() {
		t.timer.Reset(time.Until(end))
		return
	}
	life, lapse := context.WithCancel(context.Background())
	t.life, t.timer = life, time.AfterFunc(time.Until(end), lapse)
}
