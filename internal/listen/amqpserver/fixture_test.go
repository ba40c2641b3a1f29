package amqpserver

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/wire/amqp"
)

const patience = time.Minute

// setup is what a test may change of a fixture.
type setup struct {
	limits
	budget *budget.Budget
	// queue has the settings of every queue.
	queue queues.Settings
}

type fixture struct {
	t       *testing.T
	ctx     context.Context
	broker  *queues.Broker
	db      *store.DB
	address string
	stop    func()
}

func start(t *testing.T, changes ...func(*setup)) *fixture {
	t.Helper()
	s := setup{limits: defaultLimits(), queue: queues.Defaults(), budget: budget.New(budget.Default)}
	for _, change := range changes {
		change(&s)
	}
	log := slog.New(slog.DiscardHandler)
	db, err := sqlite.OpenDB(t.TempDir(), sqlite.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	b, err := queues.Open(db, queues.Options{AutoCreate: true, QueueDefaults: &s.queue, Logger: log})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, broker: b, db: db, address: testnet.Address(testnet.Ports(t))}
	listener, err := net.Listen("tcp", f.address)
	must(t, err)
	f.stop = serve(listener, client.Options{Broker: provider.Of(b), Users: access.NewUsers(nil, log), Budget: s.budget, Log: log}, s.limits)
	t.Cleanup(func() {
		if f.stop(); s.budget.Lent() != 0 {
			t.Errorf("%d bytes of the budget have not come back", s.budget.Lent())
		}
	})
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectStored looks into queue q.
func (f *fixture) expectStored(want ...string) {
	f.t.Helper()
	var got []string
	for m, err := range f.broker.Browse(f.ctx, queues.Selection{From: queues.Queue("q")}, 0) {
		if !errors.Is(err, queues.ErrNotFound) {
			must(f.t, err)
			got = append(got, string(m.Body))
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the queue holds %.40q, want %.40q", got, want)
	}
}

func (f *fixture) deadLetters() (stored []string) {
	must(f.t, f.db.Scan(store.Prefix("dead/"), func(_ string, value []byte) bool {
		stored = append(stored, string(value))
		return true
	}))
	return stored
}

// connect uses a library that is not Ferry's.
func (f *fixture) connect(options *goamqp.ConnOptions) *goamqp.Conn {
	f.t.Helper()
	conn, err := goamqp.Dial(f.ctx, "amqp://"+f.address, options)
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f *fixture) session(conn *goamqp.Conn) *goamqp.Session {
	f.t.Helper()
	s, err := conn.NewSession(f.ctx, nil)
	must(f.t, err)
	return s
}

func (f *fixture) send(s *goamqp.Session, to string, bodies ...string) {
	f.t.Helper()
	sender, err := s.NewSender(f.ctx, to, nil)
	must(f.t, err)
	for _, body := range bodies {
		must(f.t, sender.Send(f.ctx, goamqp.NewMessage([]byte(body)), nil))
	}
	must(f.t, sender.Close(f.ctx))
}

func (f *fixture) receiver(s *goamqp.Session, from string, options *goamqp.ReceiverOptions) *goamqp.Receiver {
	f.t.Helper()
	r, err := s.NewReceiver(f.ctx, from, options)
	must(f.t, err)
	return r
}

func (f *fixture) expect(r *goamqp.Receiver, body string, earlierDeliveries uint32) *goamqp.Message {
	f.t.Helper()
	m, err := r.Receive(f.ctx, nil)
	must(f.t, err)
	if string(m.GetData()) != body || m.Header.DeliveryCount != earlierDeliveries {
		f.t.Fatalf("got %.40q after %d deliveries, want %.40q after %d", m.GetData(), m.Header.DeliveryCount, body, earlierDeliveries)
	}
	return m
}

// peer writes frames that no library would.
type peer struct {
	t    *testing.T
	conn net.Conn
	sent uint32
}

// dial has begun a session on channel 0, with this window.
func (f *fixture) dial(window uint32) *peer {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.address)
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(patience)))
	p := &peer{t: f.t, conn: conn}
	p.raw([]byte(amqp.Header))
	p.post(&amqp.Open{MaxFrameSize: amqp.MinFrameSize}, &amqp.Begin{IncomingWindow: window})
	_, err = io.ReadFull(conn, make([]byte, len(amqp.Header)))
	must(f.t, err)
	next[*amqp.Begin](p)
	return p
}

func (p *peer) raw(bytes []byte) {
	p.t.Helper()
	_, err := p.conn.Write(bytes)
	must(p.t, err)
}

func (p *peer) post(bodies ...amqp.Composite) {
	p.t.Helper()
	for _, body := range bodies {
		p.raw(amqp.AppendFrame(nil, 0, body, 0))
	}
}

func (p *peer) transfer(t amqp.Transfer, payload []byte) {
	p.t.Helper()
	t.DeliveryID, p.sent = new(p.sent), p.sent+1
	p.raw(append(amqp.AppendFrame(nil, 0, &t, len(payload)), payload...))
}

func (p *peer) receive(handle uint32, from string, settles uint8, window uint32) {
	p.t.Helper()
	p.post(&amqp.Attach{Name: from, Handle: handle, Receiver: true, SenderSettles: &settles, Source: &amqp.Source{Address: from}},
		&amqp.Flow{IncomingWindow: window, Handle: &handle, LinkCredit: new(uint32(10))})
}

// data is a message with a short body.
func data(body string) []byte { return append([]byte{0, 0x53, 0x75, 0xa0, byte(len(body))}, body...) }

var toQ = &amqp.Attach{Name: "p", Target: &amqp.Target{Address: "q"}}

// next passes over frames of other kinds.
func next[T amqp.Composite](p *peer) T {
	p.t.Helper()
	for {
		f, err := amqp.ReadFrame(p.conn, amqp.MinFrameSize)
		must(p.t, err)
		if body, is := f.Body.(T); is {
			return body
		}
	}
}

func expectCause(t *testing.T, err *amqp.Error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Description, cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
}
