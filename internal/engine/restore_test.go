package engine_test

import (
	"testing"
	"time"

	"github.com/ferry/ferry/internal/engine"
)

func TestARestoreIsNoticedThoughTheProofFitsAnUnansweredBatch(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		// The first batch is told to try later, and the second gets no answer.
		w.target.capacity, w.target.answerAfter = 0, time.Second
		w.publish(numbered(0, 20)...)
		p := w.start()
		time.Sleep(time.Second / 2)
		w.target.setDown(true)
		settle()
		backup := w.disk.Copy()
		w.target.set(func() { w.target.capacity, w.target.down = 100, false })
		settle()
		p.kill()

		w.disk = backup
		p = w.start()
		settle()
		w.wantArrived(numbered(0, 20))
		p.wantState(engine.InDoubt, "operator", "restored")
	})
}

func TestARestoreFromBeforeTheBridgeBeganIsNoticed(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.Started = false
		w.start().kill()
		backup := w.disk.Copy()
		w.config.Started = true
		w.publish("once")
		p := w.start()
		settle()
		p.kill()

		w.disk = backup
		p = w.start()
		settle()
		p.wantState(engine.InDoubt, "operator", "restored")
	})
}
