package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/memstore"
)

// world is two model brokers and a disk, on synctest's clock.
type world struct {
	t              *testing.T
	source, target *broker
	disk           *memstore.Disk
	config         engine.Config
	limits         store.Limits
	options        engine.Options
	// lanes are the bridge's beside the first, and more their adapters.
	lanes []engine.Config
	more  map[string]adapters.Adapter
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, source: newBroker(), target: newBroker(), disk: memstore.NewDisk(), config: engine.Defaults()}
		w.limits.Quota = store.Usage{Messages: 1 << 30, Bytes: 1 << 40}
		w.config.Name, w.config.Batch.Size = "orders", 10
		w.config.Source = adapters.Endpoint{Scheme: "from", Hosts: []string{"a"}}
		w.config.Target = adapters.Endpoint{Scheme: "to", Hosts: []string{"b"}}
		test(t, w)
	})
}

// process is one run of Ferry.
type process struct {
	*engine.Bridge
	w              *world
	engine         *engine.Engine
	store          *memstore.Store
	db             *store.DB
	source, target plug
}

// start runs the bridge. Each setUp sees the process just before.
func (w *world) start(setUp ...func(*process)) *process {
	w.t.Helper()
	p := &process{w: w, store: w.disk.Open(), source: plug{w.source, new(bool)}, target: plug{w.target, new(bool)}}
	var err error
	if p.db, err = store.New(p.store, "test", w.limits); err != nil {
		w.t.Fatal(err)
	}
	options := w.options
	options.Adapters = map[string]adapters.Adapter{"from": p.source, "to": p.target}
	maps.Copy(options.Adapters, w.more)
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(w.t.Output(), nil))
	}
	if p.engine, err = engine.NewEngine(p.db, options); err != nil {
		w.t.Fatal(err)
	}
	for _, f := range setUp {
		f(p)
	}
	if p.Bridge, err = p.engine.AddLanes(w.config.Name, append([]engine.Config{w.config}, w.lanes...)...); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(p.kill)
	return p
}

func (p *process) unplug() {
	p.source.set(func() { *p.source.pulled = true })
	p.target.set(func() { *p.target.pulled = true })
}

// kill is kill -9: nothing more reaches the disk or a broker.
func (p *process) kill() {
	_ = p.store.Close()
	p.unplug()
	p.stop(0, engine.DrainInFlight)
}

func (p *process) stop(timeout time.Duration, drain engine.Drain) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	p.engine.Stop(ctx, drain)
}

// settle lets every retry and time-out run its course.
func settle() { time.Sleep(5 * time.Minute) }

// numbered gives the bodies from first up to, and not including, end.
func numbered(first, end int) (bodies []string) {
	for i := first; i < end; i++ {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}

func (w *world) publish(bodies ...string) {
	var messages []message.Message
	for _, body := range bodies {
		messages = append(messages, message.Message{Body: []byte(body)})
	}
	w.source.publish(messages...)
}

func (w *world) wantArrived(want []string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.target.bodies()); diff != "" {
		w.t.Fatalf("the target has (-want +got):\n%s", diff)
	}
}

func (p *process) wantState(state engine.State, waitingFor, detail string) engine.Status {
	p.w.t.Helper()
	s := p.Status()
	if s.State != state || s.WaitingFor != waitingFor || !strings.Contains(s.Detail, detail) {
		p.w.t.Fatalf("%s, waiting for %q: %s\nwant %s, waiting for %q: …%s…", s.State, s.WaitingFor, s.Detail, state, waitingFor, detail)
	}
	if s.Received != s.Forwarded+s.Filtered+s.Looped+s.Expired+s.DeadLettered+s.Unconfirmed+s.Pending {
		p.w.t.Fatalf("the books do not balance: %+v", s.Books)
	}
	return s
}

func (p *process) wantBooks(want engine.Books) {
	p.w.t.Helper()
	if got := p.wantState(engine.Forwarding, "", "").Books; got != want {
		p.w.t.Fatalf("the books are %+v, want %+v", got, want)
	}
}

// deadLetters gives each as "reason body".
func (p *process) deadLetters() (letters []string) {
	if err := deadletter.Scan(p.db, "", func(l deadletter.Letter) bool {
		letters = append(letters, fmt.Sprintf("%s %s", l.Reason, l.Message.Body))
		return true
	}); err != nil {
		p.w.t.Fatal(err)
	}
	return letters
}

func (p *process) wantDead(want ...string) {
	p.w.t.Helper()
	if diff := cmp.Diff(want, p.deadLetters()); diff != "" {
		p.w.t.Fatalf("the dead letters are (-want +got):\n%s", diff)
	}
}

// loseAnswerAndGoDown lets the next send or ack take effect, and nothing more.
func (b *broker) loseAnswerAndGoDown() { b.set(func() { b.dying = true }) }

func (b *broker) setDown(down bool) { b.set(func() { b.down = down }) }
