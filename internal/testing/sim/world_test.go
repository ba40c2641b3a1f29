package sim

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/internal/testing/sim/model"
	"github.com/ferry/ferry/qos"
)

// world is one run of a schedule. One goroutine plays, in turn, the producer, the
// consumer, the operator and the init system.
type world struct {
	*schedule
	random  *rand.Rand
	faults  *faults
	network *network

	// The shop runs the bridge. The office is nil unless an end is there.
	shop, office *site
	sites        []*site
	from, to     *model.Broker
	servers      sync.WaitGroup

	defined bool
	present settings
	// usedLevels has every level that the bridge has been given.
	usedLevels      map[qos.Level]bool
	targetFullUntil time.Time

	// written has every message by its serial, and unsent those that the source has yet to confirm.
	written []message.Message
	unsent  [][]message.Message

	// doubted counts how often the operator was asked about each message, and decided
	// all that were in doubt, whoever decided.
	doubted map[int]int
	decided atomic.Int64
	// toldOfStranger is set once the bridge has stopped for a restored store.
	toldOfStranger bool
	// goneInRestore were stored after the backup.
	goneInRestore map[int]bool

	// lost and repeated count the messages that were, with or without an excuse.
	lost, repeated int
	failures       []string
}

// play runs a schedule, in a synctest bubble.
func play(s *schedule) *world {
	w := &world{
		schedule: s, random: rand.New(rand.NewPCG(s.seed, 1)), present: s.settings, defined: s.undefined == 0,
		usedLevels: map[qos.Level]bool{s.level: true}, doubted: map[int]int{},
		faults: &faults{schedule: s, began: time.Now(), streams: map[string]*rand.Rand{}, struck: map[fault]int{}},
	}
	w.network = &network{faults: w.faults, latency: s.latency, listeners: map[string]*listener{}, downUntil: map[string]time.Time{}}
	if s.source == farQueue || s.target == farQueue {
		w.office = w.addSite("office")
	}
	w.shop = w.addSite("shop")
	var fromListener, toListener net.Listener
	w.from, fromListener = w.addModel(sourceAddress, outQueue)
	w.to, toListener = w.addModel(targetAddress, inQueue, otherQueue)

	if s.isSmall() {
		w.write(plain, plain, oversize, plain)
	}
	for round := range s.rounds {
		if !w.defined && round == s.undefined {
			w.defined = true
			w.reload()
		}
		if w.random.IntN(3) > 0 {
			w.writeSome()
		}
		w.round(pick(w.random, time.Millisecond, 4*time.Millisecond, 20*time.Millisecond, 110*time.Millisecond, 600*time.Millisecond))
		w.disturb()
	}
	if w.drain() {
		w.judge()
	}

	w.faults.end()
	for _, site := range w.sites {
		site.stop(0)
	}
	_, _ = fromListener.Close(), toListener.Close()
	w.network.hangUp(func(*socket) bool { return true }, 0)
	w.servers.Wait()
	return w
}

func (w *world) addSite(name string) *site {
	s := &site{world: w, name: name, disk: memstore.NewDisk()}
	w.sites = append(w.sites, s)
	return s
}

func (w *world) addModel(address string, queues ...string) (*model.Broker, net.Listener) {
	b := model.NewBroker(func(m model.Mishap) bool { return w.faults.choose("inside "+address, fault(m)) != "" }, queues...)
	listener := w.network.listen(address, nil)
	w.servers.Go(func() { b.Serve(listener) })
	return b, listener
}

