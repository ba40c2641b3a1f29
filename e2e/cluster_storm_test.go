//go:build linux

package e2e

import (
	"context"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

// crewStorm has three flows: a bridge from source to target; the queue "bridged", which
// a bridge takes to stream; and the queue "polled", which HTTP clients move to "results".
type crewStorm struct {
	*crew
	load                   *crewLoad
	source, target, stream *end
	random                 *rand.Rand
	// feeding is held while the source is given more.
	feeding sync.Mutex
}

// crewFault comes so many times in a quick storm, and in a full one.
type crewFault struct {
	name        string
	quick, full int
	// strike may run on any goroutine. outlast waits, and then ends the fault.
	strike, outlast func(*member)
}

func (s *crewStorm) faults() []crewFault {
	kill, cut, silence := func(m *member) { m.kill() }, func(m *member) { m.link.Down() }, func(m *member) { m.link.Silence() }
	mend := func(m *member) { m.link.Up() }
	pastTheLease := func(heal func(*member)) func(*member) {
		return func(m *member) { s.awaitTakeover(m); heal(m) }
	}
	// The member returns while the others are taking its work.
	untilLost := func(heal func(*member)) func(*member) {
		return func(m *member) {
			s.besides(m).awaitView(m.name+" lost", func(v clusterView) bool { return v.state(m.name) == "lost" })
			time.Sleep(time.Duration(s.random.IntN(200)) * time.Millisecond)
			heal(m)
		}
	}
	briefly := func(heal func(*member)) func(*member) {
		return func(m *member) { time.Sleep(time.Duration(100+s.random.IntN(900)) * time.Millisecond); heal(m) }
	}
	restart := briefly(func(*member) { s.database.Start(s.t) })
	return []crewFault{
		{"kill", 1, 12, kill, pastTheLease((*member).launch)},
		{"kill and start at once", 1, 8, kill, (*member).launch},
		{"freeze", 1, 3, (*member).freeze, pastTheLease((*member).thaw)},
		{"freeze for the lease", 0, 3, (*member).freeze, untilLost((*member).thaw)},
		{"cut", 0, 3, cut, pastTheLease(mend)},
		{"short cut", 1, 3, cut, briefly(mend)},
		{"silence", 1, 3, silence, pastTheLease(mend)},
		{"silence for the lease", 0, 2, silence, untilLost(mend)},
		{"short silence", 0, 3, silence, briefly(mend)},
		{"database restart", 1, 2, func(*member) { s.database.Stop() }, restart},
		{"database crash", 1, 2, func(*member) { s.database.Kill() }, restart},
	}
}

func TestClusterStorm(t *testing.T) {
	t.Parallel()
	seed := crc64.Checksum([]byte(os.Getenv("FERRY_TEST_SEED")), crc64.MakeTable(crc64.ISO))
	t.Logf("FERRY_TEST_SEED=%q", os.Getenv("FERRY_TEST_SEED"))
	s := &crewStorm{source: classic.open(t), target: limits.open(t), stream: limits.open(t), random: rand.New(rand.NewPCG(seed, 0))}
	s.crew = newCrew(t, pgpeer.Private(t), "2s",
		"queues: {bridged: {distribution: distributed}, polled: {distribution: distributed}, results: {}}", "bridges:",
		// With this timeout RabbitMQ soon frees a frozen member's lock, so the bridge goes on behind its back.
		bridge(theBridge, s.source, s.target, "qos: exactly-once", "transaction_timeout: 3s"),
		"  drain: {source: 'queue:bridged', target: '"+s.stream.url()+"', qos: exactly-once}")
	s.start("a", "b", "c")
	s.load = newCrewLoad(s.crew)

	var producers, consumers sync.WaitGroup
	t.Cleanup(func() { producers.Wait(); consumers.Wait() })
	producing, stopProducing := context.WithCancel(t.Context())
	defer stopProducing()
	consuming, stopConsuming := context.WithCancel(t.Context())
	defer stopConsuming()
	producers.Go(func() { s.feed(producing) })
	for i, m := range s.members {
		dice := func() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }
		first, second, third := dice(), dice(), dice()
		producers.Go(func() { s.load.produce(producing, "bridged", m.name, first) })
		producers.Go(func() { s.load.produce(producing, "polled", m.name, second) })
		consumers.Go(func() { s.load.consume(consuming, i, "polled", "results", third) })
	}

	var plan []crewFault
	for _, f := range s.faults() {
		plan = append(plan, slices.Repeat([]crewFault{f}, sized(f.quick, f.full))...)
	}
	s.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	for _, f := range plan {
		s.suffer(f)
	}

	stopProducing()
	done := make(chan struct{})
	go func() { producers.Wait(); close(done) }()
	awaitClosed(t, "the last sends to be answered", done)
	a := s.members[0]
	await(t, "the queues to empty", func() bool { return a.plainQueue("bridged").count()+a.plainQueue("polled").count() == 0 })
	stopConsuming()
	consumers.Wait()
	s.expectAllOnce()
}

