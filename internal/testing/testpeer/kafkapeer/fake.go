package kafkapeer

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// admin is the plain client's login on a kfake that has logins.
const admin = "peer-admin"

// Start runs kfake until the test ends.
func Start(t testing.TB, o Options) *Peer {
	t.Helper()
	p, first := &Peer{options: o}, testnet.Ports(t)
	var ports []int
	for i := range cmp.Or(o.Brokers, 3) {
		ports, p.direct = append(ports, first+i), append(p.direct, testnet.Address(first+i))
	}
	options := []kfake.Opt{kfake.Ports(ports...), kfake.ClusterID(rand.Text())}
	if o.TLS {
		options = append(options, kfake.TLS(p.secure(t)))
	}
	if o.SASL != "" {
		options = append(options, kfake.EnableSASL(), kfake.Superuser("PLAIN", admin, admin), kfake.Superuser(o.SASL, User, Password))
	}
	var err error
	p.fake, err = kfake.NewCluster(append(options, o.Fake...)...)
	must(t, err)
	t.Cleanup(p.fake.Close)
	return p.open(t, p.direct)
}

// secure sets up the plain client's TLS, and gives the brokers'.
func (p *Peer) secure(t testing.TB) *tls.Config {
	t.Helper()
	var err error
	p.Certs, err = testnet.WriteCerts(t.TempDir())
	must(t, err)
	p.tls, err = adapters.TLS(p.Certs).Config("localhost")
	must(t, err)
	config := &tls.Config{Certificates: p.tls.Certificates, ClientCAs: p.tls.RootCAs}
	if p.options.ClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}
