package ferry

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// namedProxy is never looked up: the tests that use it map it in their Dial.
const namedProxy = "proxy.invalid:3128"

// TestMain names a proxy, since net/http reads the environment once. It is not used for loopback.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"HTTP_PROXY": "http://" + namedProxy, "HTTPS_PROXY": "http://" + namedProxy, "NO_PROXY": "", "no_proxy": ""} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func forwardTo(address string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: address}) },
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, 0),
	}
}

// buffered reads a whole request before it passes it on.
func buffered(pass func(w http.ResponseWriter, r *http.Request, body []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			pass(w, r, body)
		}
	}
}

// reverseProxy buffers, limits bodies and has a path prefix. It gives host and path.
func reverseProxy(t *testing.T, f *far, maxBody int) string {
	forward := http.StripPrefix("/apps/ferry", forwardTo(f.address))
	return serve(t, buffered(func(w http.ResponseWriter, r *http.Request, body []byte) {
		if len(body) > maxBody {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		forward.ServeHTTP(w, r)
	})) + "/apps/ferry"
}

func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.Read(b) // it never fails
	return string(b)
}

func TestAMessageLargerThanAProxyTakesGoesInParts(t *testing.T) {
	t.Parallel()
	for _, maxBody := range []int{1_000_000, 20_000} {
		f, want := newFar(t), []string{"before", noise(3 << 20), "after"}
		near := newNear(t)
		near.publish(orders, want...)
		near.bridge("queue:orders", "ferry://"+reverseProxy(t, f, maxBody)+"?queue=orders").awaitForwarded(3)
		if !slices.Equal(f.bodies(queues.Selection{From: orders}), want) {
			t.Errorf("through a proxy that takes %d bytes, the messages did not arrive as they were sent", maxBody)
		}
	}
}

func TestAProxyThatTakesAlmostNothingIsAClearWait(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	target := openTarget(t, New(Options{}), newLink(t, "ferry://"+reverseProxy(t, f, 1000)+"?queue=orders"))
	first, second := target.Send(bounded(t), numbered(1, noise(2000))), target.Send(bounded(t), numbered(2, "small"))
	for _, report := range []adapters.Report{first(), second()} {
		wantWords(t, report.Err, "413", "raise the proxy's limit")
		if errors.Is(report.Err, adapters.ErrSplit) || report.Results[0].Outcome != adapters.TryLater {
			t.Errorf("it must wait, and not be tried again at once: %+v", report)
		}
	}
	if got := f.bodies(queues.Selection{From: orders}); got != nil {
		t.Errorf("%q passed the message before it", got)
	}
}

func TestASendThatAProxyRepeatsLandsOnce(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	forward := forwardTo(f.address)
	address := serve(t, buffered(func(w http.ResponseWriter, r *http.Request, body []byte) {
		if strings.Contains(r.URL.Path, "/send/") {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		forward.ServeHTTP(w, r)
	}))
	report := openTarget(t, New(Options{}), newLink(t, "ferry://"+address+"?queue=orders")).Send(bounded(t), numbered(1, "once"))()
	wantWords(t, report.Err, "arrived twice")
	if got := f.bodies(queues.Selection{From: orders}); len(got) != 1 || report.Results[0].Outcome != adapters.Unknown {
		t.Errorf("%q arrived, and the report is %+v", got, report)
	}
}

func TestSendsThatOvertakeEachOtherLandInOrder(t *testing.T) {
	t.Parallel()
	f, overtaken := newFar(t), make(chan struct{})
	address := serve(t, buffered(func(w http.ResponseWriter, r *http.Request, body []byte) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/send/2"):
			<-overtaken
		case strings.HasSuffix(r.URL.Path, "/send/3"):
			r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), onRead(sync.OnceFunc(func() { close(overtaken) }))))
		}
		f.ServeHTTP(w, r)
	}))
	target := openTarget(t, New(Options{}), newLink(t, "ferry://"+address+"?queue=orders"))
	first, second := target.Send(bounded(t), numbered(1, "a")), target.Send(bounded(t), numbered(2, "b"))
	must(t, errors.Join(first().Err, second().Err))
	if got := f.bodies(queues.Selection{From: orders}); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

// onRead is an empty reader that tells when it is read.
type onRead func()

func (tell onRead) Read([]byte) (int, error) {
	tell()
	return 0, io.EOF
}

func TestABatchThatAProxyAltersIsNotStored(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	address := serve(t, buffered(func(w http.ResponseWriter, r *http.Request, body []byte) {
		if strings.Contains(r.URL.Path, "/send/") {
			body[len(body)-1]++
		}
		f.ServeHTTP(w, r)
	}))
	report := openTarget(t, New(Options{}), newLink(t, "ferry://"+address+"?queue=orders")).Send(bounded(t), numbered(1, "a"))()
	wantWords(t, report.Err, "damaged")
	if got := f.bodies(queues.Selection{From: orders}); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestTheEnvironmentsProxyCarriesTheLink(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	secure, trust := serveTLS(t, f, tls.NoClientCert)
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			tunnel(w, secure)
		} else {
			forwardTo(f.address).ServeHTTP(w, r)
		}
	}))
	a := New(Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != namedProxy {
			return nil, fmt.Errorf("%s was dialled, not the proxy", address)
		}
		return new(net.Dialer).DialContext(ctx, network, proxy)
	}})
	// The certificate is for localhost, which net/http keeps from a proxy only in lower case.
	tunnelled := newLink(t, "ferrys://LOCALHOST?queue=orders")
	tunnelled.Endpoint.TLS.CA = trust.CA
	must(t, openTarget(t, a, tunnelled).Send(bounded(t), numbered(1, "there and back"))().Err)
	if got := bodiesOf(receive(t, openSource(t, a, newLink(t, "ferry://far.invalid?queue=orders"))).Messages); !slices.Equal(got, []string{"there and back"}) {
		t.Errorf("got %q", got)
	}
}

func tunnel(w http.ResponseWriter, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func serveTLS(t *testing.T, f *far, clients tls.ClientAuthType) (address string, certs testnet.Certs) {
	certs, err := testnet.WriteCerts(t.TempDir())
	must(t, err)
	server := unstarted(t, f)
	server.TLS, err = adapters.TLS(certs).Config("")
	must(t, err)
	server.TLS.ClientAuth, server.TLS.ClientCAs = clients, server.TLS.RootCAs
	server.StartTLS()
	return server.Listener.Addr().String(), certs
}
