//go:build linux

package e2e

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// wire is a link that can stop in the middle of a chosen message. Polling a
// broker's counts would be too late for a burst that passes in milliseconds.
type wire struct {
	armed atomic.Pointer[trap]
}

// trap holds up the connection on which its message passes, from when sprung
// closes until release is called.
type trap struct {
	tag     []byte
	strike  func()
	sprung  chan struct{}
	held    context.Context
	release context.CancelFunc
}

func (p *trap) hasSprung() bool {
	select {
	case <-p.sprung:
		return true
	default:
		return false
	}
}

// front gives an address that leads to upstream. A wire has one for each broker.
func (w *wire) front(t *testing.T, upstream string) string {
	address := testnet.Address(testnet.Ports(t))
	listener, err := net.Listen("tcp", address)
	must(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", upstream)
			if err != nil {
				_ = client.Close()
				continue
			}
			wg.Go(func() { w.copy(server, client) })
			wg.Go(func() { w.copy(client, server) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	return address
}

// stopAt calls strike when the start of this body has passed, and the rest has not.
func (w *wire) stopAt(t *testing.T, body string, strike func()) *trap {
	p := &trap{tag: []byte(body[:tagSize]), strike: strike, sprung: make(chan struct{})}
	p.held, p.release = context.WithCancel(t.Context())
	w.armed.Store(p)
	return p
}

func (w *wire) copy(to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	// The buffer begins with the end of the last read, since a tag can span two.
	buffer := make([]byte, tagSize+32<<10)
	for {
		n, err := from.Read(buffer[tagSize:])
		if err != nil {
			return
		}
		seen, sent := buffer[:tagSize+n], tagSize
		if p := w.armed.Load(); p != nil {
			if at := bytes.Index(seen, p.tag); at >= 0 && w.armed.CompareAndSwap(p, nil) {
				sent = at + tagSize
				_, _ = to.Write(seen[tagSize:sent]) // the next write fails too
				p.strike()
				close(p.sprung)
				<-p.held.Done()
			}
		}
		if _, err := to.Write(seen[sent:]); err != nil {
			return
		}
		copy(buffer, seen[n:])
	}
}
