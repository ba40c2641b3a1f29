package adapters_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// savings are the ways in which editors and shells save a text.
var savings = map[string]func(string) string{
	"as it is":    func(s string) string { return s },
	"no line end": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"blank lines": func(s string) string { return "\n" + s + "\n\n" },
	"CRLF":        crlf,
	"BOM":         func(s string) string { return "\ufeff" + crlf(s) },
	"UTF-16": func(s string) string {
		saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(s))
		return saved
	},
}

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASecretFileIsReadAfreshHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	secret := adapters.SecretFile(path)
	for name, save := range savings {
		want := password + name + "ü"
		write(t, path, save(want+" \n"))
		if got, err := secret.Reveal(); got != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAMissingOrEmptySecretFileIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	_, err := adapters.SecretFile(path).Reveal()
	wantError(t, err, path)
	_, err = adapters.SecretFile(write(t, path, "\ufeff\r\n")).Reveal()
	wantError(t, err, path, "empty")
}

func TestEmptyTextIsNoSecret(t *testing.T) {
	none := adapters.SecretText("")
	if text, err := none.Reveal(); none.IsSet() || text != "" || err != nil || !adapters.SecretText("x").IsSet() {
		t.Errorf("got %q, %v", text, err)
	}
}

func newCerts(t *testing.T) testnet.Certs {
	t.Helper()
	certs, err := testnet.WriteCerts(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return certs
}

func TestTLSFilesWorkHoweverTheyWereSaved(t *testing.T) {
	for name, save := range savings {
		t.Run(name, func(t *testing.T) {
			certs := newCerts(t)
			for _, path := range []string{certs.CA, certs.Cert, certs.Key} {
				text, err := os.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				write(t, path, save(string(text)))
			}
			config, err := adapters.TLS(certs).Config("localhost")
			if err != nil {
				t.Fatal(err)
			}
			if _, err := config.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: config.RootCAs}); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestTLSWithNoFilesVerifiesTheHostAgainstTheSystem(t *testing.T) {
	c, err := adapters.TLS{}.Config("mq")
	if err != nil || c.ServerName != "mq" || c.RootCAs != nil || c.InsecureSkipVerify || c.MinVersion < tls.VersionTLS12 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAWrongTLSFileIsNamed(t *testing.T) {
	certs, other := newCerts(t), newCerts(t)
	for files, words := range map[adapters.TLS][]string{
		{CA: certs.CA + ".gone"}:           {"tls.ca", certs.CA + ".gone"},
		{CA: certs.Key}:                    {"tls.ca", certs.Key, "no certificate"},
		{Cert: certs.Cert}:                 {"tls.key"},
		{Key: certs.Key}:                   {"tls.cert"},
		{Cert: certs.Key, Key: certs.Cert}: {certs.Cert, certs.Key},
		{Cert: certs.Cert, Key: other.Key}: {certs.Cert, other.Key},
	} {
		_, err := files.Config("mq")
		wantError(t, err, words...)
	}
}
