package servertls

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
)

func newFiles(t *testing.T) Files {
	t.Helper()
	c, err := testnet.WriteCerts(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return Files{Cert: c.Cert, Key: c.Key, ClientCA: c.CA}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func write(t *testing.T, path string, pieces ...[]byte) {
	t.Helper()
	if err := os.WriteFile(path, slices.Concat(pieces...), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEachMistakeNamesItsFile(t *testing.T) {
	f, other := newFiles(t), newFiles(t)
	write(t, other.ClientCA, read(t, f.ClientCA), read(t, f.ClientCA)[:100])
	for _, c := range []struct {
		files Files
		now   time.Time
		want  string
	}{
		{Files{Cert: f.Key, Key: f.Cert}, time.Time{}, "listen.tls.cert: " + f.Key + " holds no certificate"},
		{Files{Cert: f.Cert, Key: other.Key}, time.Time{}, "listen.tls.key: " + other.Key + " must be the key of"},
		{Files{f.Cert, f.Key, other.ClientCA}, time.Time{}, "listen.tls.client_ca: " + other.ClientCA + " has a certificate that is cut short"},
		{f, time.Now().AddDate(1, 0, 0), "listen.tls.cert: the certificate expired"},
		{f, time.Now().AddDate(-1, 0, 0), "listen.tls.cert: the certificate is not valid before"},
	} {
		if got := c.files.Mistakes(c.now); len(got) != 1 || !strings.HasPrefix(got[0].Error(), c.want) {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
}

func TestFilesFromWindowsWork(t *testing.T) {
	f := newFiles(t)
	for _, path := range []string{f.Cert, f.Key, f.ClientCA} {
		write(t, path, []byte("\ufeff"), bytes.ReplaceAll(read(t, path), []byte("\n"), []byte("\r\n")))
	}
	if mistakes := f.Mistakes(time.Now()); mistakes != nil {
		t.Error(mistakes)
	}
}

func TestARenewalCountsOnlyOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, next := newFiles(t), newFiles(t)
		var log strings.Builder
		config, err := f.Config(slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		served := func() *tls.Certificate {
			time.Sleep(rereadAfter)
			c, err := config.GetConfigForClient(nil)
			if err != nil || c.ClientAuth != tls.RequireAndVerifyClientCert {
				t.Fatalf("client certificates are not required: %v", err)
			}
			return &c.Certificates[0]
		}
		first := served().Leaf
		chain := slices.Concat(read(t, next.Cert), read(t, next.ClientCA))
		write(t, f.Key, read(t, next.Key))
		for _, size := range []int{0, 200, len(chain) - 100, len(chain) - 100} {
			if write(t, f.Cert, chain[:size]); !served().Leaf.Equal(first) {
				t.Fatalf("%d bytes of %d were served", size, len(chain))
			}
		}
		if n := strings.Count(log.String(), "cut short"); n != 1 {
			t.Errorf("logged %d times:\n%s", n, &log)
		}
		write(t, f.Cert, chain)
		if c := served(); c.Leaf.Equal(first) || len(c.Certificate) != 2 {
			t.Error("the whole chain is not served")
		}
	})
}
