package adapters

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/ferry/ferry/internal/base/textfile"
)

// Login is who Ferry is at a broker. An adapter refuses a part that it cannot use.
type Login struct {
	User     string
	Password Secret
	Token    Secret
	// Credentials is the content of a NATS credentials file, or an nkey seed.
	Credentials Secret
	OAuth       OAuth
}

// OAuth gets tokens by the client credentials grant. The zero value is none.
type OAuth struct {
	TokenURL     string
	ClientID     string
	ClientSecret Secret
	// Scopes are separated by spaces.
	Scopes string
}

// IsSet says whether any part is given.
func (o OAuth) IsSet() bool {
	return o.TokenURL != "" || o.ClientID != "" || o.ClientSecret.IsSet() || o.Scopes != ""
}

// Secret is text that must not show. It prints as nothing useful, however it is
// formatted. The zero value is no secret.
type Secret struct {
	read func() (string, error)
}

// SecretText is a secret that is given outright. Empty text is none.
func SecretText(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{read: func() (string, error) { return text, nil }}
}

// SecretFile is a secret that is read from a file each time that it is needed,
// without the white space around it.
func SecretFile(path string) Secret {
	return Secret{read: func() (string, error) {
		text, err := textfile.Read(path)
		if err != nil {
			return "", fmt.Errorf("reading a secret: %w", err)
		}
		if text = strings.TrimSpace(text); text == "" {
			return "", fmt.Errorf("%s is empty; put the secret in it", path)
		}
		return text, nil
	}}
}

// IsSet says whether there is a secret.
func (s Secret) IsSet() bool { return s.read != nil }

// Reveal gives the secret, or "" if there is none. Call it at each connect.
func (s Secret) Reveal() (string, error) {
	if s.read == nil {
		return "", nil
	}
	return s.read()
}

// TLS names PEM files. Without CA the system's authorities are trusted; Cert and
// Key are the client's own.
type TLS struct {
	CA, Cert, Key string
}

// Config reads the files, for a connection to host. Call it at each connect, so
// that renewed files are used.
func (t TLS) Config(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		ca, err := textfile.Read(t.CA)
		if err != nil {
			return nil, fmt.Errorf("tls.ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, fmt.Errorf("tls.ca: %s holds no certificate; it must be in PEM form", t.CA)
		}
	}
	if t.Cert == "" && t.Key == "" {
		return config, nil
	}
	cert, err := textfile.Read(t.Cert)
	if err != nil {
		return nil, fmt.Errorf("tls.cert: %w", err)
	}
	key, err := textfile.Read(t.Key)
	if err != nil {
		return nil, fmt.Errorf("tls.key: %w", err)
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s must be a certificate and its key, in PEM form: %w", t.Cert, t.Key, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
