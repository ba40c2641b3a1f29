package sim

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/ferry"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/client/access"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/listen/linkserver"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/internal/testing/sim/model"
)

// site is a machine that runs Ferry.
type site struct {
	world        *world
	name         string
	disk, backup *memstore.Disk
	fullUntil    time.Time
	// running may have died since the last round.
	running *process

	mu sync.Mutex // guards the fields below
	// written has the messages in the commits from the backup to the restore, and buried
	// those that became dead letters in them.
	written, buried map[int]bool
}

// process is one run of Ferry, and its view of the disk.
type process struct {
	*memstore.Store
	site *site
	dead atomic.Bool

	db     *store.DB
	broker *queues.Broker
	// The shop has an engine and an agent, and the office a link server.
	engine  *engine.Engine
	agent   *saf.Agent
	links   *linkserver.Handler
	budget  *budget.Budget
	serving *http.Server
}

func (p *process) isDead() bool { return p != nil && p.dead.Load() }

// die lets nothing more reach the disk or the network. Peers hear of it after the delay.
func (p *process) die(delay time.Duration) {
	if !p.dead.Swap(true) {
		_ = p.Close()
		p.site.world.network.hangUp(func(s *socket) bool { return s.owner == p }, delay)
	}
}

var errDisk = errors.New("the disk has failed")

// Commit cannot take time, since the simulated clock stands while a goroutine waits for a
// mutex. It lets other goroutines run instead.
func (p *process) Commit(change store.Change) error {
	if p.isDead() {
		return memstore.ErrCrashed
	}
	faults, step := p.site.world.faults, "a write at the "+p.site.name
	for range faults.draw("yields in "+step, 4) * 4 {
		runtime.Gosched()
	}
	f, _ := faults.atStep(step, p, []fault{crashAfter, failedWrite, writeInDoubt})
	if f == failedWrite {
		return errDisk
	}
	p.site.noteWritten(change)
	err := p.Store.Commit(change)
	if f == crashAfter {
		p.die(0)
	}
	if f != "" {
		return errDisk
	}
	return err
}

// up gives the process, or nil.
func (s *site) up() *process {
	if s.running.isDead() {
		return nil
	}
	return s.running
}

// tend restarts a process that has died, and makes room on a disk that has been full for long enough.
func (s *site) tend() {
	if !time.Now().Before(s.fullUntil) {
		s.disk.SetCapacity(math.MaxInt64)
	}
	if s.up() != nil {
		return
	}
	s.stop(0)
	s.running = &process{Store: s.disk.Open(), site: s}
	s.world.faults.tell("the %s starts", s.name)
	if err := s.running.start(); err != nil {
		s.world.faults.tell("the %s cannot start: %v", s.name, err)
		s.running.die(0)
	}
}

func (p *process) start() (err error) {
	w, log := p.site.world, slog.New(logbook{p})
	if p.db, err = store.New(p, p.site.name, store.Limits{Quota: store.Usage{Messages: 1 << 20, Bytes: 1 << 30}}); err != nil {
		return err
	}
	data := p.db
	p.budget = budget.New(cmp.Or(w.memory, budget.Default))
	if p.broker, err = queues.Open(data, queues.Options{Destinations: w.destinations(), Logger: log}); err != nil {
		return err
	}
	if p.site == w.office {
		p.links = linkserver.New(client.Options{Broker: provider.Of(p.broker), Users: access.NewUsers(nil, log), Budget: p.budget, Log: log}, "")
		p.serving = &http.Server{Handler: p.links}
		listener := w.network.listen(officeAddress, p)
		w.servers.Go(func() { _ = p.serving.Serve(listener) })
		return nil
	}
	dial := w.network.dialer(p)
	byScheme := map[string]adapters.Adapter{"queue": localend.New(provider.Of(p.broker)), "ferry": ferry.New(ferry.Options{Dial: dial})}
	for _, e := range []end{w.source, w.target} {
		if e.isModel() {
			byScheme[string(e)] = model.Adapter{Dial: dial, Largest: largest}
		}
	}
	if p.engine, err = engine.NewEngine(data, engine.Options{Adapters: byScheme, Budget: p.budget, Logger: log}); err != nil {
		return err
	}
	if p.agent, err = saf.NewAgent(data, provider.Of(p.broker), p.engine); err != nil {
		return err
	}
	return w.addBridge(p)
}

// stop gives a live process this long to stop in good order, and clears away a dead one.
func (s *site) stop(patience time.Duration) {
	p := s.running
	if p == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if p.engine != nil {
		p.engine.Stop(ctx, engine.DrainInFlight)
	}
	if p.links != nil {
		p.links.Close()
		_ = p.serving.Close()
	}
	if synctest.Wait(); p.budget != nil && p.budget.Lent() != 0 {
		s.world.fail("%d bytes of the memory budget are still lent after a stop", p.budget.Lent())
	}
	if p.broker != nil {
		_ = p.broker.Close() // it fails only for non-persistent messages
	}
	p.die(0)
	s.running = nil
}

func (s *site) fillDisk(d time.Duration) {
	s.fullUntil = time.Now().Add(d)
	s.disk.SetCapacity(0)
}

func (s *site) noteWritten(change store.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; s.written != nil && i < len(change.Puts); i++ {
		for _, serial := range serialsIn(change.Puts[i].Value) {
			s.written[serial] = true
			s.buried[serial] = s.buried[serial] || strings.HasPrefix(change.Puts[i].Key, "dead/")
		}
	}
}

func (s *site) backUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backup, s.written, s.buried = s.disk.Copy(), map[int]bool{}, map[int]bool{}
}

// restore gives the messages that the site has stored since the backup, and that the backup lacks.
func (s *site) restore() (gone map[int]bool) {
	if p := s.up(); p != nil {
		p.die(0)
	}
	s.stop(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disk, gone, s.written = s.backup, s.written, nil
	_ = s.disk.Open().Scan(store.Range{To: "\xff"}, func(_ string, value []byte) bool { // it has not crashed
		for _, serial := range serialsIn(value) {
			delete(gone, serial)
		}
		return true
	})
	return gone
}
