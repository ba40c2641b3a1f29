// Package socket has what listeners over plain connections share: accepting within a limit, and time limits.
package socket

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// partingTime is how long a connection that is ending waits for its client.
	partingTime = time.Second
	// slowestRate is the bytes that earn a read one more second.
	slowestRate = 16 << 10
	writePart   = 64 << 10
)

// ErrStopping is the failure of every connection when the listener stops.
var ErrStopping = errors.New("the broker is stopping; connect again later")

// Conn is a socket with its time limits. A limit runs only while a read or a write
// waits, so a client is never blamed for the time that the broker takes.
type Conn struct {
	conn net.Conn
	// Writing is told of each write.
	Writing func() (done func())

	// Only the reader uses these. A zero Silence is no limit.
	Silence time.Duration
	// left is the time for what is being read, unless late is nil.
	left time.Duration
	late error

	mu        sync.Mutex // guards the fields below, and pairs them with the deadlines
	writeTime time.Duration
	// failure is why the connection must end, if it must.
	failure error
}

// Allow limits the time of the reads that follow, which then fail with late.
func (c *Conn) Allow(left time.Duration, late error) { c.left, c.late = left, late }

// Read keeps to Allow and Silence.
func (c *Conn) Read(p []byte) (int, error) {
	began, late := time.Now(), c.late
	var deadline time.Time
	if c.Silence > 0 && (late == nil || c.Silence < c.left) {
		deadline, late = began.Add(c.Silence), nil
	} else if late != nil {
		deadline = began.Add(c.left)
	}
	if err := c.readUntil(deadline); err != nil {
		return 0, err
	}
	n, err := c.conn.Read(p)
	c.left += time.Duration(n)*time.Second/slowestRate - time.Since(began)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	silent := fmt.Errorf("no heart-beat came for %s; send them as agreed, or ask for a longer interval", c.Silence)
	return n, cmp.Or(c.readUntil(deadline), late, silent)
}

func (c *Conn) readUntil(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		_ = c.conn.SetReadDeadline(deadline)
	}
	return c.failure
}

// Write goes in parts, so that its limit is on standing still and not on size.
// A failure ends the reads too.
func (c *Conn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, writePart) {
		c.mu.Lock()
		if c.failure == nil {
			_ = c.conn.SetWriteDeadline(time.Now().Add(c.writeTime))
		}
		c.mu.Unlock()
		done := c.Writing()
		n, err := c.conn.Write(part)
		done()
		if written += n; err != nil {
			_ = c.socket().Close()
			return written, err
		}
	}
	return written, nil
}

// Hurry stops waiting long for a client that may be gone.
func (c *Conn) Hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writeTime = partingTime; c.failure == nil {
		_ = c.conn.SetWriteDeadline(time.Now().Add(partingTime))
	}
}

// Fail ends the reads now, and the writes soon.
func (c *Conn) Fail(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, why)
	_ = c.conn.SetReadDeadline(time.Now())
	_ = c.conn.SetWriteDeadline(time.Now().Add(2 * partingTime))
}

// Failed gives the reason of the first Fail, or nil.
func (c *Conn) Failed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// close reads on for a moment. A socket closed with input unread is reset, and the
// client would lose the last frames, which say why.
func (c *Conn) close() {
	defer c.socket().Close()
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = c.conn.SetReadDeadline(time.Now().Add(partingTime))
	_, _ = io.Copy(io.Discard, c.socket())
}

// socket can be closed at once, where TLS would wait to say goodbye.
func (c *Conn) socket() net.Conn {
	if secure, ok := c.conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return c.conn
}

// From is the client's address.
func (c *Conn) From() string { return c.conn.RemoteAddr().String() }

// HasLeft is true of a client that there is no use in telling.
func HasLeft(err error) bool {
	return errors.Is(err, io.EOF) || errors.As(err, new(*net.OpError))
}
