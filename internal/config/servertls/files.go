// Package servertls gives listeners their certificates, and picks up renewed ones.
package servertls

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/textfile"
)

// Files are in PEM form. With a ClientCA, each client needs a certificate that it signed.
type Files struct {
	Cert, Key, ClientCA string
}

// Mistake is a file that cannot be used.
type Mistake struct {
	// Key is the config key, under listen.tls, that names the file.
	Key string
	Err error
}

func (m Mistake) Error() string { return "listen.tls." + m.Key + ": " + m.Err.Error() }

// Mistakes checks the files. Unless now is zero, the certificate must be valid then.
func (f Files) Mistakes(now time.Time) []Mistake {
	config, mistakes := f.read()
	if mistakes == nil && !now.IsZero() {
		if err := checkDates(config.Certificates[0].Leaf, now); err != nil {
			return []Mistake{{"cert", err}}
		}
	}
	return mistakes
}

func (f Files) read() (config *tls.Config, mistakes []Mistake) {
	note := func(key string, err error) {
		if err != nil {
			mistakes = append(mistakes, Mistake{key, err})
		}
	}
	// A resumed session would outlive the removal of its client's authority.
	config = &tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	chain, _, err := readCertificates(f.Cert)
	note("cert", err)
	if err == nil {
		pair, err := readPair(chain, f)
		note("key", err)
		config.Certificates = []tls.Certificate{pair}
	}
	if f.ClientCA != "" {
		_, config.ClientCAs, err = readCertificates(f.ClientCA)
		note("client_ca", err)
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, mistakes
}

// readCertificates refuses a file that ends within one. The standard library would
// use those before it, and serve half a chain or trust half the authorities.
func readCertificates(path string) (text string, pool *x509.CertPool, err error) {
	if text, err = textfile.Read(path); err != nil {
		return "", nil, err
	}
	pool, found := x509.NewCertPool(), 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return "", nil, fmt.Errorf("%s has a certificate that cannot be read (%w); have it issued again", path, err)
		}
		pool.AddCert(certificate)
		found++
	}
	switch {
	case found < strings.Count(text, "-----BEGIN CERTIFICATE-----"):
		return "", nil, fmt.Errorf("%s has a certificate that is cut short or garbled; copy the file again", path)
	case found == 0:
		return "", nil, fmt.Errorf(`%s holds no certificate; it must be in PEM form, which begins "-----BEGIN CERTIFICATE-----"`, path)
	}
	return text, pool, nil
}

func readPair(chain string, f Files) (tls.Certificate, error) {
	key, err := textfile.Read(f.Key)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		err = fmt.Errorf("%s must be the key of the first certificate in %s, in PEM form and with no password (%w)", f.Key, f.Cert, err)
	}
	return pair, err
}

func checkDates(c *x509.Certificate, now time.Time) error {
	switch {
	case now.After(c.NotAfter):
		return errors.New("the certificate expired at " + c.NotAfter.UTC().Format(time.RFC3339) + ", so clients will refuse it; renew it")
	case now.Before(c.NotBefore):
		return errors.New("the certificate is not valid before " + c.NotBefore.UTC().Format(time.RFC3339) + "; check this machine's clock")
	}
	return nil
}

// Expiry is when the certificate chain that a Config gives to new connections expires.
func Expiry(config *tls.Config) time.Time {
	current, _ := config.GetConfigForClient(nil) // it falls back on the earlier files
	return firstEnd(current.Certificates[0].Certificate)
}

// FileExpiry is when the chain in a file ends, or zero if it cannot be read.
func FileExpiry(path string) time.Time {
	text, _ := textfile.Read(path) // the next connect reports it
	var chain [][]byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		chain = append(chain, block.Bytes)
	}
	return firstEnd(chain)
}

// firstEnd passes over what is no certificate, such as a key in the same file.
func firstEnd(chain [][]byte) (end time.Time) {
	for _, der := range chain {
		if c, err := x509.ParseCertificate(der); err == nil && (end.IsZero() || c.NotAfter.Before(end)) {
			end = c.NotAfter
		}
	}
	return end
}
