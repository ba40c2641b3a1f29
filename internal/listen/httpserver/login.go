package httpserver

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ferry/ferry/internal/base/release"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/control/api"
)

var origins = http.NewCrossOriginProtection()

// connect also keeps web pages out. A page could post from its own origin, with a
// Basic login that the browser remembers. Where there is no login, it could read
// by pointing its own host name at loopback.
func (c *call) connect(ctx context.Context) (*client.Connection, error) {
	users := c.clients.Users
	if users.Open() && !isLoopback((&url.URL{Host: c.r.Host}).Hostname()) {
		return nil, refuse(http.StatusForbidden, "with no users, the API does not answer to the host name %.200q; use localhost or 127.0.0.1, or add users", c.r.Host)
	}
	// Check would pass any GET, and one of those starts a backup.
	if origins.Check(&http.Request{Method: http.MethodPost, Host: c.r.Host, URL: c.r.URL, Header: c.r.Header}) != nil {
		return nil, refuse(http.StatusForbidden, "the API does not take requests from a web page of another origin")
	}
	if name, token, isBasic := c.r.BasicAuth(); isBasic {
		return c.clients.Connect(ctx, client.Login{From: c.r.RemoteAddr, User: name, Token: token})
	}
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !users.Open() && !strings.EqualFold(scheme, "Bearer") {
		return nil, refuse(http.StatusUnauthorized, `this Ferry has users; give a user's token as "Authorization: Bearer TOKEN"`)
	}
	return c.clients.Connect(ctx, client.Login{From: c.r.RemoteAddr, Token: strings.TrimSpace(token)})
}

func (c *call) whoami() (api.Caller, error) {
	caller := api.Caller{User: c.user(), Role: c.client.User().Role.String(), Instance: c.operator.DB.Name(), Version: release.Version()}
	if c.operator.Cluster != nil {
		caller.Cluster = c.operator.Cluster.Cluster
	}
	return caller, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
