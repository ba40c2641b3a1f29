package nats

import (
	"strconv"

	"github.com/ferry/ferry/adapters"
)

// identity knows a stream by the nanosecond of its creation.
func (s *stream) identity() adapters.Place {
	if s.created.IsZero() {
		return adapters.Place{}
	}
	id := "jetstream " + s.config.Name + " " + strconv.FormatInt(s.created.UnixNano(), 10)
	return adapters.Place{ID: id, BySubject: true, Subject: s.place.subject}
}

// serverIdentity knows a plain subject by its server. Each account there has
// subjects of its own, and only the login hints at the account.
func (c *conn) serverIdentity() adapters.Place {
	e := c.link.Endpoint
	id := c.nc.ConnectedServerId()
	if id == "" || e.Login.Credentials.IsSet() || e.TLS.Cert != "" {
		return adapters.Place{}
	}
	if e.Login.Password.IsSet() {
		id += " " + e.Login.User
	}
	return adapters.Place{ID: "nats " + id, BySubject: true, Subject: c.place.subject}
}
