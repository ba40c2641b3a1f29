package ferry

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/listen/linkserver"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testnet"
)

// patience only ends a test that hangs.
const patience = time.Minute

var (
	orders = queues.Queue("orders")
	prices = queues.Topic("prices")
	quiet  = slog.New(slog.DiscardHandler)
)

// far is the other Ferry: a broker and the link's handler, which can be restarted.
type far struct {
	t            *testing.T
	dir, address string
	destinations map[queues.Destination]queues.Settings
	users        []access.User

	store   *store.DB
	broker  *queues.Broker
	handler atomic.Pointer[linkserver.Handler]
}

func newFar(t *testing.T, adjust ...func(*far)) *far {
	f := &far{t: t, dir: t.TempDir(), destinations: map[queues.Destination]queues.Settings{orders: queues.Defaults(), prices: queues.Defaults()}}
	for _, change := range adjust {
		change(f)
	}
	f.start()
	f.address = serve(t, f)
	t.Cleanup(f.stop)
	return f
}

func withSettings(change func(*queues.Settings)) func(*far) {
	return func(f *far) {
		for d, settings := range f.destinations {
			change(&settings)
			f.destinations[d] = settings
		}
	}
}

func (f *far) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.handler.Load().ServeHTTP(w, r) }

func (f *far) start() {
	var err error
	f.store, err = sqlite.OpenDB(f.dir, sqlite.Options{Name: "far"})
	must(f.t, err)
	f.broker, err = queues.Open(f.store, queues.Options{Destinations: f.destinations, Logger: quiet})
	must(f.t, err)
	f.handler.Store(linkserver.New(client.Options{Broker: provider.Of(f.broker), Users: access.NewUsers(f.users, quiet), Log: quiet}, ""))
}

func (f *far) stop() {
	f.handler.Load().Close()
	must(f.t, errors.Join(f.broker.Close(), f.store.Close()))
}

// moveTo restarts on another store.
func (f *far) moveTo(dir string) {
	f.stop()
	f.dir = dir
	f.start()
}

func (f *far) backUp() string {
	f.stop()
	defer f.start()
	return copyOf(f.t, f.dir)
}

func copyOf(t *testing.T, dir string) string {
	copied := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func (f *far) session(options queues.SessionOptions) *queues.Session {
	s, err := f.broker.NewSession(options)
	must(f.t, err)
	return s
}

func (f *far) publish(to queues.Destination, bodies ...string) {
	messages := make([]message.Message, len(bodies))
	for i, body := range bodies {
		messages[i].Body = []byte(body)
	}
	f.send(to, messages...)
}

func (f *far) send(to queues.Destination, messages ...message.Message) {
	s := f.session(queues.SessionOptions{})
	defer s.Close()
	must(f.t, s.Send(f.t.Context(), to, messages...))
}

func (f *far) messages(from queues.Selection) (all []message.Message) {
	for m, err := range f.broker.Browse(f.t.Context(), from, 0) {
		must(f.t, err)
		all = append(all, m.Message)
	}
	return all
}

func (f *far) bodies(from queues.Selection) []string { return bodiesOf(f.messages(from)) }

func bodiesOf(messages []message.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func (f *far) url(query string) string { return "ferry://" + f.address + "?" + query }

func unstarted(t *testing.T, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", testnet.Address(testnet.Ports(t)))
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func serve(t *testing.T, handler http.Handler) (address string) {
	server := unstarted(t, handler)
	server.Start()
	return server.Listener.Addr().String()
}

func endpoint(t *testing.T, url string) adapters.Endpoint {
	e, err := adapters.ParseEndpoint(url)
	must(t, err)
	return e
}

func newLink(t *testing.T, url string) adapters.Link {
	const name = "ferry.near.orders"
	return adapters.Link{
		Endpoint: endpoint(t, url), Name: name, Subscription: name, Durable: true, Timeout: patience,
		Warn: func(text string) { t.Error("warning:", text) },
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func openTarget(t *testing.T, a adapters.Adapter, l adapters.Link) adapters.Target {
	t.Helper()
	target, err := a.OpenTarget(bounded(t), l)
	must(t, err)
	t.Cleanup(func() { _ = target.Close() })
	_, err = target.Recover(bounded(t), adapters.Checkpoint{})
	must(t, err)
	return target
}

func openSource(t *testing.T, a adapters.Adapter, l adapters.Link) adapters.Source {
	t.Helper()
	source, err := a.OpenSource(bounded(t), l)
	must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	_, err = source.Recover(bounded(t), adapters.Checkpoint{})
	must(t, err)
	return source
}

func receive(t *testing.T, source adapters.Source) adapters.Delivery {
	t.Helper()
	delivery, err := source.Receive(bounded(t), adapters.Limit{Messages: 100, Bytes: 1 << 20})
	must(t, err)
	return delivery
}

// numbered gives bodies marks, from the first on.
func numbered(first uint64, bodies ...string) (items []adapters.Item) {
	for i, body := range bodies {
		items = append(items, adapters.Item{Mark: adapters.Mark{Run: 7, Number: first + uint64(i)}, Message: &message.Message{Body: []byte(body)}})
	}
	return items
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("want an error with %q, got: %v", word, err)
		}
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}
