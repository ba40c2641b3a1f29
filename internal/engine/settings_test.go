package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/budget"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/qos"
)

func TestUnmatchedMessagesAreDroppedOrSetAside(t *testing.T) {
	for unmatched, want := range map[engine.Unmatched]engine.Books{
		engine.Drop:       {Received: 32, Forwarded: 1, Filtered: 30, Expired: 1},
		engine.DeadLetter: {Received: 32, Forwarded: 1, DeadLettered: 30, Expired: 1},
	} {
		atEachLevel(t, func(t *testing.T, w *world) {
			w.config.Selector, w.config.Unmatched = "JMSType = 'order'", unmatched
			w.publish(numbered(0, 30)...)
			w.source.publish(
				message.Message{Type: "order", Body: []byte("stale"), Expires: time.Now()},
				message.Message{Type: "order", Body: []byte("wanted"), Expires: time.Now().Add(time.Hour)})
			p := w.start()
			settle()
			p.kill()
			p = w.start()
			settle()
			w.wantArrived([]string{"wanted"})
			p.wantBooks(want)
			if dead := p.deadLetters(); len(dead) != int(want.DeadLettered)+1 || dead[len(dead)-1] != "expired stale" {
				t.Errorf("dead letters: %v", dead)
			}
		})
	}
}

func TestABridgeBelowItsLevelStartsOnlyWithAllowDegradation(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.target.best, w.config.BufferBytes = qos.DuplicateOkay, 1<<20
		w.publish("a")
		p := w.start()
		settle()
		if s := p.wantState(engine.Failed, "operator", "allow_degradation"); s.Received > 0 {
			t.Errorf("it took %d messages", s.Received)
		}
		p.kill()

		w.config.AllowDegradation = true
		p = w.start()
		settle()
		w.wantArrived([]string{"a"})
		if s := p.wantState(engine.Forwarding, "", "degraded"); s.QoS != qos.DuplicateOkay {
			t.Errorf("it reports %s", s.QoS)
		}
	})
}

func TestBatchesAreCutBySizeBytesAndMemory(t *testing.T) {
	for want, set := range map[int]func(*world){
		10: func(*world) {},
		4:  func(w *world) { w.config.Batch.Bytes = 4000 },
		2:  func(w *world) { w.options.Budget = budget.New(36_000) },
		1:  func(w *world) { w.config.Batch.Bytes = 1 },
	} {
		inWorld(t, func(t *testing.T, w *world) {
			set(w)
			bodies := slices.Repeat([]string{strings.Repeat("x", 1000)}, 40)
			w.publish(bodies...)
			w.start()
			settle()
			w.wantArrived(bodies)
			if slices.Max(w.target.batches) != want {
				t.Errorf("batches %v, want at most %d", w.target.batches, want)
			}
		})
	}
}

func TestABatchWaitsForItsIntervalUnlessItFills(t *testing.T) {
	atEachLevel(t, func(t *testing.T, w *world) {
		w.config.Batch.Interval = time.Minute
		p := w.start()
		for _, body := range numbered(0, 13) {
			w.publish(body)
			time.Sleep(time.Second)
		}
		time.Sleep(56 * time.Second)
		w.wantArrived(numbered(0, 10))
		time.Sleep(2 * time.Second)
		p.kill()
		if !slices.Equal(w.target.batches, []int{10, 3}) {
			t.Errorf("batches: %v", w.target.batches)
		}
	})
}

func TestRateLimitPacesMessagesAndBytes(t *testing.T) {
	for _, limit := range []engine.RateLimit{{Messages: 20}, {Bytes: 20_000}} {
		inWorld(t, func(t *testing.T, w *world) {
			w.config.RateLimit = limit
			w.publish(slices.Repeat([]string{strings.Repeat("x", 936)}, 500)...)
			w.start()
			time.Sleep(10 * time.Second)
			if n := len(w.target.bodies()); n < 195 || n > 205 {
				t.Errorf("%+v let %d through in 10s", limit, n)
			}
		})
	}
}

func TestPollingHoldsOneBatch(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.Async, w.target.perMessage = false, time.Second
		w.publish(numbered(0, 50)...)
		p := w.start()
		for range 60 {
			time.Sleep(time.Second)
			if s := p.Status(); s.Pending > 10 {
				t.Fatalf("%d pending", s.Pending)
			}
		}
		w.wantArrived(numbered(0, 50))
		if p.kill(); w.source.maxUnacked > 10 {
			t.Errorf("the source had %d unacknowledged", w.source.maxUnacked)
		}
	})
}

