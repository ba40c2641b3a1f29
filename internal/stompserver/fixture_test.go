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

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/access"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/stomp"
	"github.com/ferry/ferry/internal/testnet"
	"github.com/ferry/ferry/storage"
)

const patience = time.Minute

// setup is what a test may change of a fixture.
type setup struct {
	limits
	// queue has the settings of every queue.
	queue broker.Settings
	users []access.User
	wrap  func(net.Listener) net.Listener
	hub   func(hub.Broker) hub.Broker
	log   slog.Handler
}

type fixture struct {
	t       *testing.T
	broker  *broker.Broker
	users   *access.Users
	address string
	stop    func()
}

func start(t *testing.T, changes ...func(*setup)) *fixture {
	t.Helper()
	s := setup{limits: defaultLimits, queue: broker.Defaults(), wrap: func(l net.Listener) net.Listener { return l }}
	s.hub, s.log = func(b hub.Broker) hub.Broker { return b }, slog.DiscardHandler
	for _, change := range changes {
		change(&s)
	}
	log := slog.New(s.log)
	store, err := storage.Open(t.TempDir(), storage.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	b, err := broker.Open(store, broker.Options{AutoCreate: true, QueueDefaults: &s.queue, Logger: log})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	f := &fixture{t: t, broker: b, users: access.NewUsers(s.users, log), address: testnet.Address(testnet.Ports(t))}
	listener, err := net.Listen("tcp", f.address)
	must(t, err)
	f.stop = serve(s.wrap(listener), s.hub(hub.Of(b)), func() map[broker.Selection]string { return nil }, f.users, log, s.limits)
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
	for m, err := range f.broker.Browse(f.t.Context(), broker.Selection{From: broker.Queue("q")}, 0) {
		if !errors.Is(err, broker.ErrNotFound) {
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

type client struct {
	t    *testing.T
	conn net.Conn
	in   *stomp.Reader
	// early are the messages that came before an answer.
	early []*stomp.Frame
}

func (f *fixture) dial() *client {
	conn, err := net.Dial("tcp", f.address)
	must(f.t, err)
	return newClient(f.t, conn)
}

func newClient(t *testing.T, conn net.Conn) *client {
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &client{t: t, conn: conn, in: stomp.NewReader(conn, frameLimits)}
}

func (f *fixture) connect(headers ...string) *client {
	f.t.Helper()
	c := f.dial()
	c.post("CONNECT "+strings.Join(append(headers, "accept-version:1.2"), " "), "")
	c.expect("CONNECTED")
	return c
}

func (c *client) raw(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, text)
	must(c.t, err)
}

// post takes a head with spaces between its lines.
func (c *client) post(head, body string) {
	c.t.Helper()
	c.raw(strings.Join(strings.Fields(head), "\n") + "\n\n" + body + "\x00")
}

func (c *client) expect(command string) *stomp.Frame {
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

func (c *client) do(head, body string) {
	c.t.Helper()
	c.post(head+" receipt:r", body)
	c.expect("RECEIPT")
}

func (c *client) refused(head, body, words string) {
	c.t.Helper()
	c.post(head+" receipt:r", body)
	if f := c.expectError(words); f.Get("receipt-id") != "r" {
		c.t.Fatalf("the ERROR has no receipt-id: %v", f.Headers)
	}
}

func (c *client) expectError(words string) *stomp.Frame {
	c.t.Helper()
	f := c.expect("ERROR")
	if !strings.Contains(f.Get("message"), words) {
		c.t.Fatalf("the ERROR says %q, want %q in it", f.Get("message"), words)
	}
	return f
}

func (c *client) expectEnd() {
	c.t.Helper()
	if f, err := c.in.Read(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %v and %v, want the end", f, err)
	}
}

func (c *client) receive(body string) *stomp.Frame {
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
