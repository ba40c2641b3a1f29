package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/deadletter"
)

func TestRetrySkipsTheDelay(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.target.setDown(true)
		p := w.start()
		time.Sleep(time.Second)
		w.target.setDown(false)
		p.Retry()
		time.Sleep(time.Second)
		p.wantState(engine.Forwarding, "", "")
	})
}

func TestADrainEmptiesTheJournalAndLeavesTheSource(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish("a", "b")
		p := w.start()
		settle()
		p.Drain()
		time.Sleep(time.Second)
		w.publish("c")
		settle()
		p.wantState(engine.Blocked, "target", "")
		p.kill()

		w.target.setDown(false)
		w.config.Draining = true
		p = w.start()
		<-p.Done()
		p.wantState(engine.Stopped, "", "drained")
		w.wantArrived([]string{"a", "b"})
	})
}

func TestARemovedBridgeIsAnOrphanUntilItIsDiscarded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish("a")
		p := w.start()
		settle()
		if p.engine.Discard(w.config.Name) == nil {
			t.Error("a running bridge's journal was discarded")
		}
		p.engine.Remove(t.Context(), w.config.Name)
		if all := p.engine.Statuses(); len(all) != 1 || all[0].State != engine.Orphaned {
			t.Errorf("after Remove: %+v", all)
		}
		if err := p.engine.Forget(t.Context(), w.config); err != nil || w.source.marker != (adapters.Mark{}) {
			t.Errorf("Forget gave %v and left the marker %v", err, w.source.marker)
		}
		if err := p.engine.Discard(w.config.Name); err != nil || len(p.engine.Statuses()) > 0 {
			t.Errorf("Discard gave %v and left %+v", err, p.engine.Statuses())
		}
		p.kill()
		w.target.setDown(false)
		w.publish("b")
		w.start()
		settle()
		w.wantArrived([]string{"b"})
	})
}

func (p *process) replay() error {
	remover, err := deadletter.OpenRemover(p.db)
	if err == nil {
		_, err = remover.Replay(context.Background(), deadletter.Choice{}, func(r deadletter.Replay) error {
			return p.engine.Replay(context.Background(), r)
		})
	}
	return err
}

func TestAReplayedLetterArrivesOnceThroughACrashAtAnyWrite(t *testing.T) {
	for crash := range 16 {
		inWorld(t, func(t *testing.T, w *world) {
			w.config.Selector, w.config.Unmatched = "false", engine.DeadLetter
			w.publish("a", "b")
			p := w.start()
			settle()
			p.kill()

			w.config.Selector, w.config.Started = "", crash < 12
			p = w.start()
			settle()
			p.store.CrashAfter(crash%12/2, crash%2 == 0, p.unplug)
			_ = p.replay() // it may be what crashes
			settle()
			p.kill()

			w.config.Started = true
			p = w.start()
			settle()
			if err := p.replay(); err != nil {
				t.Fatal(err)
			}
			w.publish("c")
			settle()
			w.wantArrived([]string{"a", "b", "c"})
			p.wantDead()
			p.wantBooks(engine.Books{Received: 5, Forwarded: 3, DeadLettered: 2})
			if room, _ := p.db.Room(); room != w.limits.Quota {
				t.Errorf("of the quota %v, %v is left", w.limits.Quota, room)
			}
		})
	}
}
