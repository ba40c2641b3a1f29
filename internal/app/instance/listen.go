package instance

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/config/servertls"
	"github.com/ferry/ferry/internal/control"
	"github.com/ferry/ferry/internal/listen/amqpserver"
	"github.com/ferry/ferry/internal/listen/httpserver"
	"github.com/ferry/ferry/internal/listen/linkserver"
	"github.com/ferry/ferry/internal/listen/stompserver"
)

// ports has the open listeners, by their keys under listen.
type ports map[string]net.Listener

// listen opens every port or none.
func (in *Instance) listen() (ports, error) {
	c, opened := in.first.Listen, ports{}
	if c.TLS.Cert != "" {
		var err error
		if in.secure, err = c.TLS.Config(in.log); err != nil {
			return nil, err
		}
	}
	for _, port := range c.Ports() {
		listener, err := (&net.ListenConfig{Control: limitUnsent}).Listen(context.Background(), "tcp", port.Address)
		if err != nil {
			opened.close()
			return nil, fmt.Errorf("%w; stop what uses that port, or set listen.%s to another address", err, port.Key)
		}
		opened[port.Key] = listener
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
	for _, key := range slices.Sorted(maps.Keys(p)) {
		all = append(all, key, p[key].Addr().String())
	}
	return all
}

func (in *Instance) serve(p ports) {
	clients := client.Options{Broker: in.broker, Users: in.users, Budget: in.budget, Readers: in.roster.Readers, Log: in.log}
	var tag string
	if in.member != nil {
		tag = in.member.Tag()
	}
	link := linkserver.New(clients, tag)
	operator := &control.Service{
		DB: in.Store, Data: in.first.Data, Cluster: in.member, Broker: in.broker, Engine: in.Engine, Agent: in.agent,
		Roster: in.roster, Remover: in.remover, Reload: in.Reload,
	}
	routes := httpserver.New(httpserver.Parts{Clients: clients, Operator: operator, Link: link, Expiries: in.expiries})
	in.dismissals = []func(){routes.Close, link.Close, in.roster.Interrupt}
	web := in.secured(p["http"])
	if in.member != nil {
		web, in.dismissals = in.member.Start(&work{Instance: in, Service: operator}, p["http"], in.secure), append(in.dismissals, in.member.Stop)
	}
	in.hangUps = []func(){httpserver.Serve(web, in.requests.counting(routes.API()), in.log)}
	if p["health"] != nil { // probes have no certificate, and often no way to trust one
		in.hangUps = append(in.hangUps, httpserver.Serve(p["health"], routes.Health(), in.log))
	}
	if p["stomp"] != nil {
		in.dismissals = append(in.dismissals, stompserver.Serve(in.secured(p["stomp"]), clients))
	}
	if p["amqp"] != nil {
		in.dismissals = append(in.dismissals, amqpserver.Serve(in.secured(p["amqp"]), clients))
	}
}

// expiries says when each of the instance's own certificates ends, by its key in the config.
func (in *Instance) expiries() map[string]time.Time {
	byKey, byFile := map[string]time.Time{}, map[string]time.Time{}
	if in.secure != nil {
		byKey["listen.tls.cert"] = servertls.Expiry(in.secure)
	}
	for key, file := range in.roster.Certificates() {
		if _, read := byFile[file]; !read {
			byFile[file] = servertls.FileExpiry(file)
		}
		if end := byFile[file]; !end.IsZero() {
			byKey[key] = end
		}
	}
	return byKey
}
