package stompserver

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

// partingTime is how long a connection that is ending waits for its client.
const partingTime = time.Second

var errStopping = errors.New("the broker is stopping; connect again later")

// wire is a socket with its time limits. A limit runs only while a read or a write
// waits, so a client is never blamed for the time that the broker takes.
type wire struct {
	conn net.Conn
	// writing is told of each write.
	writing func() (done func())

	// Only the reader uses these. A zero silence is no limit.
	silence time.Duration
	// left is the time for what is being read, unless late is nil.
	left time.Duration
	late error

	mu        sync.Mutex // guards the fields below, and pairs them with the deadlines
	writeTime time.Duration
	// failure is why the connection must end, if it must.
	failure error
}

// allow limits the time of the reads that follow, which then fail with late.
func (w *wire) allow(left time.Duration, late error) { w.left, w.late = left, late }

func (w *wire) Read(p []byte) (int, error) {
	began, late := time.Now(), w.late
	var deadline time.Time
	if w.silence > 0 && (late == nil || w.silence < w.left) {
		deadline, late = began.Add(w.silence), nil
	} else if late != nil {
		deadline = began.Add(w.left)
	}
	if err := w.readUntil(deadline); err != nil {
		return 0, err
	}
	n, err := w.conn.Read(p)
	w.left += time.Duration(n)*time.Second/slowestRate - time.Since(began)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	silent := fmt.Errorf("no heart-beat came for %s; send them as agreed, or ask for a longer interval", w.silence)
	return n, cmp.Or(w.readUntil(deadline), late, silent)
}

func (w *wire) readUntil(deadline time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		_ = w.conn.SetReadDeadline(deadline)
	}
	return w.failure
}

// Write goes in parts, so that its limit is on standing still and not on size.
// A failure ends the reads too.
func (w *wire) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 4*bufferSize) {
		w.mu.Lock()
		if w.failure == nil {
			_ = w.conn.SetWriteDeadline(time.Now().Add(w.writeTime))
		}
		w.mu.Unlock()
		done := w.writing()
		n, err := w.conn.Write(part)
		done()
		if written += n; err != nil {
			_ = w.socket().Close()
			return written, err
		}
	}
	return written, nil
}

// hurry stops waiting long for a client that may be gone.
func (w *wire) hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writeTime = partingTime; w.failure == nil {
		_ = w.conn.SetWriteDeadline(time.Now().Add(partingTime))
	}
}

// fail ends the reads now, and the writes soon.
func (w *wire) fail(why error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = cmp.Or(w.failure, why)
	_ = w.conn.SetReadDeadline(time.Now())
	_ = w.conn.SetWriteDeadline(time.Now().Add(2 * partingTime))
}

// failed gives the reason of the first fail, or nil.
func (w *wire) failed() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// close reads on for a moment. A socket closed with input unread is reset, and the
// client would lose the last frames, which say why.
func (w *wire) close() {
	defer w.socket().Close()
	if half, ok := w.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = w.conn.SetReadDeadline(time.Now().Add(partingTime))
	_, _ = io.Copy(io.Discard, w.socket())
}

// socket can be closed at once, where TLS would wait to say goodbye.
func (w *wire) socket() net.Conn {
	if secure, ok := w.conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return w.conn
}
