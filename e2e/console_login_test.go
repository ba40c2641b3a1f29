//go:build linux

package e2e

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ferry/ferry/internal/testing/testnet"
)

// behindPrefix gives the console's URL on a reverse proxy that answers nothing
// outside its prefix.
func behindPrefix(t *testing.T, f *ferry) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.address})
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	server := &http.Server{Handler: http.StripPrefix("/ops/ferry", forward)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String() + "/ops/ferry/"
}

func TestConsoleBehindAProxyLogsInAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	const viewer, admin = "the-token-of-the-viewer", "the-token-of-the-admin"
	f := newFerry(t, "users: {eve: {token: "+viewer+", role: viewer}, ada: {token: "+admin+", role: admin}}",
		"bridges: {orders: {source: 'queue:in', target: 'queue:out'}}")
	f.start()
	b := openTab(t, behindPrefix(t, f))
	signIn := func(token string) {
		b.fill("Token", token)
		b.do(enter)
	}

	signIn("wrong")
	b.see("[role=alert]", "does not know this token")
	signIn(viewer)
	b.see(".account", "eve (viewer)")
	b.do(chromedp.EmulateViewport(360, 740))
	b.see("tr", "orders", "Forwarding", "exactly-once")
	if b.holds(`() => document.documentElement.scrollWidth > innerWidth`) {
		t.Error("the overview is wider than a narrow screen")
	}
	b.press("orders")
	b.see("main", "Guarantee", "Hand over", "The config file defines")
	if b.holds(`() => document.querySelector('main button, main .button')`) {
		t.Error("a viewer is offered an operation")
	}
	if b.holds(`() => localStorage.length > 0 || document.cookie`) {
		t.Error("something outlasts the tab")
	}

	b.press("Sign out")
	signIn(admin)
	b.see("main", "Stop", "Clone")
	b.visit("Bridges", "Bridges")
	b.press("New bridge")
	b.fill("Name", "half-typed")
	f.kill()
	b.see(".outage", "keeps trying")
	f.start()
	b.seeNo(".outage")
	if !b.holds(`() => document.activeElement.value === 'half-typed'`) {
		t.Error("refreshing took the focus, or wiped the form")
	}
}
