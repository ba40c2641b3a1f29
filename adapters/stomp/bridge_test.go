package stomp

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/qos"
)

// bridge starts one on a new store.
func (r *rig) bridge(from, to string, change func(*engine.Config)) *engine.Bridge {
	r.t.Helper()
	store, err := sqlite.OpenDB(r.t.TempDir(), sqlite.Options{Name: "test"})
	r.must(err)
	bridges, err := engine.NewEngine(store, engine.Options{
		Adapters: map[string]adapters.Adapter{"stomp": New(Options{})}, Logger: slog.New(slog.DiscardHandler),
	})
	r.must(err)
	r.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), time.Minute)
		defer cancel()
		bridges.Stop(ctx, engine.DrainInFlight)
		r.must(store.Close())
	})
	config := engine.Defaults()
	config.Name, config.Source, config.Target = "b", parse(r.t, r.URL(from)), parse(r.t, r.URL(to))
	change(&config)
	b, err := bridges.Add(config)
	r.must(err)
	return b
}

func (r *rig) awaitEnd(b *engine.Bridge) {
	r.t.Helper()
	select {
	case <-b.Done():
	case <-r.ctx.Done():
		r.t.Fatalf("the bridge has not ended: %+v", b.Status())
	}
}

func TestUntilEmptyEndsWhenAllHasMoved(t *testing.T) {
	for name, change := range map[string]func(*engine.Config){
		"by default":        func(*engine.Config) {},
		"at most once":      func(c *engine.Config) { c.QoS = qos.AtMostOnce },
		"a batch at a time": func(c *engine.Config) { c.Async, c.Batch.Size = false, 7 },
		"with few bytes":    func(c *engine.Config) { c.Batch.Bytes = 16 << 10 },
		"with a selector":   func(c *engine.Config) { c.Selector, c.Batch.Size = "JMSPriority = 4", 7 },
	} {
		for _, kind := range []string{"queue", "topic"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				r, from, to := newRig(t), activemqpeer.Name("from"), activemqpeer.Name("to")
				link := r.link(kind + "=" + from)
				r.must(r.source(link).Close())
				bodies := numbers(100)
				for i := range bodies {
					bodies[i] += strings.Repeat(".", 2<<10)
				}
				r.Publish(t, "/"+kind+"/"+from, bodies...)
				b := r.bridge(kind+"="+from, "queue="+to, func(c *engine.Config) {
					c.UntilEmpty, c.Subscription = true, link.Subscription
					change(c)
				})
				r.awaitEnd(b)
				r.wantBodies(r.Bodies(t, to), bodies)
			})
		}
	}
}
