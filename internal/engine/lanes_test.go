package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/engine"
)

func TestALaneInTroubleSpeaksForItsBridgeAndHoldsUpNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		source, target := newBroker(), newBroker()
		w.more = map[string]adapters.Adapter{"from2": plug{source, new(bool)}, "to2": plug{target, new(bool)}}
		second := w.config
		second.Name, second.Source.Scheme, second.Target.Scheme = "second", "from2", "to2"
		w.lanes = []engine.Config{second}
		w.publish(numbered(0, 25)...)
		source.publish(message.Message{Body: []byte("other")})
		target.setDown(true)
		p := w.start()
		settle()
		w.wantArrived(numbered(0, 25))
		if s := p.wantState(engine.Blocked, "target", ""); s.Name != "orders" || s.Forwarded != 25 || len(p.engine.Statuses()) != 1 {
			t.Errorf("the bridge shows as %+v", p.engine.Statuses())
		}
		target.setDown(false)
		settle()
		p.wantBooks(engine.Books{Received: 26, Forwarded: 26})
		p.Drain()
		<-p.Done()
		p.wantState(engine.Stopped, "", "drained")
	})
}

func TestALaneWhoseTargetIsAwayKeepsNoOtherFromItsLargeMessages(t *testing.T) {
	atEachLevel(t, func(t *testing.T, w *world) {
		source, target := newBroker(), newBroker()
		w.more = map[string]adapters.Adapter{"from2": plug{source, new(bool)}, "to2": plug{target, new(bool)}}
		w.options.Budget, w.config.BufferBytes = budget.New(10_000), 1<<30
		second := w.config
		second.Name, second.Source.Scheme, second.Target.Scheme = "second", "from2", "to2"
		var bodies []string
		for _, n := range numbered(0, 6) {
			bodies = append(bodies, n, n+strings.Repeat(".", 50_000))
		}
		w.publish(bodies[:2]...)
		p := w.start()
		settle()
		w.target.setDown(true)
		settle()
		w.publish(bodies[2:]...)
		settle()
		if s := p.Status(); w.options.Budget.Lent() > 0 || s.Pending != 10 || s.OldestPendingAge == "0s" {
			t.Errorf("%d bytes are lent, with %+v", w.options.Budget.Lent(), s)
		}
		source.publish(message.Message{Body: []byte(bodies[1])})
		if _, err := p.engine.Add(second); err != nil {
			t.Fatal(err)
		}
		if settle(); len(target.bodies()) != 1 {
			t.Error("the other bridge is starved")
		}
		p.kill()
		w.target.setDown(false)
		w.start()
		settle()
		w.wantArrived(bodies)
	})
}

func TestALaneThatWaitsForItsRateLimitKeepsNoOtherFromItsLargeMessages(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		source, target := newBroker(), newBroker()
		w.more = map[string]adapters.Adapter{"from2": plug{source, new(bool)}, "to2": plug{target, new(bool)}}
		w.options.Budget, w.config.BufferBytes = budget.New(10_000), 1<<30
		second := w.config
		second.Name, second.Source.Scheme, second.Target.Scheme = "second", "from2", "to2"
		w.config.RateLimit.Bytes = 10
		large := strings.Repeat(".", 50_000)
		w.publish(large)
		p := w.start()
		settle()
		source.publish(message.Message{Body: []byte(large)})
		if _, err := p.engine.Add(second); err != nil {
			t.Fatal(err)
		}
		if settle(); len(target.bodies()) != 1 || len(w.target.bodies()) > 0 {
			t.Errorf("the other bridge has forwarded %d, and the limited one %d", len(target.bodies()), len(w.target.bodies()))
		}
		time.Sleep(90 * time.Minute) // the message is paid for once, in 83
		w.wantArrived([]string{large})
	})
}
