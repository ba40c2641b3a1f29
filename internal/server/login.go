package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ferry/ferry/internal/access"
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
	if origins.Check(c.r) != nil {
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

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
