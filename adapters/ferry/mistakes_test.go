package ferry

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/wire/link"
)

func withUsers(f *far) {
	f.users = []access.User{
		{Name: "shop", Token: adapters.SecretText("shop-secret"), Send: []string{"orders", "absent"}, Receive: []string{"prices"}},
		{Name: "kiosk", Token: adapters.SecretText("kiosk-secret"), Receive: []string{"prices"}},
	}
}

func TestEachMistakeNamesItsCauseAndItsFix(t *testing.T) {
	t.Parallel()
	f := newFar(t, withUsers)
	answering := func(status int, version string) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(link.VersionHeader, version)
			w.WriteHeader(status)
		}))
	}
	notHTTP := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "INFO {}\r\n")
			_ = conn.Close()
		}
	}))
	secure, _ := serveTLS(t, f, tls.NoClientCert)
	nobody := testnet.Address(testnet.Ports(t))
	for url, words := range map[string][]string{
		"ferry://" + answering(200, "") + "?queue=orders":    {"not Ferry", "listen.http"},
		"ferry://" + answering(404, "") + "?queue=orders":    {"not Ferry", "404", "/link/"},
		"ferry://" + answering(301, "") + "?queue=orders":    {"redirect", "ferrys://"},
		"ferry://" + answering(502, "") + "?queue=orders":    {"proxy", "is running"},
		"ferry://" + answering(400, "2") + "?queue=orders":   {`version "2"`, "upgrade this one"},
		"ferry://" + notHTTP + "?queue=orders":               {"not Ferry", "listen.http"},
		"ferry://" + nobody + "?queue=orders":                {"cannot connect", nobody},
		"ferry://" + secure + "?queue=orders":                {"ferrys://"},
		"ferrys://" + secure + "?queue=orders":               {"not trusted", "tls.ca"},
		"ferrys://" + f.address + "?queue=orders":            {"does not speak TLS", "ferry://"},
		"ferry://" + f.address + "?queue=orders":             {"give a user's token"},
		"ferry://old-secret@" + f.address + "?queue=orders":  {"token is not that of a user"},
		"ferry://a%0Asecret@" + f.address + "?queue=orders":  {"one line"},
		"ferry://shop-secret@" + f.address + "?topic=prices": {"users.shop.send"},
		"ferry://shop-secret@" + f.address + "?queue=absent": {"absent", "does not exist", "declare it"},
		"ferry://" + f.address:                               {"add queue=NAME"},
		"ferry://" + f.address + "?queue=a&topic=b":          {"keep one"},
	} {
		_, err := New(Options{}).OpenTarget(bounded(t), newLink(t, url))
		if wantWords(t, err, words...); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the token shows: %v", err)
		}
	}
	_, err := New(Options{}).OpenSource(bounded(t), newLink(t, "ferry://shop-secret@"+f.address+"?queue=orders"))
	wantWords(t, err, "users.shop.receive")
}

func TestTheTokenMayBeInTheURLOrInAFileThatIsReadAtEachConnect(t *testing.T) {
	t.Parallel()
	f, a := newFar(t, withUsers), New(Options{})
	for _, login := range []string{"shop-secret", "shop:shop-secret", ":shop-secret"} {
		must(t, openTarget(t, a, newLink(t, "ferry://"+login+"@"+f.address+"?queue=orders")).Close())
	}
	l, file := newLink(t, f.url("queue=orders")), filepath.Join(t.TempDir(), "token")
	l.Endpoint.Login.Token = adapters.SecretFile(file)
	_, err := a.OpenTarget(bounded(t), l)
	wantWords(t, err, file)
	must(t, os.WriteFile(file, []byte("shop-secret\r\n"), 0o600))
	openTarget(t, a, l)
}

func TestAClientCertificateIsShownWhereOneIsAskedFor(t *testing.T) {
	t.Parallel()
	address, certs := serveTLS(t, newFar(t), tls.RequireAndVerifyClientCert)
	l := newLink(t, "ferrys://"+address+"?queue=orders")
	l.Endpoint.TLS.CA = certs.CA
	_, err := New(Options{}).OpenTarget(bounded(t), l)
	wantWords(t, err, "tls.cert")
	l.Endpoint.TLS = adapters.TLS(certs)
	must(t, openTarget(t, New(Options{}), l).Send(bounded(t), numbered(1, "a"))().Err)
}

func TestAHostListIsTriedUntilOneAnswers(t *testing.T) {
	t.Parallel()
	f, nobody := newFar(t), testnet.Address(testnet.Ports(t))
	for range 8 { // it starts at a random one
		must(t, openTarget(t, New(Options{}), newLink(t, "ferry://"+nobody+","+f.address+"?queue=orders")).Close())
	}
}

func TestUsersWithTheSameNamesShareNoSubscription(t *testing.T) {
	t.Parallel()
	f, a := newFar(t, withUsers), New(Options{})
	shop, kiosk := newLink(t, "ferry://shop-secret@"+f.address+"?topic=prices"), newLink(t, "ferry://kiosk-secret@"+f.address+"?topic=prices")
	must(t, openSource(t, a, shop).Close())
	f.publish(prices, "for the shop")
	source := openSource(t, a, kiosk)
	f.publish(prices, "for both")
	if got := bodiesOf(receive(t, source).Messages); len(got) != 1 || got[0] != "for both" {
		t.Errorf("the kiosk got %q", got)
	}
	must(t, source.Close())
	must(t, a.Forget(bounded(t), kiosk))
	if got := f.bodies(queues.Selection{From: prices, Subscription: "link.shop." + shop.Subscription}); len(got) != 2 {
		t.Errorf("the shop has %q", got)
	}
}
