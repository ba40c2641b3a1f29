//go:build linux

package e2e

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testpeer"
)

// serverFault is one column of the table. recover returns once the victim serves again.
// Rounds count from 0, so that a cluster's nodes can take turns.
type serverFault struct {
	name            string
	strike, recover func(round int)
}

// processFaults are those that any server can suffer. start follows the end of process.
func processFaults(process func(round int) *testpeer.Process, start func(round int)) []serverFault {
	startAgain := func(round int) {
		<-process(round).Ended()
		start(round)
	}
	return []serverFault{
		{"pause", func(round int) { process(round).Freeze() }, func(round int) {
			time.Sleep(4 * time.Second)
			process(round).Thaw()
		}},
		{"restart", func(round int) { process(round).Stop() }, startAgain},
		{"kill", func(round int) { process(round).Kill() }, startAgain},
	}
}

// singleFaults is processFaults for one server.
func singleFaults(process func() *testpeer.Process, start func()) []serverFault {
	return processFaults(func(int) *testpeer.Process { return process() }, func(int) { start() })
}

// harm is what faults have done to one route. A doubt is answered with --skip, so that
// its messages are dead letters. They then do not count as lost, and nothing may repeat.
type harm struct {
	tally
	// doubts counts the faults after which messages were in doubt, and inDoubt those messages.
	doubts, inDoubt int
}

func (h *harm) add(more harm) {
	h.lost, h.repeated, h.outOfOrder, h.foreign = h.lost+more.lost, h.repeated+more.repeated, h.outOfOrder+more.outOfOrder, h.foreign+more.foreign
	h.doubts, h.inDoubt = h.doubts+more.doubts, h.inDoubt+more.inDoubt
}

// The table in docs/faults.md is this test's lines that begin with "cell".
func TestServersArePausedRestartedAndKilled(t *testing.T) {
	t.Parallel()
	rounds, all := 1, maps.Clone(victims)
	if os.Getenv("FERRY_TEST_FULL") == "all" {
		rounds = 20
		maps.Copy(all, soakVictims)
	}
	if n, err := strconv.Atoi(os.Getenv("FERRY_TEST_FAULTS")); err == nil {
		rounds = n
	}
	for name, open := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v, random := open(t), seeded(t)
			for _, fault := range v.faults {
				cells := make([]harm, len(v.routes))
				for round := range rounds {
					for i, h := range v.suffer(t, fault, round, random) {
						cells[i].add(h)
						r := v.routes[i]
						if h.tally != (tally{}) || h.doubts > 0 && !slices.Contains(r.mayDoubt, fault.name) {
							t.Errorf("%s, %s %d of %d: %+v", r.name, fault.name, round+1, rounds, h)
						}
					}
				}
				for i, h := range cells {
					t.Logf("cell: %s, %s, %s, %d faults: %+v", name, v.routes[i].name, fault.name, rounds, h)
				}
			}
		})
	}
}

const (
	faultBurst = 2000
	// faultRate makes a burst last about half a second, since a container's engine is slow to strike.
	faultRate = 1 << 20
)

// suffer strikes while a backlog moves on every route, and waits until each has caught up.
func (v victim) suffer(t *testing.T, fault serverFault, round int, random *rand.Rand) (harms []harm) {
	if v.prepare != nil {
		v.prepare(round)
	}
	var ends []*trap
	var received []int
	for _, r := range v.routes {
		received = append(received, r.ferry.awaitState("forwarding").Received)
		r.source.proxy.Silence()
		r.source.publish(faultBurst / 2)
		r.watched.proxy.Throttle(faultRate)
	}
	for _, r := range v.routes {
		r.source.proxy.Up()
	}
	for i, r := range v.routes {
		r.ferry.await("messages to move", func(s status) bool { return s.Received > received[i] })
	}
	// No route may finish before the fault. A broker pushes messages as they come, so the trap is set
	// first; and only now, since it also holds up the answers that a source needs to begin.
	for _, r := range v.routes {
		rest := r.source.next(faultBurst/2, small)
		ends = append(ends, r.watched.wire.stopAt(t, rest[len(rest)-1], func() {}))
		r.source.publishBodies(rest)
	}
	time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
	for i, r := range v.routes {
		// On a slow machine a held link can time out, and the next one is not held.
		if s := r.ferry.status(); s.Received >= received[i]+faultBurst && s.Pending == 0 {
			t.Logf("%s: the %s comes too late to tell anything", r.name, fault.name)
		}
	}
	fault.strike(round)
	for i, r := range v.routes {
		ends[i].release()
		r.watched.proxy.Throttle(0)
	}
	fault.recover(round)
	for _, r := range v.routes {
		harms = append(harms, r.catchUp(t))
	}
	return harms
}

// catchUp sends one more message, and waits until each of the round's has arrived or is in doubt.
func (r *route) catchUp(t *testing.T) (h harm) {
	last := r.target.wire.stopAt(t, r.source.next(1, small)[0], func() {})
	last.release()
	r.source.publish(1)
	sent := r.source.published[r.compared:]
	r.compared += len(sent)
	var arrived, inDoubt []string
	defer func() {
		if t.Failed() {
			t.Logf("%s: %+v", r.name, h)
		}
	}()
	r.ferry.await(r.name+" to catch up and lose nothing", func(s status) bool {
		if s.State == "in-doubt" {
			t.Logf("%s: %s", r.name, s.Detail)
			r.ferry.command(0, "bridge", "resolve", theBridge, "--skip")
		}
		if !last.hasSprung() || !r.ferry.status().isSettled() {
			return false
		}
		arrived, inDoubt = append(arrived, r.target.take()...), append(inDoubt, r.newlyInDoubt(t)...)
		h = harm{tally: compare(sent, arrived), doubts: min(1, len(inDoubt)), inDoubt: len(inDoubt)}
		h.lost = compare(sent, slices.Concat(arrived, inDoubt)).lost
		return h.lost == 0
	})
	return h
}

// newlyInDoubt gives the bodies of the dead letters that no earlier call gave.
func (r *route) newlyInDoubt(t *testing.T) (bodies []string) {
	for {
		page := r.ferry.deadLettersAfter(r.lastLetter)
		if len(page) == 0 {
			return bodies
		}
		for _, letter := range page {
			if letter.Reason != "in-doubt" {
				t.Fatalf("%s: a dead letter is %s: %s", r.name, letter.Reason, letter.Detail)
			}
			bodies, r.lastLetter = append(bodies, letter.Message.Body), letter.ID
		}
	}
}
