package queues

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/effect"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/internal/store/schema"
)

var (
	orders = Queue("orders")
	errs   = Queue("errors")
	prices = Topic("prices")
)

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// rig is a broker on a disk that outlives it.
type rig struct {
	*Broker
	t       tester
	ctx     context.Context
	disk    *memstore.Disk
	backend *counting
	limits  store.Limits
	options Options
	logged  lockedBuffer
}

// counting counts the rows that are read, and can refuse or delay a write.
type counting struct {
	*memstore.Store
	rows       atomic.Int64
	refuseNext atomic.Bool
	slowNext   atomic.Bool
}

var errRefused = errors.New("the disk refused the write")

func (c *counting) Commit(change store.Change) error {
	if c.slowNext.Swap(false) {
		time.Sleep(time.Second)
	}
	if c.refuseNext.Swap(false) {
		return errRefused
	}
	return c.Store.Commit(change)
}

func (c *counting) Scan(r store.Range, visit func(string, []byte) bool) error {
	return c.Store.Scan(r, func(key string, value []byte) bool {
		c.rows.Add(1)
		return visit(key, value)
	})
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

// newRig declares orders and prices with these settings.
func newRig(t tester, change func(*Settings)) *rig {
	r := &rig{t: t, ctx: context.Background(), disk: memstore.NewDisk(), limits: store.Limits{Quota: store.Usage{Messages: 1 << 20, Bytes: 1 << 30}}}
	settings := Defaults()
	if change != nil {
		change(&settings)
	}
	r.options.Destinations = map[Destination]Settings{prices: settings, errs: Defaults()}
	settings.DropOldest, settings.SubscriptionExpiry = false, 0
	r.options.Destinations[orders] = settings
	r.options.Logger = slog.New(slog.NewTextHandler(&r.logged, nil))
	r.start()
	return r
}

// run gives a test a rig, and a clock that moves only when all is still.
func run(t *testing.T, change func(*Settings), test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, change)
		defer func() { _ = r.Close() }()
		test(r)
	})
}

func (r *rig) start() {
	r.t.Helper()
	r.backend = &counting{Store: r.disk.Open()}
	db, err := store.New(r.backend, "test", r.limits)
	r.must(err)
	r.Broker, err = Open(db, r.options)
	r.must(err)
	synctest.Wait()
}

// crash lets nothing more reach the disk, and starts again.
func (r *rig) crash() {
	r.t.Helper()
	synctest.Wait()
	_ = r.backend.Close()
	_ = r.Close()
	r.start()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) fails(err, kind error, mentions ...string) {
	r.t.Helper()
	if !errors.Is(err, kind) {
		r.t.Fatalf("got %v, want %v", err, kind)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			r.t.Fatalf("%q does not mention %q", err, text)
		}
	}
}

func (r *rig) equal(what string, want, got any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) hasLogged(text string) {
	r.t.Helper()
	synctest.Wait()
	r.logged.mu.Lock()
	defer r.logged.mu.Unlock()
	if !strings.Contains(r.logged.String(), text) {
		r.t.Fatalf("the log lacks %q:\n%s", text, r.logged.String())
	}
}

func (r *rig) session(mode Mode) *Session {
	r.t.Helper()
	s, err := r.NewSession(SessionOptions{Mode: mode})
	r.must(err)
	return s
}

func (r *rig) consumer(mode Mode, from Destination, options ConsumerOptions) *Consumer {
	r.t.Helper()
	c, err := r.session(mode).Consume(from, options)
	r.must(err)
	return c
}

func texts(bodies ...string) (all []message.Message) {
	for _, body := range bodies {
		all = append(all, message.Message{Body: []byte(body)})
	}
	return all
}

func numbers(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(i))
	}
	return all
}

func (r *rig) trySend(to Destination, messages ...message.Message) error {
	s := r.session(AutoAck)
	defer s.Close()
	return s.Send(r.ctx, to, messages...)
}

func (r *rig) send(to Destination, bodies ...string) {
	r.t.Helper()
	r.must(r.trySend(to, texts(bodies...)...))
}

func (r *rig) take(c *Consumer, most int) []Delivery {
	r.t.Helper()
	batch, err := c.ReceiveBatch(r.ctx, Limit{Messages: most})
	r.must(err)
	return batch
}

func bodiesOf(batch []Delivery) (bodies []string) {
	for _, d := range batch {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// expect receives all that is ready.
func (r *rig) expect(c *Consumer, bodies ...string) []Delivery {
	r.t.Helper()
	batch := r.take(c, 10_000)
	r.equal("received", bodies, bodiesOf(batch))
	return batch
}

func (r *rig) browse(s Selection) (bodies []string) {
	r.t.Helper()
	synctest.Wait()
	for m, err := range r.Browse(r.ctx, s, 0) {
		r.must(err)
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func (r *rig) holds(d Destination, bodies ...string) {
	r.t.Helper()
	r.equal(d.String(), bodies, r.browse(Selection{From: d}))
}

func (r *rig) backlog(d Destination) Backlog {
	r.t.Helper()
	synctest.Wait()
	status, err := r.Status(d)
	r.must(err)
	return status.Backlogs[0]
}

// letters gives each dead letter as "reason body".
func (r *rig) letters() (all []string) {
	r.t.Helper()
	synctest.Wait()
	r.must(deadletter.Scan(r.db, "", func(l deadletter.Letter) bool {
		all = append(all, fmt.Sprintf("%s %s", l.Reason, l.Message.Body))
		return true
	}))
	return all
}

func (r *rig) keys(prefixes ...string) (all []string) {
	r.t.Helper()
	synctest.Wait()
	for _, prefix := range prefixes {
		r.must(r.db.Scan(store.Prefix(prefix), func(key string, _ []byte) bool {
			all = append(all, key)
			return true
		}))
	}
	return all
}

func (r *rig) leavesNoRows() {
	r.t.Helper()
	r.equal("rows left", []string{}, r.keys(schema.Message, schema.Unit, schema.Body, schema.Sharers, schema.Timer))
}

// Delete deletes a destination that is not declared and has no consumer, with its
// subscriptions, and says how many messages it held. Without force it refuses one that
// holds any, or is storing one.
func (b *Broker) Delete(name Destination, force bool) (held int64, err error) {
	return b.Drop(context.Background(), Selection{From: name}, func(t effect.Tally) error {
		return MayDelete(name, t, force)
	})
}
