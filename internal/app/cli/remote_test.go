package cli

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/listen/httpserver"
	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestCommandsTrustAPrivateAuthorityAndShowACertificate(t *testing.T) {
	certs, err := testnet.WriteCerts(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	own, err := adapters.TLS(certs).Config("")
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
	if err != nil {
		t.Fatal(err)
	}
	address := testnet.Address(testnet.Ports(t))
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: own.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert})
	if err != nil {
		t.Fatal(err)
	}
	standIn := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"queues": []}`) })
	defer httpserver.Serve(listener, standIn, slog.New(slog.DiscardHandler))()

	for _, c := range []struct {
		flags  []string
		status int
		words  string
	}{
		{nil, exitFailed, "--ca or FERRY_CA"},
		{[]string{"--ca", certs.CA}, exitFailed, address},
		{[]string{"--ca", certs.CA + ".gone"}, exitUsage, ".gone"},
		{[]string{"--ca", certs.CA, "--cert", certs.Cert, "--key", certs.Key}, exitDone, "no queues"},
	} {
		var output strings.Builder
		status := Main(append([]string{"queue", "list", "--server", "https://" + address}, c.flags...), nil, &output, &output)
		if status != c.status || !strings.Contains(output.String(), c.words) {
			t.Errorf("%q: exit status %d: %s", c.flags, status, &output)
		}
	}
}
