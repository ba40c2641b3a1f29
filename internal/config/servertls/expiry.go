package servertls

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"time"

	"github.com/ferry/ferry/internal/base/textfile"
)

// Expiry is when the chain ends that a Config gives to new connections.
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