func (w *world) fail(format string, args ...any) {
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

// round gives everybody a turn, and then lets time pass.
func (w *world) round(d time.Duration) {
	for _, s := range w.sites {
		s.tend()
	}
	w.produce()
	full := time.Now().Before(w.targetFullUntil)
	if w.to.SetFull(full); !full {
		w.consume()
	}
	time.Sleep(d)
	synctest.Wait()
	w.operate()
}

// operate reads the books, and decides what is in doubt.
func (w *world) operate() {
	p := w.shop.up()
	if p == nil || !w.defined {
		return
	}
	w.checkBalance(p)
	b := p.engine.Bridge(w.bridgeName())
	doubt := b.Doubt()
	if doubt == nil || w.random.IntN(1+w.hesitation) > 0 { // so that faults also strike while it waits
		return
	}
	if !w.metHazard() {
		w.fail("a doubt with no cause: %s", doubt.Why)
	}
	decision := pick(w.random, engine.Resend, engine.Skip)
	w.toldOfStranger = w.toldOfStranger || doubt.Stranger
	var serials []int
	for _, m := range doubt.Messages {
		serials = append(serials, serialOf(m))
		w.doubted[serialOf(m)]++
	}
	w.faults.tell("the operator says %s of %v", decision, serials)
	_ = b.Resolve(decision) // after a failed write it is asked again
}

// patience is how long a stop may take.
func (w *world) patience() time.Duration { return pick(w.random, 0, 3*time.Millisecond, 5*time.Second) }

// disturb lets a fault strike between steps.
func (w *world) disturb() {
	at, lasting := pick(w.random, w.sites...), pick(w.random, 50*time.Millisecond, 1500*time.Millisecond, 4*time.Second)
	switch w.faults.choose("between steps", timeFaults...) {
	case kill:
		if p := at.up(); p != nil {
			p.die(0)
		}
	case restart:
		at.stop(w.patience())
	case reload:
		w.present.retune(w.random)
		w.reload()
	case fullDisk:
		at.fillDisk(lasting)
		w.faults.lastsFor(lasting)
	case fullTarget:
		w.targetFullUntil = time.Now().Add(lasting)
		w.faults.lastsFor(lasting)
	case outage:
		w.network.cutOff(pick(w.random, sourceAddress, targetAddress, officeAddress), lasting)
		w.faults.lastsFor(lasting)
	}
	switch w.faults.choose("a hazard", hazards...) {
	case lostProof:
		w.from.LoseProofs()
		w.to.LoseProofs()
	case newTarget:
		w.present.queue = pick(w.random, inQueue, otherQueue)
		w.reload()
	case newLevel:
		w.present.level = pick(w.random, levels...)
		w.usedLevels[w.present.level] = true
		w.reload()
	case restoredShop:
		if w.shop.backup == nil && w.target.isModel() && w.random.IntN(3) == 0 {
			w.backUpInALull()
		}
		w.backUpOrRestore(w.shop)
	case restoredOffice:
		w.backUpOrRestore(w.office)
	}
}

// backUpInALull backs up messages that a full target has refused, and then sends only those.
// No newer number then tells the backup from the present.
func (w *world) backUpInALull() {
	time.Sleep(2 * time.Second)
	w.to.SetFull(true)
	w.produce()
	time.Sleep(300 * time.Millisecond)
	synctest.Wait()
	w.backUpOrRestore(w.shop)
	w.to.SetFull(false)
	time.Sleep(2 * time.Second)
	synctest.Wait()
}

// backUpOrRestore does each once.
func (w *world) backUpOrRestore(s *site) {
	switch {
	case s.backup == nil && s.up() != nil:
		w.faults.tell("the %s is backed up", s.name)
		s.backUp()
	case s.backup != nil && w.goneInRestore == nil:
		w.faults.tell("the %s is restored", s.name)
		w.goneInRestore = s.restore()
	}
}

// drain stops the faults, and waits until a new message has come through and nothing is
// left behind it.
func (w *world) drain() bool {
	const poll, retry, limit = 250 * time.Millisecond, 10 * time.Second, 2 * time.Minute
	for end := w.faults.stop(); time.Now().Before(end); {
		w.round(poll)
	}
	w.faults.tell("the faults are over")
	for began, wrote := time.Now(), (time.Time{}); time.Since(began) < limit; {
		// At most once, a connection that broke long ago may yet cost a message.
		if time.Since(wrote) >= retry {
			w.write(plain)
			wrote = time.Now()
		}
		if w.round(poll); w.undrained() == "" {
			return true
		}
	}
	w.fail("it does not drain: %s", w.undrained())
	return false
}

// undrained says what is left to do.
func (w *world) undrained() string {
	for _, s := range w.sites {
		if s.up() == nil {
			return "the " + s.name + " is down"
		}
	}
	status := w.shop.running.engine.Bridge(w.bridgeName()).Status()
	switch {
	case status.State != engine.Forwarding:
		return fmt.Sprintf("the bridge is %s: %s", status.State, status.Detail)
	case len(w.unsent) > 0 || !w.sourceIsEmpty():
		return "the source is not empty"
	case !w.target.isModel() && w.length(w.target, inQueue) > 0:
		return "the consumer does not get all that has arrived"
	}
	stored, err := journal.Peek(w.shop.running.db, w.bridgeName())
	if err != nil || stored.Held.Messages > 0 || stored.Held.Bytes > 0 || stored.Suspects > 0 || stored.Books != status.Books {
		return fmt.Sprintf("the stored journal has %+v (%v)", stored, err)
	}
	for _, a := range w.arrivals() {
		if serialOf(&a.Message) == len(w.written)-1 {
			return ""
		}
	}
	return "the last message has not arrived"
}