func (s *crewStorm) feed(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		s.feeding.Lock()
		s.source.publish(25)
		s.feeding.Unlock()
	}
}

// suffer strikes as a message of the bridge is passing, while the other flows move too.
func (s *crewStorm) suffer(f crewFault) {
	s.t.Helper()
	victim := s.holder(theBridge)
	if s.random.IntN(5) == 0 {
		victim = s.besides(victim)
	}
	s.feeding.Lock()
	burst := s.source.next(300, small)
	trap := []*end{s.source, s.target}[s.random.IntN(2)].wire.stopAt(s.t, burst[s.random.IntN(len(burst))], func() { f.strike(victim) })
	defer trap.release()
	s.source.publishBodies(burst)
	s.feeding.Unlock()
	awaitClosed(s.t, "the chosen message to pass", trap.sprung)
	trap.release()

	struck := time.Now()
	f.outlast(victim)
	healed := time.Now()
	s.awaitWhole()
	s.awaitMovement()
	s.t.Logf("%s, %s at %s: over after %.1fs, and all moved %.1fs later", struck.Format("15:04:05.000"), f.name, victim.name, healed.Sub(struck).Seconds(), time.Since(healed).Seconds())
}

// awaitTakeover waits until the others hold all, and both bridges move without the victim.
func (s *crewStorm) awaitTakeover(victim *member) {
	s.t.Helper()
	s.besides(victim).awaitView("all work taken from "+victim.name, func(v clusterView) bool {
		return v.state(victim.name) == "lost" && len(v.Warnings) == 1 && hasAll(v.Warnings[0], "member "+victim.name+" is lost")
	})
	s.feeding.Lock()
	bridged, drained := len(s.source.published), s.stream.count() // beyond anything in its journal
	s.feeding.Unlock()
	await(s.t, "the bridges to move without "+victim.name, func() bool { return s.target.count() > bridged && s.stream.count() > drained })
}

func (s *crewStorm) awaitMovement() {
	s.t.Helper()
	counts := func() (all map[string]int) {
		all = map[string]int{"the bridge": s.target.count(), "the bridge from a queue": s.stream.count()}
		s.load.with(func() {
			all["transactions"], all["sends to bridged"], all["sends to polled"] = len(s.load.moved), len(s.load.sent["bridged"]), len(s.load.sent["polled"])
		})
		return all
	}
	for flow, before := range counts() {
		await(s.t, flow+" to move", func() bool { return counts()[flow] > before })
	}
}

func (s *crewStorm) expectAllOnce() {
	t, a, sent := s.t, s.members[0], s.load.sent
	t.Helper()
	t.Logf("%d messages by the bridge, %d and %d by the queues; answers by status: %v", len(s.source.published), len(sent["bridged"]), len(sent["polled"]), s.load.answers)
	await(t, "the rest to arrive", func() bool {
		return s.target.count() >= len(s.source.published) && s.stream.count() >= len(sent["bridged"])
	})
	expectUnits(t, "the results", sent["polled"], a.plainQueue("results").take())
	slices.Sort(s.load.moved)
	expectUnits(t, "the transactions that were answered as stored", sent["polled"], s.load.moved)
	if letters := a.deadLetters(); len(letters) > 0 {
		t.Errorf("%d dead letters; the first is %s: %s", len(letters), letters[0].Reason, letters[0].Detail)
	}
	for _, m := range s.members {
		m.stop()
	}
	s.target.expect(s.source.published)
	s.source.expectNothingLeft()
	expectUnits(t, "the stream", sent["bridged"], s.stream.take())
}
