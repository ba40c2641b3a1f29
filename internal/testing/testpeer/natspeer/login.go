package natspeer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// operator is what a server in operator mode trusts.
type operator struct {
	claims   *jwt.OperatorClaims
	system   string
	accounts server.MemAccResolver
}

// prepareLogin writes the files that logins need, and gives the plain client's.
func (p *Peer) prepareLogin(t testing.TB) []nats.Option {
	t.Helper()
	login := []nats.Option{nats.UserInfo(p.options.User, p.options.Password), nats.Token(p.options.Token)}
	if p.options.TLS {
		var err error
		p.Certs, err = testnet.WriteCerts(p.dir)
		must(t, err)
		login = append(login, nats.RootCAs(p.Certs.CA), nats.ClientCert(p.Certs.Cert, p.Certs.Key))
	}
	if p.options.TLSFirst {
		login = append(login, nats.TLSHandshakeFirst())
	}
	if p.options.Operator {
		p.Credentials = filepath.Join(p.dir, "user.creds")
		p.operator = newOperator(t, p.Credentials)
		login = append(login, nats.UserCredentials(p.Credentials))
	}
	return login
}

func (p *Peer) requireLogin(t testing.TB, o *server.Options) {
	t.Helper()
	o.Username, o.Password, o.Authorization = p.options.User, p.options.Password, p.options.Token
	o.AuthTimeout, o.TLSTimeout = patience.Seconds(), patience.Seconds()
	if p.options.TLS {
		var err error
		o.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{
			CertFile: p.Certs.Cert, KeyFile: p.Certs.Key, CaFile: p.Certs.CA, Verify: p.options.ClientCert,
		})
		must(t, err)
		o.TLSVerify, o.TLSHandshakeFirst = p.options.ClientCert, p.options.TLSFirst
	}
	if p.operator != nil {
		o.TrustedOperators = []*jwt.OperatorClaims{p.operator.claims}
		o.SystemAccount, o.AccountResolver = p.operator.system, &p.operator.accounts
	}
}

// newOperator makes an operator with one user, whose credentials go to path.
func newOperator(t testing.TB, path string) *operator {
	t.Helper()
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		must(t, err)
		public, err := pair.PublicKey()
		must(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, key nkeys.KeyPair) string {
		token, err := claims.Encode(key)
		must(t, err)
		return token
	}
	operatorKey, operatorID := newKey(nkeys.PrefixByteOperator)
	_, systemID := newKey(nkeys.PrefixByteAccount)
	accountKey, accountID := newKey(nkeys.PrefixByteAccount)
	userKey, userID := newKey(nkeys.PrefixByteUser)

	o := &operator{claims: jwt.NewOperatorClaims(operatorID), system: systemID}
	sign(o.claims, operatorKey)
	account := jwt.NewAccountClaims(accountID)
	account.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	must(t, o.accounts.Store(accountID, sign(account, operatorKey)))
	must(t, o.accounts.Store(systemID, sign(jwt.NewAccountClaims(systemID), operatorKey)))

	seed, err := userKey.Seed()
	must(t, err)
	file, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), accountKey), seed)
	must(t, err)
	must(t, os.WriteFile(path, file, 0o600))
	return o
}
