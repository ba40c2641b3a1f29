package bridge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/qos"
)

func TestEachLevelHoldsThroughCrashesAndCuts(t *testing.T) {
	for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay, qos.AtMostOnce} {
		lost, repeated := 0, 0
		for seed := range uint64(150) {
			t.Run(fmt.Sprintf("%s/seed %d", level, seed), func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					w.config.QoS = level
					l, r := runChaos(t, w, seed)
					lost, repeated = lost+l, repeated+r
					if l > 0 && level != qos.AtMostOnce || r > 0 && level != qos.DuplicateOkay {
						t.Errorf("%d lost, %d repeated", l, r)
					}
				})
			})
		}
		if level == qos.DuplicateOkay && repeated == 0 || level == qos.AtMostOnce && lost == 0 {
			t.Errorf("%s came through unharmed, so the faults are too gentle to prove anything", level)
		}
	}
}

// runChaos crashes Ferry at random writes, cuts links at random exchanges and
// fills the target, then heals it all.
func runChaos(t *testing.T, w *world, seed uint64) (lost, repeated int) {
	random := rand.New(rand.NewPCG(seed, 0))
	w.source.isLog = random.IntN(2) == 0
	w.config.Batch.Size = 1 + random.IntN(8)
	w.config.Async = random.IntN(4) > 0
	w.config.BufferBytes = int64(random.IntN(2) * 5000)
	w.config.Reconnect = bridge.Reconnect{Min: 100 * time.Millisecond, Increment: time.Second, Max: 3 * time.Second}
	for i, b := range []*broker{w.source, w.target} {
		faults := rand.New(rand.NewPCG(seed, uint64(i+1)))
		b.fault = func() fault {
			return []fault{lostRequest, lostAnswer, noFault}[min(2, faults.IntN(16))]
		}
	}

	var good, bad []string
	for round := range 8 {
		for i := range 15 {
			body := fmt.Sprintf("%d.%02d", round, i)
			if random.IntN(12) == 0 {
				body = []string{"bad ", "poison "}[random.IntN(2)] + body
				bad = append(bad, "refused "+body)
			} else {
				good = append(good, body)
			}
			w.publish(body)
		}
		w.target.set(func() { w.target.capacity = len(w.target.messages) + random.IntN(60) })
		p := w.start(func(p *process) { p.store.CrashAfter(random.IntN(25), random.IntN(2) == 0, p.unplug) })
		time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
		p.kill()
	}
	for _, b := range []*broker{w.source, w.target} {
		b.set(func() { b.capacity, b.fault = 1<<30, func() fault { return noFault } })
	}
	p := w.start()
	settle()

	status, arrived, dead := p.wantState(bridge.Forwarding, "", ""), w.target.bodies(), p.deadLetters()
	var firsts []string
	for _, body := range arrived {
		if !slices.Contains(firsts, body) {
			firsts = append(firsts, body)
		}
	}
	if !slices.IsSorted(firsts) || status.Pending != 0 {
		t.Errorf("%d pending; arrived: %s", status.Pending, strings.Join(arrived, " "))
	}
	slices.Sort(dead)
	if slices.Sort(bad); w.config.QoS == qos.ExactlyOnce {
		if !slices.Equal(dead, bad) {
			t.Errorf("the dead letters are %q, want %q", dead, bad)
		}
		p.wantBooks(bridge.Books{Received: int64(len(good) + len(bad)), Forwarded: int64(len(good)), DeadLettered: int64(len(bad))})
	}
	return len(good) - len(firsts) + len(bad) - len(slices.Compact(dead)), len(arrived) - len(firsts)
}

func TestACrashAtAnyWriteDeliversOnce(t *testing.T) {
	for _, isLog := range []bool{false, true} {
		for write := range 2 * 20 {
			inWorld(t, func(_ *testing.T, w *world) {
				w.source.isLog = isLog
				// Alike, so that nothing can be told by its content.
				bodies := slices.Repeat([]string{"same"}, 45)
				w.publish(bodies...)
				p := w.start(func(p *process) { p.store.CrashAfter(write/2, write%2 == 0, p.unplug) })
				time.Sleep(time.Second)
				p.kill()
				p = w.start()
				settle()
				w.wantArrived(bodies)
				p.wantBooks(bridge.Books{Received: 45, Forwarded: 45})
			})
		}
	}
}
