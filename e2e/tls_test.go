//go:build linux

package e2e

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// issue makes a new authority, and a certificate for both ends.
func issue(t *testing.T) (testnet.Certs, *tls.Config) {
	t.Helper()
	certs, err := testnet.WriteCerts(t.TempDir())
	must(t, err)
	config, err := adapters.TLS{CA: certs.CA, Cert: certs.Cert, Key: certs.Key}.Config("127.0.0.1")
	must(t, err)
	return certs, config
}

// install puts files, and the examples' tokens, in an instance's folder secrets.
func (f *ferry) install(paths ...string) {
	f.t.Helper()
	secrets := filepath.Join(f.dir, "secrets")
	must(f.t, os.MkdirAll(secrets, 0o700))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(f.t, errors.Join(err, os.WriteFile(filepath.Join(secrets, filepath.Base(path)), text, 0o600)))
	}
	for _, user := range []string{"shop-17", "ops"} {
		must(f.t, os.WriteFile(filepath.Join(secrets, user+".token"), []byte("token-of-"+user+"\n"), 0o600))
	}
}

func operatorAt(t *testing.T, address string, config *tls.Config) application {
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	return application{t: t, client: &http.Client{Timeout: patience, Transport: transport}, url: "https://" + address, token: "token-of-ops"}
}

func TestAShopAndItsHeadOfficeTalkBothWays(t *testing.T) {
	t.Parallel()
	certs, config := issue(t)
	office, officeAPI := fromExample(t, "head-office/ferry.yaml")
	shop, shopAPI := fromExample(t, "shop/ferry.yaml", "OFFICE="+officeAPI)
	for _, f := range []*ferry{office, shop} {
		f.install(certs.CA, certs.Cert, certs.Key)
	}
	office.start()
	shop.command(0, "check", "--connect")
	shop.start()
	till, operator := applicationAt(t, shopAPI), operatorAt(t, officeAPI, config)
	must(t, till.send("orders", "one", "two"))
	operator.expect("orders", "one", "two")

	await(t, "the subscription", func() bool { return strings.Contains(shop.mustGet("/v1/bridges/prices"), `"forwarding"`) })
	shop.stop()
	_, err := operator.post("/v1/topics/prices/messages", `[{"body": "s", "properties": {"region": "south"}}, {"body": "n", "properties": {"region": "north"}}]`)
	must(t, err)
	shop.start()
	till.expect("prices", "n")
	if strings.Contains(office.log.String()+shop.log.String(), "token-of-") {
		t.Error("a token is in a log")
	}
}

func connectSTOMPOverTLS(address string, config *tls.Config) error {
	conn, err := tls.Dial("tcp", address, config)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = fmt.Fprint(conn, "CONNECT\naccept-version:1.2\nhost:ferry\n\n\x00")
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && line != "CONNECTED\n" {
		err = errors.New(line)
	}
	return err
}

func TestListenersNeedClientCertificatesAndPickUpRenewedFiles(t *testing.T) {
	t.Parallel()
	f, port := newFerry(t), testnet.Ports(t)
	api, stomp := testnet.Address(port), testnet.Address(port+1)
	must(t, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), fmt.Appendf(nil, `queues: {q}
listen: {http: %q, stomp: %q, health: %q, tls: {cert: secrets/cert.pem, key: secrets/key.pem, client_ca: secrets/ca.pem}}
`, api, stomp, f.address), 0o600))
	old, oldConfig := issue(t)
	renewed, renewedConfig := issue(t)
	f.install(old.CA, old.Cert, old.Key)
	f.start() // which probes listen.health without TLS
	expect := func(who string, config *tls.Config, admitted bool) {
		t.Helper()
		overHTTP, overSTOMP := operatorAt(t, api, config).send("q", "m"), connectSTOMPOverTLS(stomp, config)
		if (overHTTP == nil) != admitted || (overSTOMP == nil) != admitted {
			t.Fatalf("%s: HTTP: %v; STOMP: %v", who, overHTTP, overSTOMP)
		}
	}
	expect("a client with a certificate", oldConfig, true)
	expect("a client with none", &tls.Config{RootCAs: oldConfig.RootCAs}, false)
	expect("a client of another authority", &tls.Config{RootCAs: oldConfig.RootCAs, Certificates: renewedConfig.Certificates}, false)
	if applicationAt(t, api).send("q", "m") == nil {
		t.Error("plain HTTP was served")
	}

	f.install(renewed.Cert)
	await(t, "the half-renewed pair to be noticed", func() bool {
		expect("in the middle of a renewal", oldConfig, true)
		return strings.Contains(f.log.String(), "the earlier TLS files stay in use")
	})
	if output := f.command(2, "check"); !strings.Contains(output, "ferry.yaml:2: listen.tls.key: ") {
		t.Error(output)
	}
	f.install(renewed.CA, renewed.Key)
	await(t, "the renewed files", func() bool { return connectSTOMPOverTLS(stomp, renewedConfig) == nil })
	expect("a client with a renewed certificate", renewedConfig, true)
	expect("a client of the former authority", &tls.Config{RootCAs: renewedConfig.RootCAs, Certificates: oldConfig.Certificates}, false)
	f.stop()
}
