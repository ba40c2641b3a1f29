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
	"github.com/ferry/ferry/adapters/local"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/hub"
	"github.com/ferry/ferry/internal/localend"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memory"
	"github.com/ferry/ferry/saf"
	"github.com/ferry/ferry/storage"
)

var (
	out    = broker.Queue("out")
	spare  = broker.Queue("spare")
	orders = broker.Queue("orders")
	quiet  = slog.New(slog.DiscardHandler)
)

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// site is a broker on a disk that outlives it.
type site struct {
	disk    *memory.Disk
	backend *memory.Store
	store   *storage.Store
	broker  *broker.Broker
}

// world is a shop whose imported destination "out" goes to "orders" at an office.
type world struct {
	t            tester
	shop, office site
	config       saf.Config
	undeclared   bool
	officeQueue  broker.Settings
	instance     store.Usage
	engine       *bridge.Engine
	agent        *saf.Agent
	// down refuses connections and sends; deaf lets a send land and loses its answer.
	down, deaf atomic.Bool
	opens      atomic.Int64
}

func newWorld(t tester, change func(*world)) *world {
	w := &world{t: t, config: saf.Defaults(), officeQueue: broker.Defaults(), instance: store.Usage{Messages: 1 << 20, Bytes: 1 << 30}}
	w.shop.disk, w.office.disk = memory.NewDisk(), memory.NewDisk()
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

func (w *world) open(s *site, quota store.Usage, destinations map[broker.Destination]broker.Settings) {
	s.backend = s.disk.Open()
	db, err := store.New(s.backend, "test", store.Limits{Quota: quota})
	w.must(err)
	s.store = (*storage.Store)(db)
	s.broker, err = broker.Open(s.store, broker.Options{Destinations: destinations, Logger: quiet})
	w.must(err)
}

func (w *world) openOffice() {
	w.open(&w.office, store.Usage{Messages: 1 << 20, Bytes: 1 << 30}, map[broker.Destination]broker.Settings{orders: w.officeQueue})
}

func (w *world) start() {
	destinations := map[broker.Destination]broker.Settings{spare: broker.Defaults()}
	if !w.undeclared {
		destinations[out] = w.config.Queue
	}
	w.open(&w.shop, w.instance, destinations)
	var err error
	own := local.New(local.Options{Broker: w.shop.broker})
	w.engine, err = bridge.NewEngine(w.shop.store, bridge.Options{Logger: quiet, Adapters: map[string]adapters.Adapter{
		"queue": own, "topic": own, "far": far{localend.ForRemote(hub.Of(w.office.broker)), w},
	}})
	w.must(err)
	w.agent, err = saf.NewAgent(w.shop.store, w.shop.broker, w.engine)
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
	w.engine.Stop(ctx, bridge.DrainInFlight)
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
	s, err := w.shop.broker.NewSession(broker.SessionOptions{})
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
func (w *world) holds(s *site, d broker.Destination, words string) {
	w.t.Helper()
	time.Sleep(w.config.Retry.Max)
	var got []string
	for m, err := range s.broker.Browse(context.Background(), broker.Selection{From: d}, 0) {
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
	w.must(deadletter.Scan((*store.DB)(w.shop.store), "", func(l deadletter.Letter) bool {
		all = append(all, fmt.Sprintf("%s %s", l.Reason, l.Message.Body))
		return true
	}))
	return all
}
