package stompserver

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/wire/stomp"
)

const patience = time.Minute

// setup is what a test may change of a fixture.
type setup struct {
	limits
	budget *budget.Budget
	// queue has the settings of every queue.
	queue queues.Settings
	users []access.User
	wrap  func(net.Listener) net.Listener
	hub   func(provider.Broker) provider.Broker
	log   slog.Handler
}

type fixture struct {
	t       *testing.T
	broker  *queues.Broker
	users   *access.Users
	address string
	stop    func()
}

func start(t *testing.T, changes ...func(*setup)) *fixture {
	t.Helper()
	s := setup{limits: defaultLimits, queue: queues.Defaults(), wrap: func(l net.Listener) net.Listener { return l }}
	s.hub, s.log = func(b provider.Broker) provider.Broker { return b }, slog.DiscardHandler
	for _, change := range changes {
		change(&s)
	}
	log := slog.New(s.log)
	store, err := sqlite.OpenDB(t.TempDir(), sqlite.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	b, err := queues.Open(store, queues.Options{AutoCreate: true, QueueDefaults: &s.queue, Logger: log})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	f := &fixture{t: t, broker: b, users: access.NewUsers(s.users, log), address: testnet.Address(testnet.Ports(t))}
	listener, err := net.Listen("tcp", f.address)
	must(t, err)
	f.stop = serve(s.wrap(listener), client.Options{Broker: s.hub(provider.Of(b)), Users: f.users, Budget: s.budget, Log: log}, s.limits)
	t.Cleanup(f.stop)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bodies are those that queue q holds.
func (f *fixture) bodies() (bodies []string) {
	for m, err := range f.broker.Browse(f.t.Context(), queues.Selection{From: queues.Queue("q")}, 0) {
		if !errors.Is(err, queues.ErrNotFound) {
			must(f.t, err)
			bodies = append(bodies, string(m.Body))
		}
	}
	return bodies
}

func (f *fixture) expectStored(want ...string) {
	f.t.Helper()
	if got := f.bodies(); !slices.Equal(got, want) {
		f.t.Fatalf("the queue holds %.40q, want %.40q", got, want)
	}
}

type peer struct {
	t    *testing.T
	conn net.Conn
	in   *stomp.Reader
	// early are the messages that came before an answer.
	early []*stomp.Frame
}

func (f *fixture) dial() *peer {
	conn, err := net.Dial("tcp", f.address)
	must(f.t, err)
	return newPeer(f.t, conn)
}

func newPeer(t *testing.T, conn net.Conn) *peer {
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &peer{t: t, conn: conn, in: stomp.NewReader(conn, frameLimits)}
}

func (f *fixture) connect(headers ...string) *peer {
	f.t.Helper()
	c := f.dial()
	c.post("CONNECT "+strings.Join(append(headers, "accept-version:1.2"), " "), "")
	c.expect("CONNECTED")
	return c
}

func (c *peer) raw(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, text)
	must(c.t, err)
}

// post takes a head with spaces between its lines.
func (c *peer) post(head, body string) {
	c.t.Helper()
	c.raw(strings.Join(strings.Fields(head), "\n") + "\n\n" + body + "\x00")
}

func (c *peer) expect(command string) *stomp.Frame {
	c.t.Helper()
	if command == "MESSAGE" && len(c.early) > 0 {
		f := c.early[0]
		c.early = c.early[1:]
		return f
	}
	for {
		f, err := c.in.Read()
		must(c.t, err)
		if f.Command == command {
			return f
		}
		if f.Command != "MESSAGE" {
			c.t.Fatalf("got %s %v, want %s", f.Command, f.Headers, command)
		}
		c.early = append(c.early, f)
	}
}

func (c *peer) do(head, body string) {
	c.t.Helper()
	c.post(head+" receipt:r", body)
	c.expect("RECEIPT")
}

func (c *peer) refused(head, body, words string) {
	c.t.Helper()
	c.post(head+" receipt:r", body)
	if f := c.expectError(words); f.Get("receipt-id") != "r" {
		c.t.Fatalf("the ERROR has no receipt-id: %v", f.Headers)
	}
}

func (c *peer) expectError(words string) *stomp.Frame {
	c.t.Helper()
	f := c.expect("ERROR")
	if !strings.Contains(f.Get("message"), words) {
		c.t.Fatalf("the ERROR says %q, want %q in it", f.Get("message"), words)
	}
	return f
}

func (c *peer) expectEnd() {
	c.t.Helper()
	if f, err := c.in.Read(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %v and %v, want the end", f, err)
	}
}

func (c *peer) receive(body string) *stomp.Frame {
	c.t.Helper()
	f := c.expect("MESSAGE")
	if string(f.Body) != body {
		c.t.Fatalf("got %.40q, want %.40q", f.Body, body)
	}
	return f
}

const (
	send      = "SEND destination:/queue/q"
	subscribe = "SUBSCRIBE id:s destination:/queue/q ack:client-individual"
)
