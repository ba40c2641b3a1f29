package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/qos"
)

// loseProof has 0 to 2 arrive, then 3 and 4 with neither an answer nor a proof.
func loseProof(w *world) *process {
	w.publish(numbered(0, 3)...)
	p := w.start()
	settle()
	w.target.loseAnswerAndGoDown()
	w.publish("3", "4")
	settle()
	w.target.set(func() { w.target.marker, w.target.down = adapters.Mark{}, false })
	w.publish("5")
	settle()
	return p
}

var afterDecision = map[engine.Decision]struct{ arrived, dead []string }{
	engine.Resend: {arrived: []string{"0", "1", "2", "3", "4", "3", "4", "5"}},
	engine.Skip:   {arrived: numbered(0, 6), dead: []string{"in-doubt 3", "in-doubt 4"}},
}

func TestABatchInDoubtWaitsThroughRestartsForTheOperator(t *testing.T) {
	for decision, want := range afterDecision {
		inWorld(t, func(t *testing.T, w *world) {
			loseProof(w).kill()
			p := w.start()
			settle()
			p.wantState(engine.InDoubt, "operator", "2 messages may or may not have arrived")
			w.wantArrived(numbered(0, 5))
			if doubt := p.Doubt(); len(doubt.Messages) != 2 || string(doubt.Messages[0].Body) != "3" || doubt.Stranger {
				t.Fatalf("in doubt: %+v", doubt)
			}
			if err := p.Resolve(decision); err != nil {
				t.Fatal(err)
			}
			settle()
			w.wantArrived(want.arrived)
			p.wantDead(want.dead...)
			if err := p.Resolve(decision); !errors.Is(err, engine.ErrNoDoubt) {
				t.Errorf("a second decision: %v", err)
			}
		})
	}
}

func TestTheInDoubtKeyDecidesAndWarns(t *testing.T) {
	for decision, want := range afterDecision {
		inWorld(t, func(t *testing.T, w *world) {
			w.config.InDoubt = decision
			p := loseProof(w)
			w.wantArrived(want.arrived)
			p.wantDead(want.dead...)
			if warnings := p.wantState(engine.Forwarding, "", "").Warnings; len(warnings) != 1 {
				t.Errorf("warnings: %v", warnings)
			}
		})
	}
}

func TestAnAckWhoseMarkerIsLostLeavesDeadLettersNotSilence(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.source.loseAnswerAndGoDown()
		w.publish("a", "b")
		p := w.start()
		settle()
		p.kill()
		w.source.set(func() { w.source.marker, w.source.down = adapters.Mark{}, false })
		// A new message with the same content is no redelivery.
		w.publish("a", "c")
		p = w.start()
		settle()
		w.wantArrived([]string{"a", "c"})
		p.wantDead("in-doubt a", "in-doubt b")
		p.wantBooks(engine.Books{Received: 4, Forwarded: 2, DeadLettered: 2})
	})
}

func TestAFirstBatchSentToAnEarlierTargetIsInDoubt(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.target.loseAnswerAndGoDown()
		w.publish("a")
		p := w.start()
		settle()
		p.kill()
		w.target, w.config.Target.Hosts = newBroker(), []string{"elsewhere"}
		p = w.start()
		settle()
		p.wantState(engine.InDoubt, "operator", "they were sent to to://b")
	})
}

func TestTwinsNeverTakeTurns(t *testing.T) {
	for _, copied := range []bool{true, false} {
		inWorld(t, func(t *testing.T, w *world) {
			w.config.InDoubt = engine.Resend
			twin := *w
			twin.disk = w.disk.Copy()
			w.publish(numbered(0, 20)...)
			first := w.start()
			settle()
			if copied {
				twin.disk = w.disk.Copy()
			}
			second := twin.start()
			w.publish(numbered(20, 40)...)
			settle()
			second.wantState(engine.Standby, "target", "holds the lock")

			first.kill()
			w.publish(numbered(40, 60)...)
			settle()
			second.wantState(engine.InDoubt, "operator", "another Ferry")
			w.wantArrived(numbered(0, 40))

			if err := second.Resolve(engine.Skip); err != nil {
				t.Fatal(err)
			}
			settle()
			second.kill()
			w.wantArrived(numbered(0, 60))
			first = w.start()
			settle()
			first.wantState(engine.InDoubt, "operator", "another Ferry")
		})
	}
}

