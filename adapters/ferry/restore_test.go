package ferry

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
)

// near is the Ferry that dials. Nobody calls its handler.
type near struct{ *far }

func newNear(t *testing.T) near { return near{newFar(t)} }

// running is a bridge with an engine of its own.
type running struct {
	*engine.Bridge
	t    *testing.T
	stop func()
}

func (n near) bridge(source, target string) running {
	bridges, err := engine.NewEngine(n.store, engine.Options{Logger: quiet, Adapters: map[string]adapters.Adapter{
		"ferry": New(Options{}), "queue": localend.New(provider.Of(n.broker)),
	}})
	must(n.t, err)
	config := engine.Defaults()
	config.Name, config.Source, config.Target = "orders", endpoint(n.t, source), endpoint(n.t, target)
	config.Reconnect.Min, config.Reconnect.Max = 20*time.Millisecond, 100*time.Millisecond
	b, err := bridges.Add(config)
	must(n.t, err)
	ctx := bounded(n.t)
	stop := sync.OnceFunc(func() { bridges.Stop(ctx, engine.DrainInFlight) })
	n.t.Cleanup(stop)
	return running{b, n.t, stop}
}

func (r running) awaitForwarded(n int64) {
	r.t.Helper()
	await(r.t, "messages to be forwarded", func() bool { s := r.Status(); return s.Forwarded >= n && s.Pending == 0 })
}

func (r running) awaitStranger(words ...string) {
	r.t.Helper()
	await(r.t, "the bridge to be in doubt", func() bool { return r.Doubt() != nil })
	if wantWords(r.t, errors.New(r.Doubt().Why), words...); !r.Doubt().Stranger {
		r.t.Errorf("it is not taken for another store: %+v", r.Doubt())
	}
}

// route is two Ferries with a link that one way or the other moves orders.
type route struct {
	near     near
	far      *far
	from, to *far
	start    func() running
}

func eachWay(t *testing.T, test func(*testing.T, route)) {
	t.Parallel()
	t.Run("pushed", func(t *testing.T) {
		n, f := newNear(t), newFar(t)
		test(t, route{n, f, n.far, f, func() running { return n.bridge("queue:orders", f.url("queue=orders")) }})
	})
	t.Run("pulled", func(t *testing.T) {
		n, f := newNear(t), newFar(t)
		test(t, route{n, f, f, n.far, func() running { return n.bridge(f.url("queue=orders"), "queue:orders") }})
	})
}

// move runs the bridge until it has forwarded one more message.
func (r route) move(body string) {
	r.from.publish(orders, body)
	b := r.start()
	defer b.stop()
	await(b.t, body+" to arrive", func() bool { return slices.Contains(r.arrived(), body) })
}

func (r route) arrived() []string { return r.to.bodies(queues.Selection{From: orders}) }

func TestARestoredFarStoreHoldsTheBridgeUntilAnOperatorDecides(t *testing.T) {
	eachWay(t, func(t *testing.T, r route) {
		r.move("first")
		backup := r.far.backUp()
		r.move("second")
		r.far.moveTo(backup)
		b := r.start()
		b.awaitStranger("gone back from message 2 to 1", "restored")
		r.from.publish(orders, "third")
		must(t, b.Resolve(engine.Resend))
		await(t, "the next message", func() bool { return slices.Contains(r.arrived(), "third") })
	})
}

func TestARestoredNearStoreHoldsTheBridge(t *testing.T) {
	eachWay(t, func(_ *testing.T, r route) {
		r.move("first")
		backup := r.near.backUp()
		r.move("second")
		r.near.moveTo(backup)
		r.start().awaitStranger("never issued")
	})
}

func TestACopyOfTheFarStoreThatFellBehindIsNoticed(t *testing.T) {
	eachWay(t, func(t *testing.T, r route) {
		r.move("first")
		copied := newFar(t, func(f *far) { f.dir = r.far.backUp() })
		r.move("second")
		r.far.address = copied.address
		r.start().awaitStranger("gone back")
	})
}

func TestACopyOfTheNearStoreNeverTakesATurn(t *testing.T) {
	eachWay(t, func(t *testing.T, r route) {
		r.move("first")
		copied := near{newFar(t, func(f *far) { f.dir = r.near.backUp() })}
		original := r.start()
		r.from.publish(orders, "second")
		original.awaitForwarded(2)
		status := original.Status()
		twin := copied.bridge(status.Source, status.Target)
		await(t, "the copy to stand by", func() bool { return twin.Status().State == engine.Standby })
		original.stop()
		twin.awaitStranger("never issued")
	})
}

func TestAReplacedFarStoreIsAWarning(t *testing.T) {
	eachWay(t, func(t *testing.T, r route) {
		r.move("first")
		r.far.moveTo(t.TempDir())
		b := r.start()
		await(t, "the warning", func() bool {
			return slices.ContainsFunc(b.Status().Warnings, func(w engine.Warning) bool { return strings.Contains(w.Text, "another store than before") })
		})
	})
}
