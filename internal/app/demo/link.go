package demo

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
)

// link is a TCP proxy that can be cut.
type link struct {
	listener net.Listener
	upstream string
	workers  sync.WaitGroup

	mu sync.Mutex // guards the fields below
	// whole ends when the link is cut.
	whole context.Context
	sever context.CancelFunc
}

func newLink(upstream string) (*link, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener, upstream: upstream}
	l.mend()
	l.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.workers.Go(func() { l.carry(client) })
		}
	})
	return l, nil
}

// listen finds a port below those of outgoing connections, one of which could
// otherwise take it while its Ferry is down.
func listen() (listener net.Listener, err error) {
	const first, ports, tries = 10_000, 2000, 50
	for range tries {
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+rand.IntN(ports))); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("the demo needs three free ports from %d to %d on 127.0.0.1: %w", first, first+ports-1, err)
}

func (l *link) address() string { return l.listener.Addr().String() }

func (l *link) carry(client net.Conn) {
	defer client.Close()
	l.mu.Lock()
	ctx, hangUp := context.WithCancel(l.whole)
	l.mu.Unlock()
	defer hangUp()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.upstream)
	if err != nil {
		return
	}
	defer server.Close()
	for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
		l.workers.Go(func() {
			_, _ = io.Copy(way[0], way[1]) // however it ends, so does the connection
			hangUp()
		})
	}
	<-ctx.Done()
}

// cut closes every connection, and each new one until mend.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sever()
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.whole, l.sever = context.WithCancel(context.Background())
}

func (l *link) close() {
	_ = l.listener.Close() // it is open
	l.cut()
	l.workers.Wait()
}
