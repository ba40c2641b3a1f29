package cluster

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/ferry/ferry/internal/base/failure"
)

// Tag begins the ids of what lives in this process alone: receipts, and sessions of the link.
func (m *Member) Tag() string { return tagOf(m.database.Token()) }

func tagOf(token string) string { return token[:min(len(token), 10)] + "-" }

// Issuer gives the address of the other member whose Tag an id has, or "".
func (m *Member) Issuer(id string) (address string) {
	p := m.view.Load().find(func(p *peer) bool { return p.up() && strings.HasPrefix(id, tagOf(p.Token)) })
	if p == nil || p.Name == m.Name {
		return ""
	}
	return p.Address
}

// Transport carries a client's HTTP request to the member that has its receipt or session.
// Each ends when its member is no longer up.
func (m *Member) Transport() http.RoundTripper {
	return &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: m.Lease, DisableCompression: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			p := m.view.Load().find(func(p *peer) bool { return p.up() && p.Address == address })
			if p == nil {
				return nil, errMoved
			}
			l, err := m.connTo(ctx, p)
			if err != nil {
				return nil, err
			}
			conn, err := m.dial(ctx, address, requestsFollow)
			if err != nil {
				return nil, failure.Of(errMoved, "member %s cannot be reached at %s: %v", p.Name, address, err)
			}
			return tied{conn, context.AfterFunc(l.life, func() { _ = conn.Close() })}, nil
		},
	}
}

// tied is a connection that closes with a peer connection.
type tied struct {
	net.Conn
	untie func() bool
}

func (c tied) Close() error {
	c.untie()
	return c.Conn.Close()
}
