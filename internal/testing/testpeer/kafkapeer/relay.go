package kafkapeer

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// addProxies puts a proxy before each broker. A cluster is shared and advertises its own
// addresses, so a relay behind each proxy changes them in its answers.
func (p *Peer) addProxies(t testing.TB, brokers []string) {
	t.Helper()
	var relays []string
	p.Addresses = nil
	first := testnet.Ports(t)
	for i := range brokers {
		front := testnet.Address(first + i)
		if relays = append(relays, front); p.options.Front != nil {
			front = p.options.Front(front)
		}
		proxy := testnet.NewProxy(t, front)
		p.Proxies, p.Addresses = append(p.Proxies, proxy), append(p.Addresses, proxy.Address)
	}
	readdress := func(answer []byte) {
		for i, broker := range brokers {
			copy(answer, bytes.ReplaceAll(answer, onWire(broker), onWire(p.Addresses[i])))
		}
	}
	for i, broker := range brokers {
		listen(t, relays[i], func(client net.Conn) { join(t.Context(), client, broker, byFrame(p.notice), byFrame(readdress)) })
	}
}

// onWire is an address as every version of the protocol has it.
func onWire(address string) []byte {
	parsed := netip.MustParseAddrPort(address)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

// BeforeCommit calls do once, before the next request that makes records visible goes
// from a proxy to its broker.
func (p *Peer) BeforeCommit(do func()) { p.beforeCommit.Store(&do) }

func (p *Peer) notice(request []byte) {
	const clientIDAt, null = 8, 0xffff
	key := kmsg.Key(binary.BigEndian.Uint16(request))
	// Up to version 8, a Produce begins with its transactional id.
	body := request[clientIDAt+2+binary.BigEndian.Uint16(request[clientIDAt:]):]
	if key == kmsg.EndTxn || key == kmsg.Produce && binary.BigEndian.Uint16(body) == null {
		if do := p.beforeCommit.Swap(nil); do != nil {
			(*do)()
		}
	}
}

// copier passes on one direction of a connection, to its end.
type copier func(to io.Writer, from io.Reader) (int64, error)

// byFrame shows each request or answer to visit, which may change it.
func byFrame(visit func([]byte)) copier {
	return func(to io.Writer, from io.Reader) (total int64, err error) {
		for size := make([]byte, 4); ; {
			if _, err := io.ReadFull(from, size); err != nil {
				return total, err
			}
			frame := make([]byte, binary.BigEndian.Uint32(size))
			if _, err := io.ReadFull(from, frame); err != nil {
				return total, err
			}
			visit(frame)
			n, err := (&net.Buffers{size, frame}).WriteTo(to)
			if total += n; err != nil {
				return total, err
			}
		}
	}
}

// listen serves each client until the test ends.
func listen(t testing.TB, address string, serve func(client net.Conn)) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	must(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() {
				defer client.Close()
				defer context.AfterFunc(t.Context(), func() { _ = client.Close() })()
				serve(client)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
}

// join connects a client to a broker, until the broker hangs up.
func join(ctx context.Context, client net.Conn, address string, requests, answers copier) {
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	defer context.AfterFunc(ctx, func() { _ = broker.Close() })()
	var asking sync.WaitGroup
	asking.Go(func() {
		_, _ = requests(broker, client)
		_ = broker.(*net.TCPConn).CloseWrite() // the broker may still act on what it has
	})
	_, _ = answers(client, broker)
	_ = client.Close()
	asking.Wait()
}
