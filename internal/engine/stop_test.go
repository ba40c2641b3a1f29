package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/engine"
)

func TestAStopUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	for _, isLog := range []bool{false, true} {
		atEachLevel(t, func(_ *testing.T, w *world) {
			w.source.isLog, w.target.perMessage = isLog, 70*time.Millisecond
			w.publish(numbered(0, 1000)...)
			for range 10 {
				p := w.start()
				time.Sleep(time.Second)
				p.stop(25*time.Second, engine.DrainInFlight)
				p.wantState(engine.Stopped, "", "")
			}
			p := w.start()
			settle()
			w.wantArrived(numbered(0, 1000))
			p.wantBooks(engine.Books{Received: 1000, Forwarded: 1000})
		})
	}
}

func TestAStopKeepsItsDeadlineAndTheJournalOnASilentLink(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		p := w.start()
		settle()
		w.target.set(func() { w.target.silent = true })
		w.publish("a", "b")
		time.Sleep(time.Second)
		began := time.Now()
		p.stop(5*time.Second, engine.DrainAll)
		if s := p.wantState(engine.Stopped, "", ""); time.Since(began) > 5*time.Second || s.Pending != 2 {
			t.Errorf("stopped after %s with %d pending", time.Since(began), s.Pending)
		}
	})
}

func TestDrainAllWaitsForTheBacklog(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish(numbered(0, 200)...)
		p := w.start()
		time.Sleep(time.Second)
		w.target.setDown(false)
		p.stop(time.Minute, engine.DrainAll)
		w.wantArrived(numbered(0, 200))
	})
}

func TestUntilEmptyEndsOnlyWhenAllIsHandedOver(t *testing.T) {
	atEachLevel(t, func(_ *testing.T, w *world) {
		w.config.UntilEmpty, w.target.perMessage = true, time.Second
		w.publish(numbered(0, 95)...)
		<-w.start().Done()
		w.wantArrived(numbered(0, 95))
	})
}

func TestMessagesOutliveTheirBridgeAsOrphans(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish("a", "b")
		p := w.start()
		settle()
		p.kill()

		w.target.setDown(false)
		w.config.Name, w.config.Started = "renamed", false
		p = w.start()
		settle()
		p.wantState(engine.Stopped, "", "not started")
		if s := p.engine.Statuses()[0]; s.Name != "orders" || s.State != engine.Orphaned || s.Pending != 2 {
			t.Errorf("%+v", s)
		}
		w.wantArrived(nil)
		p.kill()

		w.config.Name, w.config.Started = "orders", true
		w.start()
		settle()
		w.wantArrived([]string{"a", "b"})
	})
}

func TestAStopDoesNotWaitForABatchToFill(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.Batch.Interval = time.Hour
		w.publish("a", "b")
		p := w.start()
		time.Sleep(time.Second)
		p.stop(25*time.Second, engine.DrainInFlight)
		w.wantArrived([]string{"a", "b"})
	})
}

func TestARenamedBridgeWarnsThatItReadsALogAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.source.isLog = true
		var warnings []engine.Warning
		for _, w.config.Name = range []string{"old", "new", "new"} {
			p := w.start()
			settle()
			warnings = p.Status().Warnings
			p.kill()
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0].Text, "bridge old read this source") {
			t.Errorf("warnings: %v", warnings)
		}
	})
}
