package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"time"
)

// trust is the TLS between members. All have one certificate, whose key follows from a
// secret in the database: whoever can read that could change any message anyway.
type trust struct{ config *tls.Config }

func newTrust(secret string) (trust, error) {
	const name = "member.ferry.invalid"
	seed := sha256.Sum256([]byte(secret))
	key := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	// The same bytes at every member, since Ed25519 draws nothing at random.
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return trust{}, err
	}
	leaf, err := x509.ParseCertificate(signed)
	if err != nil {
		return trust{}, err
	}
	only := x509.NewCertPool()
	only.AddCert(leaf)
	return trust{&tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}},
		ServerName: name, RootCAs: only, ClientCAs: only, ClientAuth: tls.RequireAndVerifyClientCert,
	}}, nil
}