func TestWorkersLimitHowManyBridgesSendAtOnce(t *testing.T) {
	for workers, want := range map[int]int{0: 20, 1: 10} {
		inWorld(t, func(t *testing.T, w *world) {
			w.options.Workers, w.config.QoS = workers, qos.DuplicateOkay
			w.source.isLog, w.target.perMessage = true, time.Second
			w.publish(numbered(0, 10)...)
			second := w.config
			second.Name = "second"
			if _, err := w.start().engine.Add(second); err != nil {
				t.Fatal(err)
			}
			time.Sleep(11 * time.Second)
			if n := len(w.target.bodies()); n != want {
				t.Errorf("with %d workers, %d arrived in one batch's time", workers, n)
			}
			settle()
		})
	}
}

func TestMistakesNameTheirKeys(t *testing.T) {
	config := engine.Defaults()
	config.Name, config.Selector, config.Batch.Size, config.Reconnect.Max = "a/b", "x = 1", 10_001, time.Second
	config.Source, config.Target = adapters.Endpoint{Scheme: "from"}, adapters.Endpoint{Scheme: "form"}
	var keys []string
	for _, m := range config.Mistakes(map[string]adapters.Adapter{"from": plug{broker: newBroker()}}) {
		keys = append(keys, m.Key)
	}
	if want := []string{"name", "batch.size", "reconnect.max", "selector", "target"}; !slices.Equal(keys, want) {
		t.Errorf("mistakes at %v, want %v", keys, want)
	}
}

func TestExpiredMessagesUseNoRateAndBlockNothing(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.RateLimit.Messages, w.target.capacity = 1, 0
		w.source.publish(slices.Repeat([]message.Message{{Expires: time.Now().Add(time.Minute)}}, 500)...)
		p := w.start()
		time.Sleep(3 * time.Minute)
		p.wantBooks(engine.Books{Received: 500, Expired: 500})
	})
}

func TestASlowBatchDoesNotPullTheBacklogIntoMemory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish("live")
		w.source.publish(slices.Repeat([]message.Message{{Expires: time.Now()}}, 500)...)
		p := w.start()
		settle()
		p.kill()
		w.target.set(func() { w.target.down, w.target.answerAfter = false, 20*time.Second })
		p = w.start()
		time.Sleep(10 * time.Second)
		if read := p.Status().Expired; read == 0 || read > 70 {
			t.Errorf("%d messages were read behind the slow one", read)
		}
		settle()
		p.wantBooks(engine.Books{Received: 501, Forwarded: 1, Expired: 500})
	})
}

func TestAFailedBridgeGoesOnOnceItsSourceIsRepaired(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.source.setDown(true)
		p := w.start()
		w.source.set(func() { w.source.down, w.source.place.ID = false, "same" })
		w.target.set(func() { w.target.place.ID = "same" })
		for _, down := range []bool{true, false, true, false} {
			w.target.setDown(down)
			settle()
		}
		p.wantState(engine.Failed, "operator", "go round")
		w.source.set(func() { w.source.place.ID = "other" })
		w.publish("a")
		settle()
		w.wantArrived([]string{"a"})
	})
}

func TestExpiredMessagesAreDiscardedOnlyOnRequest(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.OnExpiry = engine.DiscardExpired
		w.source.publish(message.Message{Expires: time.Now()})
		p := w.start()
		settle()
		p.wantBooks(engine.Books{Received: 1, Expired: 1})
		p.wantDead()
	})
}

func TestAMessageThatItsSourceSetsAsideHoldsNothingUp(t *testing.T) {
	atEachLevel(t, func(t *testing.T, w *world) {
		w.config.Selector, w.config.Unmatched = "JMSType = 'order'", engine.Drop
		odd, twice := message.Message{Body: []byte("odd")}, message.Message{Type: "order", Body: []byte("twice")}
		adapters.SetAside(&odd, adapters.Unreadable, "its headers nest too deep")
		adapters.SetAside(&twice, adapters.MayRepeat, "it came again")
		w.source.publish(odd, twice, message.Message{Type: "order", Body: []byte("next")})
		p := w.start()
		settle()
		w.wantArrived([]string{"next"})
		p.wantDead("unreadable odd", "in-doubt twice")
		_ = deadletter.Scan(p.db, "", func(l deadletter.Letter) bool {
			if len(l.Message.Native) > 0 {
				t.Errorf("a replay would be set aside again: %v", l.Message.Native)
			}
			return true
		})
	})
}
