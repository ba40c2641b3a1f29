package instance

import (
	"crypto/tls"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestTheMetricsSayWhenEachCertificateEnds(t *testing.T) {
	r, dir := start(t), t.TempDir()
	issue := func() (testnet.Certs, string) {
		certs, err := testnet.WriteCerts(dir)
		r.must(err)
		pair, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
		r.must(err)
		return certs, fmt.Sprint(float64(pair.Leaf.NotAfter.Unix()))
	}
	series := func(key string) string {
		return `ferry_certificate_expiry_timestamp_seconds{key="` + key + `.tls.cert"}`
	}
	certs, end := issue()
	files := fmt.Sprintf("tls: {cert: %q, key: %q}", certs.Cert, certs.Key)
	r.head = fmt.Sprintf("name: test\nlisten: {health: %q, http: %q, %s}", r.address, testnet.Address(testnet.Ports(t)), files)
	r.configure("providers: {far: {url: 'ferrys://$CLOSED', "+files+"}}",
		"bridges: {b: {source: {provider: far, queue: q}, target: 'queue:out', started: false}}", "saf: {hq: {target: {provider: far, queue: q}}}")
	r.restart()
	for _, key := range []string{"listen", "bridges.b.source", "saf.hq.target"} {
		r.wantSeries(series(key), end)
	}

	time.Sleep(time.Second) // a certificate counts whole seconds
	_, end = issue()
	r.await(series("listen")+" "+end, "/metrics")
	r.wantSeries(series("bridges.b.source"), end)

	// A listener goes on with what it has read.
	r.must(os.Remove(certs.Cert))
	r.wantSeries(series("listen"), end)
	r.wantSeries(series("bridges.b.source"), "null")
}
