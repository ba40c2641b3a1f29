package kafkapeer

import (
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferry/ferry/internal/testnet"
)

// Gateway puts every broker behind one address, so that one testnet.Proxy can
// break all of a client's links. It works on a real cluster too, but only for a
// client in this process: the first byte of a connection picks the broker.
type Gateway struct {
	Address string
	brokers []string
}

// NewGateway forwards until the test ends.
func (p *Peer) NewGateway(t testing.TB) *Gateway {
	t.Helper()
	g := &Gateway{Address: testnet.Address(testnet.Ports(t))}
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(t.Context(), p.Client)
	must(t, err)
	for _, b := range metadata.Brokers {
		g.brokers = append(g.brokers, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	listener, err := net.Listen("tcp", g.Address)
	must(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { g.serve(t.Context(), client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	return g
}

// Dial gives a dialer whose connections all go to entry, which leads to the
// gateway. Any address that is no broker's stands for the first broker.
func (g *Gateway) Dial(entry string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, entry)
		if err == nil {
			_, _ = conn.Write([]byte{byte(max(0, slices.Index(g.brokers, address)))}) // the caller's write fails too
		}
		return conn, err
	}
}

func (g *Gateway) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	var pick [1]byte
	if _, err := io.ReadFull(client, pick[:]); err != nil || int(pick[0]) >= len(g.brokers) {
		return
	}
	broker, err := net.Dial("tcp", g.brokers[pick[0]])
	if err != nil {
		return
	}
	defer broker.Close()
	defer context.AfterFunc(ctx, func() { _ = broker.Close() })()
	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(broker, client)
		_ = broker.(*net.TCPConn).CloseWrite() // the broker may still act on what it has
	})
	_, _ = io.Copy(client, broker)
	_ = client.Close()
	requests.Wait()
}
