package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/api"
	"github.com/ferry/ferry/internal/release"
)

var origins = http.NewCrossOriginProtection()

// login also keeps web pages out. A page could post from its own origin, with a
// Basic login that the browser remembers. Where there is no login, it could read
// by pointing its own host name at loopback.
func (c *call) login() (*access.User, error) {
	users := c.parts.Users
	if users.Open() && !isLoopback((&url.URL{Host: c.r.Host}).Hostname()) {
		return nil, refuse(http.StatusForbidden, "with no users, the API does not answer to the host name %.200q; use localhost or 127.0.0.1, or add users", c.r.Host)
	}
	// Check would pass any GET, and one of those starts a backup.
	if origins.Check(&http.Request{Method: http.MethodPost, Host: c.r.Host, URL: c.r.URL, Header: c.r.Header}) != nil {
		return nil, refuse(http.StatusForbidden, "the API does not take requests from a web page of another origin")
	}
	if name, token, isBasic := c.r.BasicAuth(); isBasic {
		return users.Login(name, token)
	}
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !users.Open() && !strings.EqualFold(scheme, "Bearer") {
		return nil, refuse(http.StatusUnauthorized, `this Ferry has users; give a user's token as "Authorization: Bearer TOKEN"`)
	}
	return users.Login("", strings.TrimSpace(token))
}

func (c *call) whoami() (api.Caller, error) {
	caller := api.Caller{User: c.user.Name, Role: c.user.Role.String(), Instance: c.db.Name(), Version: release.Version()}
	if c.parts.Cluster != nil {
		caller.Cluster = c.parts.Cluster.Cluster
	}
	return caller, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
