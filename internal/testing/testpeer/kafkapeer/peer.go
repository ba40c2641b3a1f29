// Package kafkapeer gives tests a Kafka cluster, and talks to it with franz-go.
//
// A cluster is Apache Kafka, or kfake: a stand-in that runs inside the test's process. It
// speaks Kafka's protocol and gives errors on demand, but has no replication and finishes
// every transaction at once. A test binary shares one Apache Kafka:
//
//	func TestMain(m *testing.M) {
//		defer kafkapeer.Stop()
//		m.Run()
//	}
package kafkapeer

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// patience bounds every wait. It is long because machines that test are busy.
const patience = 2 * time.Minute

// Options says how a test reaches a cluster. The zero value needs no login.
type Options struct {
	// SASL is "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512", for User and Password. Apache
	// Kafka also has "OAUTHBEARER", for a Token.
	SASL string
	// BriefSessions has Apache Kafka end each SASL session after BriefSession.
	BriefSessions bool
	// Proxied fills Peer.Proxies, and has the cluster advertise them. The plain client goes direct.
	Proxied bool
	// Front, with Proxied, is called for each broker. It gives the address of something
	// that forwards to it, which then lies behind the proxy.
	Front func(broker string) string

	// The rest is for kfake alone.

	// Brokers is up to 10. The default is 3.
	Brokers int
	// TLS makes it required, with the certificates in Peer.Certs. ClientCert
	// requires one of clients too.
	TLS, ClientCert bool
	// Fake is applied last.
	Fake []kfake.Opt
}

// Peer is one test's way into a cluster.
type Peer struct {
	// Addresses are those that the brokers advertise, in the order of their ids.
	Addresses []string
	// Proxies has one for each address, with Options.Proxied.
	Proxies []*testnet.Proxy
	// Certs is set with Options.TLS.
	Certs testnet.Certs
	// Client is a plain client with every right, which sends each record to the partition that it names.
	Client *kgo.Client

	options Options
	// One of fake and apache is set.
	fake   *kfake.Cluster
	apache *Cluster
	// direct has the addresses for plain clients.
	direct       []string
	tls          *tls.Config
	beforeCommit atomic.Pointer[func()]
}

// Best is Shared where Apache Kafka is installed or required, and otherwise Start.
func Best(t testing.TB, options Options) *Peer {
	t.Helper()
	if isInstalled(V4) || os.Getenv("FERRY_REQUIRE_PEERS") != "" {
		return Shared(t, options)
	}
	return Start(t, options)
}

// open makes the peer ready, given the addresses that Ferry's connections must end at.
func (p *Peer) open(t testing.TB, brokers []string) *Peer {
	t.Helper()
	if p.Addresses = brokers; p.options.Proxied {
		p.addProxies(t, brokers)
	}
	p.Client = p.NewClient(t)
	return p
}

// IsFake says whether this is kfake.
func (p *Peer) IsFake() bool { return p.fake != nil }

// Fake gives the hooks of a peer from Start.
func (p *Peer) Fake(t testing.TB) *kfake.Cluster {
	t.Helper()
	if !p.IsFake() {
		t.Fatal("only kfake has hooks; use kafkapeer.Start")
	}
	return p.fake
}

// URL is an endpoint on this peer, without a login. query is like "topic=T".
func (p *Peer) URL(query string) string {
	if p.options.TLS {
		query += "&tls=true"
	}
	if p.options.SASL != "" {
		query += "&sasl=" + strings.ToLower(p.options.SASL)
	}
	return "kafka://" + strings.Join(p.Addresses, ",") + "?" + query
}

// NewClient gives another plain client, until the test ends.
func (p *Peer) NewClient(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	base := []kgo.Opt{
		kgo.SeedBrokers(p.direct...), kgo.Dialer(p.dial), kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}
	if p.IsFake() && p.options.SASL != "" {
		base = append(base, kgo.SASL(plain.Auth{User: admin, Pass: admin}.AsMechanism()))
	}
	client, err := kgo.NewClient(append(base, options...)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (p *Peer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if p.tls != nil {
		return (&tls.Dialer{Config: p.tls}).DialContext(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
