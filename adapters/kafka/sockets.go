package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ferry/ferry/adapters"
)

// maxGreeting is far above the size of any broker's list of API versions.
const maxGreeting = 64 << 10

var errNotKafka = errors.New("the answer is not in Kafka's protocol; check the port, and add tls=true if the broker wants TLS")

// dialer opens sockets for kafka-go's Transport, which by itself can close only
// those that are idle.
type dialer struct {
	options Options
	// tls is nil for plain connections.
	tls *adapters.TLS
	// life closes every socket when it ends.
	life context.Context
}

func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()
	raw, err := d.options.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw, raw: raw, release: context.AfterFunc(d.life, func() { _ = raw.Close() })}
	if d.tls != nil {
		if s.Conn, err = d.secure(ctx, raw, address); err != nil {
			_ = s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (d dialer) secure(ctx context.Context, raw net.Conn, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	config, err := d.tls.Config(host)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("%w; check that the broker speaks TLS on this port, and that tls.ca names its authority", err)
	}
	return conn, nil
}

// socket looks at the start of the first answer. kafka-go would take another
// protocol's greeting for the length of a list, and allocate gigabytes.
type socket struct {
	net.Conn
	raw     net.Conn
	release func() bool
	greeted bool
}

func (s *socket) Read(p []byte) (int, error) {
	if s.greeted {
		return s.Conn.Read(p)
	}
	// The size, the correlation id, an error code and the number of APIs.
	const size, count, head = 0, 10, 14
	n, err := io.ReadAtLeast(s.Conn, p, head)
	if n > 0 && (n < head || binary.BigEndian.Uint32(p[size:]) > maxGreeting || binary.BigEndian.Uint32(p[count:]) > maxGreeting) {
		return 0, errNotKafka
	}
	s.greeted = true
	return n, err
}

// Close leaves out TLS's goodbye, which waits for seconds on a stuck link.
func (s *socket) Close() error {
	s.release()
	return s.raw.Close()
}