func TestARestoredStoreDoesNotRepeatItsBacklogInSilence(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish(numbered(0, 30)...)
		p := w.start()
		settle()
		backup := w.disk.Copy()
		w.target.setDown(false)
		settle()
		p.kill()

		w.disk = backup
		p = w.start()
		settle()
		p.wantState(engine.InDoubt, "operator", "restored or copied")
		w.wantArrived(numbered(0, 30))
	})
}

func TestANewStoreInPlaceOfALostOneGoesOnAndWarns(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		empty := w.disk.Copy()
		w.publish("a")
		p := w.start()
		time.Sleep(time.Second)
		p.kill()
		w.disk = empty
		for _, bodies := range [][]string{nil, {"b"}, {"c"}} {
			w.publish(bodies...)
			p = w.start()
			settle()
			if warnings := p.wantState(engine.Forwarding, "", "").Warnings; len(warnings) != 2 {
				t.Errorf("warnings: %v", warnings)
			}
			p.kill()
		}
		w.wantArrived([]string{"a", "b", "c"})
	})
}

func TestANewStoreDoesNotRepeatALogInSilence(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		empty := w.disk.Copy()
		w.source.isLog = true
		w.publish("a")
		p := w.start()
		settle()
		p.kill()
		w.disk = empty
		p = w.start()
		settle()
		p.wantState(engine.InDoubt, "operator", "never issued")
		w.wantArrived([]string{"a"})
	})
}

func TestABatchSentToAnotherTargetIsInDoubtWhenTheFirstComesBack(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		other := *w
		other.target, other.config.Target.Hosts = newBroker(), []string{"elsewhere"}
		other.target.loseAnswerAndGoDown()
		for _, site := range []*world{w, &other} {
			w.publish("a")
			p := site.start()
			settle()
			p.kill()
		}
		p := w.start()
		settle()
		p.wantState(engine.InDoubt, "operator", "they were sent to to://elsewhere")
	})
}

func TestAMarkThatTwoTargetsHaveHadDoesNotPassOneForTheOther(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.target.loseAnswerAndGoDown()
		w.publish("a")
		p := w.start()
		settle()
		p.kill()

		other := *w
		other.target, other.config.Target.Hosts, other.config.InDoubt = newBroker(), []string{"elsewhere"}, engine.Resend
		p = other.start()
		settle()
		other.target.loseAnswerAndGoDown()
		w.publish("b")
		settle()
		p.kill()

		w.target.setDown(false)
		p = w.start()
		settle()
		p.wantState(engine.InDoubt, "operator", "they were sent to to://elsewhere")
	})
}

func TestADecisionThatMetAFullDiskCanBeMadeAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		loseProof(w).kill()
		p := w.start()
		settle()
		w.disk.SetCapacity(0)
		if err := p.Resolve(engine.Skip); err == nil {
			t.Fatal("the decision was stored on a full disk")
		}
		w.disk.SetCapacity(1 << 30)
		settle()
		if err := p.Resolve(engine.Skip); err != nil {
			t.Fatal(err)
		}
		settle()
		w.wantArrived(numbered(0, 6))
	})
}

func TestLoweringTheLevelAfterACrashLosesNothing(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.source.loseAnswerAndGoDown()
		w.publish("a", "b")
		p := w.start()
		settle()
		p.kill()
		w.source.setDown(false)
		w.config.QoS = qos.DuplicateOkay
		w.start()
		settle()
		w.wantArrived([]string{"a", "b"})
	})
}
