// Package natspeer runs real NATS servers inside the test's process or apart
// from it, and talks to them with a plain client.
package natspeer

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
)

// patience bounds every wait. It is long because machines that test are busy.
const patience = time.Minute

// Options says what to start. The zero value is one server that anyone may use.
type Options struct {
	// Cluster starts three servers.
	Cluster bool
	// TLS makes it required, with the certificates in Peer.Certs. ClientCert
	// requires one of clients too, and TLSFirst the handshake before the greeting.
	TLS, ClientCert, TLSFirst bool
	// User and Password, Token and Operator are ways to log in; set one at most.
	User, Password string
	Token          string
	// Operator trusts only the user in the file Peer.Credentials.
	Operator bool
	// Apart makes each server a program of its own, as it is when peers run in
	// containers. Of the other options, it takes Cluster, User and Password.
	Apart bool
	// Version is one of Older, and implies Apart. Empty is the server of go.mod.
	Version string
	// Configure changes each server's options last.
	Configure func(*server.Options)
}

// Peer is a server or a cluster with JetStream. It stops when the test ends.
type Peer struct {
	// Addresses has each server's host and port.
	Addresses []string
	// Certs is set with Options.TLS.
	Certs testnet.Certs
	// Credentials is the path of a credentials file, with Options.Operator.
	Credentials string
	// Conn and JetStream are a plain client, which outlives restarts.
	Conn      *nats.Conn
	JetStream jetstream.JetStream

	options  Options
	dir      string
	port     int
	operator *operator
	// Servers are either inside or apart, and nil inside while they are stopped.
	servers   []*server.Server
	processes []*testpeer.Process
}

// Start gives a peer that is ready for use.
func Start(t testing.TB, options Options) *Peer {
	t.Helper()
	p := &Peer{options: options, dir: t.TempDir(), port: testnet.Ports(t), servers: make([]*server.Server, 1)}
	if options.Cluster {
		p.servers = make([]*server.Server, 3)
	}
	p.processes = make([]*testpeer.Process, len(p.servers))
	if testpeer.RunsIn() != testpeer.Processes && !options.TLS && options.Token == "" && !options.Operator && options.Configure == nil {
		p.options.Apart = true
	}
	if options.Version != "" {
		p.options.Apart = true
		needOlder(t, options.Version)
	}
	for i := range p.servers {
		p.Addresses = append(p.Addresses, testnet.Address(p.port+i))
	}
	login := p.prepareLogin(t)
	t.Cleanup(p.Stop)
	if options.Cluster && options.Version != "" {
		p.formWhole(t)
	}
	p.startServers(t)
	var err error
	p.Conn, err = nats.Connect(strings.Join(p.Addresses, ","), append(login, nats.Timeout(patience),
		nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	must(t, err)
	t.Cleanup(p.Conn.Close)
	p.JetStream, err = jetstream.New(p.Conn, jetstream.WithPublishAsyncTimeout(patience))
	must(t, err)
	p.awaitJetStream(t)
	return p
}

// URL is an endpoint on this peer, without a login. query is like "stream=S".
func (p *Peer) URL(query string) string {
	if p.options.TLS {
		query += "&tls=true"
	}
	return "nats://" + strings.Join(p.Addresses, ",") + "?" + query
}

// Stop shuts every server down. Their streams stay on disk.
func (p *Peer) Stop() {
	for i := range p.servers {
		p.StopServer(i)
	}
}

// StopServer shuts down the server at Addresses[i], whose name is ServerName(i).
// One that is apart is killed.
func (p *Peer) StopServer(i int) {
	if s := p.servers[i]; s != nil {
		s.Shutdown()
		s.WaitForShutdown()
		p.servers[i] = nil
	}
	p.processes[i].Kill()
}

// Resume starts the servers that are stopped, and waits until every stream has
// a leader.
func (p *Peer) Resume(t testing.TB) {
	t.Helper()
	p.startServers(t)
	p.awaitJetStream(t)
}

// Restart is Stop and Resume.
func (p *Peer) Restart(t testing.TB) {
	t.Helper()
	p.Stop()
	p.Resume(t)
}

// ServerName is what the server at Addresses[i] is called in a cluster's replies.
func ServerName(i int) string { return fmt.Sprint("n", i) }

func (p *Peer) startServers(t testing.TB) {
	t.Helper()
	if p.options.Apart {
		p.startApart(t)
		return
	}
	for i, running := range p.servers {
		if running == nil {
			s, err := server.NewServer(p.serverOptions(t, i))
			must(t, err)
			p.servers[i] = s
			s.Start()
		}
	}
	for i, s := range p.servers {
		if !s.ReadyForConnections(patience) {
			t.Fatalf("the NATS server at %s did not start: %s", p.Addresses[i], s.Healthz(nil).Error)
		}
	}
}

func (p *Peer) serverOptions(t testing.TB, i int) *server.Options {
	t.Helper()
	o := &server.Options{
		ServerName: ServerName(i), Host: "127.0.0.1", Port: p.port + i, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: filepath.Join(p.dir, ServerName(i)),
	}
	if p.options.Cluster {
		routes := p.port + len(p.servers)
		o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: routes + i}
		for other := range p.servers {
			o.Routes = append(o.Routes, &url.URL{Scheme: "nats", Host: testnet.Address(routes + other)})
		}
	}
	p.requireLogin(t, o)
	if p.options.Configure != nil {
		p.options.Configure(o)
	}
	return o
}

func (p *Peer) awaitJetStream(t testing.TB) {
	t.Helper()
	retry(t, "JetStream to be ready", func(ctx context.Context) error {
		for i, s := range p.servers {
			if p.options.Apart {
				if err := p.healthy(ctx, i); err != nil {
					return err
				}
				continue
			}
			if p.options.Cluster && s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) < len(p.servers) {
				return fmt.Errorf("%s does not see every server", s.Name())
			}
			if health := s.Healthz(nil); health.Error != "" {
				return fmt.Errorf("%s: %s", s.Name(), health.Error)
			}
		}
		names := p.JetStream.StreamNames(ctx)
		var faults error
		for name := range names.Name() {
			if _, err := p.info(ctx, name); err != nil {
				faults = err
			}
		}
		if faults != nil {
			return faults
		}
		return names.Err()
	})
}

// retry repeats what a cluster refuses or ignores while it elects leaders.
func retry(t testing.TB, what string, try func(context.Context) error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		// Not the test's context, which has ended when cleanups run.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Second)
		err := try(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
