package rabbitmq

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const socketBuffer = 64 << 10

// socket is the library's transport. It is no net.Conn, so that the library
// leaves the read deadline alone: its own counts whole frames, and so takes a
// slow link for a dead one.
type socket struct {
	// stream is tcp, or TLS over it.
	stream, tcp net.Conn
	silence     time.Duration
	in          frames
	// reads counts the times that bytes have come.
	reads atomic.Int64
	// cause is why Ferry gave the link up, if it did.
	cause atomic.Pointer[error]

	mu     sync.Mutex // guards out and corked
	out    *bufio.Writer
	corked bool
}

func newSocket(stream, tcp net.Conn, silence time.Duration) *socket {
	s := &socket{stream: stream, tcp: tcp, silence: silence, out: bufio.NewWriterSize(stream, socketBuffer)}
	s.in.in = bufio.NewReaderSize(readerFunc(s.readStream), socketBuffer)
	return s
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

func (s *socket) Read(b []byte) (int, error) { return s.in.Read(b) }

func (s *socket) readStream(b []byte) (int, error) {
	_ = s.tcp.SetReadDeadline(time.Now().Add(s.silence))
	n, err := s.stream.Read(b)
	s.reads.Add(int64(min(n, 1)))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.abort(fmt.Errorf("the broker has been silent for %s", s.silence))
	} else if err != nil {
		// The library's shutdown waits for a write that may be stuck.
		_ = s.Close()
	}
	return n, err
}

func (s *socket) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(b)
	if err == nil && !s.corked {
		err = s.out.Flush()
	}
	return n, err
}

// cork gathers writes until uncork. The library would make a system call for
// each message.
func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = true
}

func (s *socket) uncork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = false
	if s.out.Flush() != nil {
		_ = s.Close()
	}
}

// Close skips TLS's farewell, which can block.
func (s *socket) Close() error { return s.tcp.Close() }

// abort is the one way to interrupt the library: its calls heed no context.
func (s *socket) abort(cause error) {
	s.cause.CompareAndSwap(nil, &cause)
	_ = s.Close()
}
