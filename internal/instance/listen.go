package instance

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/ferry/ferry/internal/linkserver"
	"github.com/ferry/ferry/internal/server"
	"github.com/ferry/ferry/internal/stompserver"
)

// ports has the open listeners, by their keys under listen.
type ports map[string]net.Listener

var portKeys = []string{"http", "health", "stomp"}

// listen opens every port or none.
func (in *Instance) listen() (ports, error) {
	c, opened := in.first.Listen, ports{}
	var secure *tls.Config
	if c.TLS.Cert != "" {
		var err error
		if secure, err = c.TLS.Config(in.log); err != nil {
			return nil, err
		}
	}
	for i, address := range []string{c.HTTP, c.Health, c.STOMP} {
		if address == "" {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			opened.close()
			return nil, fmt.Errorf("%w; stop what uses that port, or set listen.%s to another address", err, portKeys[i])
		}
		// Probes have no certificate, and often no way to trust one.
		if secure != nil && portKeys[i] != "health" {
			listener = tls.NewListener(listener, secure)
		}
		opened[portKeys[i]] = listener
	}
	return opened, nil
}

func (p ports) close() {
	for _, listener := range p {
		_ = listener.Close() // nothing has been accepted
	}
}

func (p ports) attributes() (all []any) {
	for _, key := range portKeys {
		if p[key] != nil {
			all = append(all, key, p[key].Addr().String())
		}
	}
	return all
}

func (in *Instance) serve(p ports) {
	users := in.users
	link := linkserver.New(in.broker, users, in.log)
	routes := server.New(server.Parts{
		Store: in.Store, Data: in.first.Data, Engine: in.Engine, Broker: in.broker, Agent: in.agent,
		Roster: in.roster, Office: in.office, Reload: in.Reload, Users: users, Link: link, Log: in.log,
	})
	in.routes = routes
	in.dismissals = []func(){routes.Close, link.Close, in.roster.Interrupt}
	in.hangUps = []func(){server.Serve(p["http"], in.requests.counting(routes.API()), in.log)}
	if p["health"] != nil {
		in.hangUps = append(in.hangUps, server.Serve(p["health"], routes.Health(), in.log))
	}
	if p["stomp"] != nil {
		in.dismissals = append(in.dismissals, stompserver.Serve(p["stomp"], in.broker, users, in.log))
	}
}
