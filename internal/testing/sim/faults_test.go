package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ferry/ferry/internal/testing/sim/model"
)

type fault string

// Faults that strike at a step: a write to a disk, or a send on a connection.
const (
	// crash comes before the step, and powerCut also leaves the peers waiting.
	crash    fault = "crash"
	powerCut fault = "power cut"
	// crashAfter lets a write land first.
	crashAfter fault = "crash after the write"
	// A write fails, and with writeInDoubt has landed all the same.
	failedWrite  fault = "failed write"
	writeInDoubt fault = "write in doubt"
	// The connection breaks before the packet, or just behind it.
	lostPacket fault = "lost packet"
	lostReply  fault = "lost reply"
	// blackout is a lostReply after which the host cannot be reached for a while. It leaves
	// things unanswered for other faults to meet.
	blackout fault = "blackout"
	// The packet takes seconds. With lateCommit its sender sees the connection break.
	lateCommit fault = "late commit"
	stall      fault = "stall"
	// echo is a proxy that sends a request twice.
	echo fault = "echo"

	vagueAnswer = fault(model.VagueAnswer)
	tornAck     = fault(model.TornAck)
)

// Faults that strike between steps.
const (
	kill       fault = "kill"
	restart    fault = "restart"
	reload     fault = "reload"
	fullDisk   fault = "full disk"
	fullTarget fault = "full target"
	outage     fault = "outage"
)

// Hazards are the faults that may cost more than time. A schedule has at most one kind,
// so that its excuses hide nothing else.
const (
	lostProof      fault = "lost proof"
	newTarget      fault = "new target"
	newLevel       fault = "new level"
	restoredShop   fault = "restored shop"
	restoredOffice fault = "restored office"
)

var (
	stepFaults = []fault{crash, powerCut, crashAfter, failedWrite, writeInDoubt, lostPacket, lostReply, blackout, lateCommit, stall, echo, vagueAnswer}
	timeFaults = []fault{kill, restart, reload, fullDisk, fullTarget, outage}
	hazards    = []fault{lostProof, newTarget, newLevel, restoredShop, restoredOffice}
	allFaults  = slices.Concat(stepFaults, timeFaults, hazards, []fault{tornAck})
)

// maxSteps ends a schedule that spins while the clock stands still.
const maxSteps = 100_000

// faults decides what goes wrong, and keeps the story of it. Each kind of step has
// random numbers of its own, so the order of goroutines seldom moves a fault.
type faults struct {
	schedule *schedule
	began    time.Time

	mu      sync.Mutex // guards the fields below
	streams map[string]*rand.Rand
	// steps counts those of the Ferries.
	steps int
	// calm stops the random faults, and ended the crash points too.
	calm, ended bool
	struck      map[fault]int
	// over is when the last delayed packet arrives.
	over  time.Time
	story []string
}

// draw gives a number below n.
func (f *faults) draw(stream string, n int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.streams[stream] == nil {
		f.streams[stream] = rand.New(rand.NewPCG(f.schedule.seed, xxhash.Sum64String(stream)))
	}
	return f.streams[stream].IntN(n)
}

// choose gives one of the possible faults or, more often, none.
func (f *faults) choose(where string, possible ...fault) fault {
	roll := f.draw(where, 1000)
	f.mu.Lock()
	calm := f.calm
	f.mu.Unlock()
	for _, candidate := range possible {
		if roll -= f.schedule.perMille[candidate]; roll < 0 && !calm {
			f.strike(candidate, where)
			return candidate
		}
	}
	return ""
}

// atStep gives a step's fault, and how long it delays. After a crash the actor is dead.
func (f *faults) atStep(step string, actor *process, possible []fault) (chosen fault, delay time.Duration) {
	if actor != nil {
		possible = append(possible, crash, powerCut)
	}
	if actor != nil && f.isCrashPoint() {
		chosen = crash
		f.strike(crash, step)
	} else {
		chosen = f.choose(step, possible...)
	}
	if slices.Contains([]fault{powerCut, blackout, lateCommit, stall, echo}, chosen) {
		delay = time.Duration(1+f.draw("delay of "+step, 60)) * 100 * time.Millisecond
		f.lastsFor(delay)
	}
	if chosen == crash || chosen == powerCut {
		actor.die(delay)
	}
	return chosen, delay
}

func (f *faults) isCrashPoint() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.steps++; f.steps > maxSteps {
		panic("the schedule does not end; " + f.schedule.replay())
	}
	return !f.ended && slices.Contains(f.schedule.crashAt, f.steps)
}

func (f *faults) lastsFor(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if end := time.Now().Add(d); end.After(f.over) {
		f.over = end
	}
}

// stop lets no more faults strike, and says when those so far are well over.
func (f *faults) stop() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calm = true
	return f.over.Add(time.Second)
}

func (f *faults) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
}

func (f *faults) strike(what fault, where string) {
	f.tell("FAULT %s: %s", what, where)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.struck[what]++
}

// any says whether one of these has struck.
func (f *faults) any(these ...fault) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(these, func(one fault) bool { return f.struck[one] > 0 })
}

func (f *faults) tell(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.story = append(f.story, fmt.Sprintf("%8.3fs ", time.Since(f.began).Seconds())+fmt.Sprintf(format, args...))
}
