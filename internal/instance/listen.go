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
	if c.TLS.Cert != "" {
		var err error
		if in.secure, err = c.TLS.Config(in.log); err != nil {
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
		opened[portKeys[i]] = listener
	}
	return opened, nil
}

func (in *Instance) secured(listener net.Listener) net.Listener {
	if in.secure == nil {
		return listener
	}
	return tls.NewListener(listener, in.secure)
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
	var tag string
	if in.member != nil {
		tag = in.member.Tag()
	}
	link := linkserver.New(in.broker, tag, users, in.log)
	routes := server.New(server.Parts{
		Store: in.Store, Data: in.first.Data, Cluster: in.member, Engine: in.Engine, Broker: in.broker, Agent: in.agent,
		Roster: in.roster, Office: in.office, Reload: in.Reload, Users: users, Link: link, Expiries: in.expiries, Log: in.log,
	})
	in.routes = routes
	in.dismissals = []func(){routes.Close, link.Close, in.roster.Interrupt}
	web := in.secured(p["http"])
	if in.member != nil {
		web, in.dismissals = in.member.Start(&work{Instance: in}, p["http"], in.secure), append(in.dismissals, in.member.Stop)
	}
	in.hangUps = []func(){server.Serve(web, in.requests.counting(routes.API()), in.log)}
	if p["health"] != nil { // probes have no certificate, and often no way to trust one
		in.hangUps = append(in.hangUps, server.Serve(p["health"], routes.Health(), in.log))
	}
	if p["stomp"] != nil {
		in.dismissals = append(in.dismissals, stompserver.Serve(in.secured(p["stomp"]), in.broker, in.roster.Readers, users, in.log))
	}
}
