package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/qos"
)

func atEachLevel(t *testing.T, test func(*testing.T, *world)) {
	for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay, qos.AtMostOnce} {
		t.Run(level.String(), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.config.QoS = level
				test(t, w)
			})
		})
	}
}

func TestAFullTargetLeavesTheBacklogAtTheSourceAndNothingUnacknowledged(t *testing.T) {
	atEachLevel(t, func(t *testing.T, w *world) {
		w.config.Batch.Size, w.target.capacity = 10, 0
		w.publish(numbered(0, 500)...)
		p := w.start()
		time.Sleep(time.Hour)
		s := p.wantState(engine.Blocked, "target", "target at b: ")
		if s.Pending > 70 || s.SourceBacklog != 500-s.Received || s.NextRetry == nil || time.Since(s.Since) < 59*time.Minute {
			t.Errorf("%+v", s)
		}
		w.source.set(func() {
			if int64(w.source.acked) != s.Received || slices.Max(w.source.deliveries) > 1 {
				t.Errorf("%d of %d acknowledged, deliveries %v", w.source.acked, s.Received, w.source.deliveries)
			}
		})
		w.target.set(func() { w.target.capacity = 500 })
		settle()
		if w.config.QoS != qos.AtMostOnce {
			w.wantArrived(numbered(0, 500))
		}
		p.wantDead()
	})
}

func TestReconnectIsImmediateOnceAndThenAddsUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.Reconnect.Max = 25 * time.Second
		p := w.start()
		settle()
		w.target.set(func() { w.target.down, w.target.opens = true, nil })
		broke := time.Now()
		w.publish("a")
		settle()
		p.wantState(engine.Blocked, "target", "the link is cut")
		p.stop(time.Minute, engine.DrainInFlight)
		for i, seconds := range []int{0, 15, 20, 25, 25} {
			if got, want := w.target.opens[i].Sub(broke), time.Duration(seconds)*time.Second; got > want || got < want*9/10 {
				t.Errorf("try %d came after %s, want %s", i+1, got, want)
			}
			broke = w.target.opens[i]
		}
		if len(w.source.opens) != 1 {
			t.Errorf("the source was opened %d times", len(w.source.opens))
		}
	})
}

func TestASilentLinkIsNoticed(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		p := w.start()
		settle()
		w.target.set(func() { w.target.silent = true })
		w.publish("a")
		time.Sleep(w.config.TransactionTimeout + time.Millisecond)
		p.wantState(engine.Blocked, "target", "transaction_timeout")
		w.target.set(func() { w.target.silent = false })
		settle()

		w.source.set(func() { w.source.silent = true })
		time.Sleep(w.config.MaxIdle + w.config.TransactionTimeout)
		p.wantState(engine.Connecting, "source", "transaction_timeout")
		w.source.set(func() { w.source.silent = false })
		w.publish("b")
		settle()
		w.wantArrived([]string{"a", "b"})

		w.target.set(func() { w.target.silent = true })
		time.Sleep(w.config.MaxIdle + w.config.TransactionTimeout)
		p.wantState(engine.Blocked, "target", "transaction_timeout")
	})
}

func TestASlowLinkGetsSmallerBatchesUntilItIsFastAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.Batch.Size, w.target.perMessage = 100, time.Second
		w.publish(numbered(0, 300)...)
		p := w.start()
		time.Sleep(20 * time.Minute)
		w.wantArrived(numbered(0, 300))
		w.target.set(func() { w.target.perMessage = 0 })
		w.publish(numbered(300, 1500)...)
		settle()
		p.kill()
		if w.target.batches[0] != 25 || slices.Max(w.target.batches) != 100 {
			t.Errorf("batches: %v", w.target.batches)
		}
	})
}

func TestTheJournalStopsAtEachOfItsBounds(t *testing.T) {
	body := strings.Repeat("x", 1000)
	for name, test := range map[string]struct {
		bound  func(*world)
		detail string
	}{
		"buffer":        {func(w *world) { w.config.BufferBytes = 110_000 }, "the link is cut"},
		"message quota": {func(w *world) { w.limits.Quota.Messages = 100 }, "quota"},
		"byte quota":    {func(w *world) { w.limits.Quota.Bytes = 110_000 }, "quota"},
		"disk floor":    {func(w *world) { w.limits.MinFree = 1 << 20; w.disk.SetCapacity(1<<20 + 105_000) }, "disk.min_free"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.config.BufferBytes = 1 << 30
				test.bound(w)
				w.target.setDown(true)
				bodies := slices.Repeat([]string{body}, 500)
				w.publish(bodies...)
				p := w.start()
				settle()
				if s := p.wantState(engine.Blocked, "target", test.detail); s.Pending < 95 || s.Pending > 135 {
					t.Errorf("%d pending, want about 100", s.Pending)
				}
				w.target.setDown(false)
				settle()
				w.wantArrived(bodies)
			})
		})
	}
}

func TestAFailingDiskBlocksAndNeverRequeuesInALoop(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		p := w.start()
		settle()
		w.disk.SetCapacity(5000)
		bodies := slices.Repeat([]string{strings.Repeat("x", 10_000)}, 30)
		w.publish(bodies...)
		settle()
		p.wantState(engine.Blocked, "store", "disk")
		w.source.set(func() {
			if w.source.acked > 0 || slices.Max(w.source.deliveries) > 1 {
				t.Errorf("%d acknowledged, deliveries %v", w.source.acked, w.source.deliveries)
			}
		})
		w.disk.SetCapacity(1 << 30)
		settle()
		w.wantArrived(bodies)
		p.wantBooks(engine.Books{Received: 30, Forwarded: 30})
	})
}

func TestDamageCostsOnlyTheMessagesThatItTouches(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.BufferBytes = 1 << 20
		w.target.setDown(true)
		w.publish("first", "second", "third")
		p := w.start()
		settle()
		p.kill()

		disk := w.disk.Open()
		lease, err := disk.Acquire("vandal")
		change := store.Change{Lease: lease}
		if err != nil || disk.Scan(store.Prefix("row/"), func(key string, value []byte) bool {
			change.Puts = append(change.Puts, store.Put{Key: key, Value: []byte(strings.ReplaceAll(string(value), "second", "sXcond"))})
			return true
		}) != nil || disk.Commit(change) != nil {
			t.Fatal("could not damage the store")
		}

		w.target.setDown(false)
		p = w.start()
		settle()
		w.wantArrived([]string{"first", "third"})
		p.wantBooks(engine.Books{Received: 3, Forwarded: 2, DeadLettered: 1})
		if dead := p.deadLetters(); !strings.HasPrefix(dead[0], "damaged") || !strings.Contains(dead[0], "sXcond") {
			t.Errorf("dead letters: %q", dead)
		}
	})
}

func TestABridgeSubscribesButTakesNothingUntilItHasSeenItsTarget(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.target.setDown(true)
		w.publish("a")
		p := w.start()
		settle()
		w.source.set(func() {
			if w.source.holder == nil || w.source.deliveries[0] > 0 {
				t.Errorf("subscribed: %v; deliveries: %v", w.source.holder != nil, w.source.deliveries)
			}
		})
		if s := p.wantState(engine.Blocked, "target", ""); s.SourceBacklog != 1 {
			t.Errorf("a backlog of %d", s.SourceBacklog)
		}
		w.target.setDown(false)
		settle()
		w.wantArrived([]string{"a"})
	})
}
