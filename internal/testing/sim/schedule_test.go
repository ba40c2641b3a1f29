package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/testing/sim/model"
	"github.com/ferry/ferry/qos"
)

// end is a kind of source or target: a model's recipe, or one of Ferry's own.
type end string

const (
	// ownQueue is in the shop, which runs the bridge, and farQueue behind the link, in the office.
	ownQueue end = "own"
	farQueue end = "link"
	imported end = "saf"
)

func (e end) isModel() bool { return e != ownQueue && e != farQueue && e != imported }

type route struct{ source, target end }

func (r route) String() string { return string(r.source + "-" + r.target) }

var routes = func() (all []route) {
	for _, source := range []end{end(model.Log), end(model.IDs), end(model.Marker), ownQueue, imported, farQueue} {
		for _, target := range []end{end(model.Transactional), end(model.Scanned), ownQueue, farQueue} {
			all = append(all, route{source, target})
		}
	}
	return all
}()

// schedule is all that is decided before a run.
type schedule struct {
	seed uint64
	route
	settings
	// unmatched is empty for a bridge with no selector.
	unmatched engine.Unmatched
	latency   time.Duration
	// quota is that of a target queue of Ferry's.
	quota int64
	// memory is each Ferry's budget. With a tiny one, some messages or all count as large.
	memory int64
	// rounds is how often messages are published and faults may strike between steps.
	rounds int
	// undefined is how many of those pass before a reload adds the bridge.
	undefined int
	// hesitation is how many rounds the operator lets pass, on average, before a decision.
	hesitation int
	// odd is the share of messages that are not plain.
	odd      float64
	perMille map[fault]int
	// crashAt are the steps of a small run at which it crashes.
	crashAt []int
}

// settings are what a reload changes.
type settings struct {
	level    qos.Level
	batch    int
	interval time.Duration
	async    bool
	buffer   int64
	inDoubt  engine.Decision
	// queue is the name of a model target.
	queue string
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

var levels = []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay, qos.AtMostOnce}

func (s *settings) retune(random *rand.Rand) {
	s.batch, s.interval = 1+random.IntN(5), pick(random, 0, 0, 0, 30*time.Millisecond)
	s.async, s.buffer = random.IntN(4) > 0, pick[int64](random, 0, 0, 2000, 1<<20)
	s.inDoubt = pick(random, engine.Hold, engine.Hold, engine.Resend, engine.Skip)
}

// newSchedule leaves out about half the kinds of fault, since one kind often hides another.
func newSchedule(seed uint64) *schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &schedule{
		seed: seed, route: pick(random, routes...), rounds: 10 + random.IntN(30), odd: pick(random, 0, 0.1, 0.3),
		latency: pick(random, 0, time.Millisecond, 5*time.Millisecond, 20*time.Millisecond), quota: pick[int64](random, 0, 0, 4),
		perMille: map[fault]int{},
	}
	s.retune(random)
	s.level, s.queue = pick(random, append(levels, qos.ExactlyOnce, qos.ExactlyOnce)...), inQueue
	if s.source != imported {
		s.unmatched = pick(random, "", engine.Drop, engine.DeadLetter)
	}
	for _, f := range stepFaults {
		s.perMille[f] = pick(random, 0, 0, 0, 3, 10, 25)
	}
	s.perMille[vagueAnswer] *= 5
	for _, f := range timeFaults {
		s.perMille[f] = pick(random, 0, 0, 20, 60)
	}
	if hazard := pick(random, hazards...); random.IntN(3) > 0 && s.allows(hazard) {
		s.perMille[hazard] = 150
		s.perMille[blackout] *= 3
	}
	s.undefined, s.hesitation = pick(random, 0, 0, 0, 6), pick(random, 1, 12)
	s.perMille[tornAck] = 2 * s.perMille[lostProof]
	s.memory = pick[int64](random, 0, 0, 0, 200, 3000)
	return s
}

func (s *schedule) allows(hazard fault) bool {
	switch hazard {
	case lostProof:
		return s.source == end(model.Marker) || s.target.isModel()
	case newTarget:
		return s.target.isModel()
	case restoredOffice:
		return s.source == farQueue || s.target == farQueue
	}
	return true
}

// smallRun has a few messages at exactly-once, and no fault but these crashes.
func smallRun(r route, crashAt ...int) *schedule {
	return &schedule{
		route: r, crashAt: append([]int{}, crashAt...), latency: time.Millisecond,
		settings: settings{level: qos.ExactlyOnce, batch: 2, async: true, inDoubt: engine.Hold, queue: inQueue},
	}
}

func (s *schedule) isSmall() bool { return s.crashAt != nil }

func (s *schedule) replay() string {
	const command = "replay it with: go test ./internal/testing/sim -cpu 1 -count 50 -failfast -run Replay "
	if s.isSmall() {
		words := fmt.Sprint(command, "-small ", s.route)
		for _, step := range s.crashAt {
			words += fmt.Sprint(",", step)
		}
		return words
	}
	return fmt.Sprint(command, "-seed ", s.seed)
}
