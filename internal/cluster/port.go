package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"
)

// Members reach each other on the HTTP port. Their first byte begins neither HTTP nor TLS.
const (
	callsFollow    byte = 0xf1
	requestsFollow byte = 0xf2
)

const greetingTime = 10 * time.Second

// addressOf has this host's name stand for all its addresses.
func addressOf(listener net.Listener) string {
	address, _ := netip.ParseAddrPort(listener.Addr().String()) // it is TCP's
	if name, err := os.Hostname(); err == nil && address.Addr().IsUnspecified() {
		return net.JoinHostPort(name, strconv.Itoa(int(address.Port())))
	}
	return listener.Addr().String()
}

func (m *Member) listen(listener net.Listener, secure *tls.Config) net.Listener {
	p := &port{Listener: listener, arrivals: make(chan net.Conn)}
	p.life, p.end = context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(100 * time.Millisecond) // out of descriptors, as a rule
			default:
				go p.sort(m, conn, secure)
			}
		}
	}()
	return p
}

type port struct {
	net.Listener
	arrivals chan net.Conn
	life     context.Context
	end      context.CancelFunc
}

func (p *port) sort(m *Member, conn net.Conn, secure *tls.Config) {
	first := make([]byte, 1)
	_ = conn.SetReadDeadline(time.Now().Add(greetingTime)) // a read reports a connection that is gone
	if _, err := conn.Read(first); err != nil {
		_ = conn.Close()
		return
	}
	switch first[0] {
	case callsFollow:
		m.host(tls.Server(conn, m.trust.config))
		return
	case requestsFollow:
		conn = tls.Server(conn, m.trust.config)
	default:
		if conn = (&peeked{conn, io.MultiReader(bytes.NewReader(first), conn)}); secure != nil {
			conn = tls.Server(conn, secure)
		}
	}
	select {
	case p.arrivals <- conn:
	case <-p.life.Done():
		_ = conn.Close()
	}
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.arrivals:
		return conn, nil
	case <-p.life.Done():
		return nil, net.ErrClosed
	}
}

func (p *port) Close() error {
	p.end()
	return p.Listener.Close()
}

// peeked gives back what has been read of it.
type peeked struct {
	net.Conn
	all io.Reader
}

func (c *peeked) Read(p []byte) (int, error) { return c.all.Read(p) }

func (m *Member) dial(ctx context.Context, address string, follows byte) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, min(m.Lease, greetingTime))
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	secured := tls.Client(conn, m.trust.config)
	if _, err = conn.Write([]byte{follows}); err == nil {
		err = secured.HandshakeContext(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}
