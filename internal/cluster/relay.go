package cluster

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/failure"
	"github.com/ferry/ferry/internal/post"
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

// AtHolder calls do with the address of a post's holder, or with "" if that is this
// member or there is no such post. It calls again while do says that it has moved.
func (m *Member) AtHolder(ctx context.Context, name post.Name, do func(address string) (moved bool)) error {
	if _, exists := m.view.Load().posts[name]; !exists {
		if _, err := m.refresh(); err != nil {
			return err
		}
	}
	return m.patiently(ctx, func(v *view) error {
		_, exists := v.posts[name]
		switch holder := v.holder(name); {
		case !exists || m.Serves(name):
			do("")
		case holder == nil:
			return failure.Of(errMoved, "no member holds %s: %s", name, v.whyUnheld(name))
		case holder.Name == m.Name || do(holder.Address):
			return failure.Of(errMoved, "member %s holds %s, and does not answer for it", holder.Name, name)
		}
		return nil
	})
}

// Parts names those of a queue, or the one that the name is of.
func (m *Member) Parts(queue string) (names []string) {
	for _, at := range m.find(m.view.Load(), broker.Queue(queue)).places {
		names = append(names, at.name.Name)
	}
	return names
}

// Transport carries HTTP requests to members. Each ends when its member is no longer up.
func (m *Member) Transport() http.RoundTripper {
	return &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: m.Lease, DisableCompression: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			p := m.view.Load().find(func(p *peer) bool { return p.up() && p.Address == address })
			if p == nil {
				return nil, errMoved
			}
			l, err := m.lineTo(ctx, p)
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

// tied is a connection that closes with a line.
type tied struct {
	net.Conn
	untie func() bool
}

func (c tied) Close() error {
	c.untie()
	return c.Conn.Close()
}
