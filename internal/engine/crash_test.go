package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/engine"
)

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
				p.wantBooks(engine.Books{Received: 45, Forwarded: 45})
			})
		}
	}
}
