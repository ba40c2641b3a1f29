package kafkapeer

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// Gateway puts every broker behind one address, so that one testnet.Proxy can
// break all of a client's links. It works only for a client in this process: the
// first byte of a connection picks the broker.
type Gateway struct {
	Address string
	brokers []string
}

// NewGateway forwards until the test ends.
func (p *Peer) NewGateway(t testing.TB) *Gateway {
	t.Helper()
	g := &Gateway{Address: testnet.Address(testnet.Ports(t)), brokers: p.Addresses}
	listen(t, g.Address, func(client net.Conn) {
		var pick [1]byte
		if _, err := io.ReadFull(client, pick[:]); err == nil && int(pick[0]) < len(g.brokers) {
			join(t.Context(), client, g.brokers[pick[0]], io.Copy, io.Copy)
		}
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
