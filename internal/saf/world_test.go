package saf_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/memstore"
)

var (
	out    = queues.Queue("out")
	spare  = queues.Queue("spare")
	orders = queues.Queue("orders")
	quiet  = slog.New(slog.DiscardHandler)
)

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// site is a broker on a disk that outlives it.
type site struct {
	disk    *memstore.Disk
	backend *memstore.Store
	store   *store.DB
	broker  *queues.Broker
}

// world is a shop whose imported destination "out" goes to "orders" at an office.
type world struct {
	t            tester
	shop, office site
	config       saf.Config
	undeclared   bool
	officeQueue  queues.Settings
	instance     store.Usage
	engine       *engine.Engine
	agent        *saf.Agent
	// down refuses connections and sends; deaf lets a send land and loses its answer.
	down, deaf atomic.Bool
	opens      atomic.Int64
}

func newWorld(t tester, change func(*world)) *world {
	w := &world{t: t, config: saf.Defaults(), officeQueue: queues.Defaults(), instance: store.Usage{Messages: 1 << 20, Bytes: 1 << 30}}
	w.shop.disk, w.office.disk = memstore.NewDisk(), memstore.NewDisk()
	w.config.Name, w.config.Target = out.Name, adapters.Endpoint{Scheme: "far", Hosts: []string{"office"}}
	if change != nil {
		change(w)
	}
	w.openOffice()
	w.start()
	return w
}

func run(t *testing.T, change func(*world), test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, change)
		defer w.close()
		test(w)
	})
}

func (w *world) open(s *site, quota store.Usage, destinations map[queues.Destination]queues.Settings) {
	s.backend = s.disk.Open()
	db, err := store.New(s.backend, "test", store.Limits{Quota: quota})
	w.must(err)
	s.store = db
	s.broker, err = queues.Open(s.store, queues.Options{Destinations: destinations, Logger: quiet})
	w.must(err)
}

func (w *world) openOffice() {
	w.open(&w.office, store.Usage{Messages: 1 << 20, Bytes: 1 << 30}, map[queues.Destination]queues.Settings{orders: w.officeQueue})
}

func (w *world) start() {
	destinations := map[queues.Destination]queues.Settings{spare: queues.Defaults()}
	if !w.undeclared {
		destinations[out] = w.config.Queue
	}
	w.open(&w.shop, w.instance, destinations)
	var err error
	own := localend.New(provider.Of(w.shop.broker))
	w.engine, err = engine.NewEngine(w.shop.store, engine.Options{Logger: quiet, Adapters: map[string]adapters.Adapter{
		"queue": own, "topic": own, "far": far{localend.ForRemote(provider.Of(w.office.broker)), w},
	}})
	w.must(err)
	w.agent, err = saf.NewAgent(w.shop.store, provider.Of(w.shop.broker), w.engine)
	w.must(err)
	if !w.undeclared {
		w.must(w.agent.Add(w.config))
	}
	synctest.Wait()
}

// kill lets nothing more reach the shop's disk.
func (w *world) kill() {
	_ = w.shop.backend.Close()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	w.engine.Stop(ctx, engine.DrainInFlight)
	_ = w.shop.broker.Close()
}

func (w *world) restart() {
	time.Sleep(time.Second)
	w.kill()
	w.start()
}

func (w *world) close() {
	w.kill()
	_ = w.office.broker.Close()
}

// far is the office's broker behind a link that can fail.
type far struct {
	adapters.Adapter
	w *world
}

var errDown = errors.New("the link is down")

func toOrders(link adapters.Link) adapters.Link {
	link.Endpoint = adapters.Endpoint{Scheme: "queue", Path: orders.Name}
	return link
}

func (f far) DescribeTarget(link adapters.Link) (adapters.TargetCaps, error) {
	return f.Adapter.DescribeTarget(toOrders(link))
}

func (f far) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	if f.w.opens.Add(1); f.w.down.Load() {
		return nil, errDown
	}
	target, err := f.Adapter.OpenTarget(ctx, toOrders(link))
	return &farTarget{Target: target, w: f.w}, err
}

type farTarget struct {
	adapters.Target
	w      *world
	broken bool
}

func (t *farTarget) Send(ctx context.Context, items []adapters.Item) func() adapters.Report {
	if t.broken = t.broken || t.w.down.Load(); t.broken {
		results := make([]adapters.Result, len(items))
		for i := range results {
			results[i].Outcome = adapters.TryLater
		}
		return func() adapters.Report { return adapters.Report{Results: results, Err: errDown} }
	}
	wait := t.Target.Send(ctx, items)
	if !t.w.deaf.Swap(false) {
		return wait
	}
	t.w.down.Store(true)
	t.broken = true
	return func() adapters.Report {
		wait()
		return adapters.Report{Err: errDown}
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w *world) equal(what string, want, got any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) trySend(messages ...message.Message) error {
	s, err := w.shop.broker.NewSession(queues.SessionOptions{})
	w.must(err)
	defer s.Close()
	return s.Send(context.Background(), out, messages...)
}

// send sends each word by itself, and lets the bridge do what it can with it.
func (w *world) send(words string) {
	w.t.Helper()
	for word := range strings.FieldsSeq(words) {
		w.must(w.trySend(message.Message{Body: []byte(word), Transient: strings.HasPrefix(word, "~")}))
		synctest.Wait()
	}
}

// holds checks a queue once every retry has had its turn.
func (w *world) holds(s *site, d queues.Destination, words string) {
	w.t.Helper()
	time.Sleep(w.config.Retry.Max)
	var got []string
	for m, err := range s.broker.Browse(context.Background(), queues.Selection{From: d}, 0) {
		w.must(err)
		got = append(got, string(m.Body))
	}
	w.equal(d.String(), strings.Fields(words), got)
}

func (w *world) status() saf.Status {
	w.t.Helper()
	synctest.Wait()
	s, err := w.agent.Status(out.Name)
	w.must(err)
	return s
}

func (w *world) letters() (all []string) {
	w.must(deadletter.Scan(w.shop.store, "", func(l deadletter.Letter) bool {
		all = append(all, fmt.Sprintf("%s %s", l.Reason, l.Message.Body))
		return true
	}))
	return all
}
