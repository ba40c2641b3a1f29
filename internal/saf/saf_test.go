package saf_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/qos"
)

func TestEverySendArrivesOnceAndInOrderThroughCrashesAtAnyWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(t, func(w *world) { w.config.Window.Size = rapid.IntRange(1, 4).Draw(t, "window") })
			defer w.close()
			var sent []string
			for range rapid.IntRange(1, 8).Draw(t, "rounds") {
				batch := make([]message.Message, rapid.IntRange(1, 9).Draw(t, "messages"))
				for i := range batch {
					sent = append(sent, fmt.Sprint(len(sent)))
					batch[i] = message.Message{Body: []byte(sent[len(sent)-1]), UnitOfOrder: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "unit")}
				}
				w.must(w.shop.broker.Pause(out, queues.Pause{Outgoing: true}))
				w.must(w.trySend(batch...))
				w.deaf.Store(rapid.Bool().Draw(t, "an answer is lost"))
				victim := rapid.SampledFrom([]*memstore.Store{w.shop.backend, w.office.backend}).Draw(t, "victim")
				victim.CrashAfter(rapid.IntRange(1, 12).Draw(t, "writes"), rapid.Bool().Draw(t, "the last lands"), func() {})
				// The bridge that it wakes may write first, and leave the crash to this write.
				crashed := w.shop.broker.Resume(out, queues.Pause{Outgoing: true}) != nil
				time.Sleep(rapid.SampledFrom([]time.Duration{0, time.Millisecond, time.Second}).Draw(t, "runs for"))
				w.close()
				w.down.Store(false)
				w.deaf.Store(false)
				w.openOffice()
				if w.start(); crashed {
					w.must(w.agent.Resume(out.Name, queues.Pause{Outgoing: true}))
				}
			}
			w.holds(&w.office, orders, strings.Join(sent, " "))
			w.equal("books", engine.Books{Received: int64(len(sent)), Forwarded: int64(len(sent))}, w.status().Books)
			w.equal("dead letters", []string{}, w.letters())
		})
	})
}

func (w *world) browse() (words []string) {
	time.Sleep(time.Second)
	for after, more := uint64(0), true; more; {
		more = false
		for m, err := range w.agent.Browse(context.Background(), out.Name, after) {
			w.must(err)
			words, after, more = append(words, string(m.Body)), m.Position, true
			break
		}
	}
	return words
}

func TestWhatTheBridgeHoldsInAnOutageIsStillTheDestinations(t *testing.T) {
	run(t, func(w *world) { w.config.Queue.Quota.Messages = 3 }, func(w *world) {
		w.send("first")
		w.down.Store(true)
		w.send("a b c")
		for range 2 {
			w.equal("over quota", true, errors.Is(w.trySend(message.Message{}), queues.ErrFull))
			w.equal("browsed", []string{"a", "b", "c"}, w.browse())
			s := w.status()
			w.equal("status", []any{engine.Blocked, engine.Books{Received: 4, Forwarded: 1, Pending: 3}}, []any{s.State, s.Books})
			w.restart()
		}
		w.down.Store(false)
		w.holds(&w.office, orders, "first a b c")
	})
}

func TestEachExpiryPolicyHoldsInTheQueueAndInTheJournal(t *testing.T) {
	for policy, want := range map[queues.Expiry]struct {
		letters       int
		spare, office string
	}{queues.DeadLetter: {letters: 3}, queues.Discard: {}, queues.Log: {}, queues.Redirect: {spare: "a b c"}, queues.Forward: {office: "a b c"}} {
		t.Run(string(policy), func(t *testing.T) {
			run(t, func(w *world) {
				w.config.Queue.TTL, w.config.Queue.OnExpiry, w.config.Queue.ErrorQueue = time.Minute, policy, spare.Name
			}, func(w *world) {
				w.down.Store(true)
				for _, word := range []string{"a", "b", "c"} {
					w.send(word)
					time.Sleep(time.Second)
				}
				w.holds(&w.shop, spare, want.spare)
				w.equal("dead letters", want.letters, len(w.letters()))
				w.equal("expired", int64(3-len(strings.Fields(want.office))), w.status().Expired)
				w.down.Store(false)
				w.holds(&w.office, orders, want.office)
			})
		})
	}
}

func TestANonPersistentMessageHasItsOwnLevel(t *testing.T) {
	for _, c := range []struct {
		level, transient qos.Level
		word, want       string
	}{
		{qos.DuplicateOkay, qos.AtMostOnce, "a", "a a"},
		{qos.DuplicateOkay, qos.AtMostOnce, "~a", "~a"},
		{qos.DuplicateOkay, qos.DuplicateOkay, "~a", "~a ~a"},
		{qos.ExactlyOnce, qos.DuplicateOkay, "~a", "~a"},
		{qos.AtMostOnce, qos.AtMostOnce, "a", "a"},
	} {
		run(t, func(w *world) { w.config.QoS, w.config.NonPersistentQoS = c.level, c.transient }, func(w *world) {
			w.deaf.Store(true)
			w.send(c.word)
			w.restart()
			w.down.Store(false)
			w.holds(&w.office, orders, c.want)
		})
	}
}

func TestRetriesGrowByTheMultiplier(t *testing.T) {
	run(t, func(w *world) {
		w.config.Retry.Base, w.config.Retry.Multiplier, w.config.Retry.Max = time.Second, 3, 20*time.Second
		w.down.Store(true)
	}, func(w *world) {
		time.Sleep(53 * time.Second)
		w.equal("tries: first, at once, and after 1, 3, 9, 20 and 20 s", int64(7), w.opens.Load())
	})
}

func TestAFullTargetPushesBackAndIsFilledAsSoonAsItHasRoom(t *testing.T) {
	run(t, func(w *world) { w.officeQueue.Quota.Messages = 2 }, func(w *world) {
		w.must(w.trySend(make([]message.Message, 50)...))
		time.Sleep(time.Minute)
		s := w.status()
		w.equal("status", []any{engine.Blocked, int64(2), true}, []any{s.State, s.Forwarded, strings.Contains(s.Detail, "quota")})
		session, _ := w.office.broker.NewSession(queues.SessionOptions{Mode: queues.AutoAck})
		c, err := session.Consume(orders, queues.ConsumerOptions{})
		w.must(err)
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		for range 50 {
			_, err := c.Receive(ctx)
			w.must(err)
		}
		w.equal("state", engine.Forwarding, w.status().State)
	})
}

func TestAFullInstanceStillForwards(t *testing.T) {
	run(t, func(w *world) {
		w.instance.Messages = 2
		w.down.Store(true)
	}, func(w *world) {
		w.send("a b")
		w.equal("over quota", true, errors.Is(w.trySend(message.Message{}), queues.ErrFull))
		w.down.Store(false)
		w.holds(&w.office, orders, "a b")
	})
}

func TestPausesOutliveARestart(t *testing.T) {
	run(t, nil, func(w *world) {
		w.down.Store(true)
		w.send("a b c")
		w.must(w.agent.Pause(out.Name, queues.Pause{Incoming: true, Outgoing: true}))
		w.down.Store(false)
		w.holds(&w.office, orders, "")
		w.restart()
		w.holds(&w.office, orders, "")
		w.equal("sends are refused", true, errors.Is(w.trySend(message.Message{}), queues.ErrPaused))
		w.must(w.agent.Resume(out.Name, queues.Pause{Outgoing: true}))
		w.holds(&w.office, orders, "a b c")
		w.equal("incoming", true, w.status().IncomingPaused)
	})
}

func TestMoveTakesTheJournalFirstAndAsksAboutDoubt(t *testing.T) {
	for _, inDoubt := range []bool{false, true} {
		run(t, nil, func(w *world) {
			w.send("first")
			w.down.Store(!inDoubt)
			w.deaf.Store(inDoubt)
			w.send("a b c")
			moved, err := w.agent.Move(context.Background(), out.Name, spare, false)
			want := "first later"
			if inDoubt {
				w.equal("refused", []any{int64(0), true}, []any{moved, errors.Is(err, saf.ErrRefused)})
				moved, err = w.agent.Move(context.Background(), out.Name, spare, true)
				want = "first a later"
			}
			w.must(err)
			w.equal("moved", int64(3), moved)
			w.holds(&w.shop, spare, "a b c")
			w.down.Store(false)
			w.send("later")
			w.holds(&w.office, orders, want)
		})
	}
}

func TestAnOrphanShowsUntilItIsMovedOrDeleted(t *testing.T) {
	for want, end := range map[string]func(*world) error{
		"": func(w *world) error { return w.agent.Delete(out.Name) },
		"a b c": func(w *world) error {
			_, err := w.agent.Move(context.Background(), out.Name, spare, false)
			return err
		},
	} {
		run(t, nil, func(w *world) {
			w.down.Store(true)
			w.send("a b c")
			w.equal("one in the config stays", true, errors.Is(w.agent.Delete(out.Name), saf.ErrRefused))
			w.undeclared = true
			w.restart()
			s := w.status()
			w.equal("status", []any{engine.Orphaned, int64(3)}, []any{s.State, s.Pending})
			w.must(end(w))
			w.restart()
			w.equal("destinations", 0, len(w.agent.Statuses()))
			w.holds(&w.shop, spare, want)
		})
	}
}

func TestARestoredOrReplacedTargetIsNoticed(t *testing.T) {
	swap := func(w *world, disk *memstore.Disk) saf.Status {
		time.Sleep(time.Second)
		w.close()
		w.office.disk = disk
		w.openOffice()
		w.start()
		return w.status()
	}
	run(t, nil, func(w *world) {
		w.send("a")
		backup := w.office.disk.Copy()
		w.send("b")
		s := swap(w, backup)
		w.equal("status", []any{engine.InDoubt, true}, []any{s.State, strings.Contains(s.Detail, "from message 2 to 1")})
		w.must(w.agent.Bridge(out.Name).Resolve(engine.Resend))
		w.send("c")
		w.holds(&w.office, orders, "a c")

		s = swap(w, memstore.NewDisk())
		w.equal("warned", true, strings.Contains(s.Warnings[len(s.Warnings)-1].Text, "another store"))
	})
}

func TestAStopThatDrainsAllWaitsForTheBacklog(t *testing.T) {
	for _, words := range []string{"", "a b c"} {
		run(t, func(w *world) { w.down.Store(true) }, func(w *world) {
			w.send(words)
			began := time.Now()
			time.AfterFunc(time.Second, func() { w.down.Store(false) })
			ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
			defer cancel()
			w.engine.Stop(ctx, engine.DrainAll)
			synctest.Wait()
			w.equal("no longer than needed", true, time.Since(began) < time.Second+time.Duration(min(len(words), 1))*w.config.Retry.Base)
			w.holds(&w.office, orders, words)
		})
	}
}

func TestARestoredShopNeverRepeatsInSilence(t *testing.T) {
	for name, before := range map[string]func(*world){
		"its target refused the backlog": func(w *world) {
			w.send("first")
			w.down.Store(true)
		},
		"it had never forwarded": func(w *world) {
			w.down.Store(true)
			w.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, nil, func(w *world) {
				before(w)
				w.send("a")
				time.Sleep(time.Second)
				backup := w.shop.disk.Copy()
				w.down.Store(false)
				time.Sleep(w.config.Retry.Max)
				w.kill()
				w.shop.disk = backup
				w.start()
				w.equal("state", engine.InDoubt, w.status().State)
			})
		})
	}
}

func TestAnEmptyFolderInPlaceOfALostOneGoesOn(t *testing.T) {
	run(t, nil, func(w *world) {
		w.send("a")
		w.kill()
		w.shop.disk = memstore.NewDisk()
		w.start()
		w.send("b")
		w.holds(&w.office, orders, "a b")
	})
}

// bridgeFrom adds an ordinary bridge to the office.
func (w *world) bridgeFrom(source queues.Destination) *engine.Bridge {
	config := engine.Defaults()
	config.Name, config.Target = "plain", w.config.Target
	config.Source, _ = adapters.ParseEndpoint(source.String())
	b, err := w.engine.Add(config)
	w.must(err)
	synctest.Wait()
	return b
}

func TestAnyBridgeKeepsItsOwnQueuesQuotaAndExpiry(t *testing.T) {
	run(t, func(w *world) { w.undeclared, w.officeQueue.Quota.Messages = true, 1 }, func(w *world) {
		settings := queues.Defaults()
		settings.Quota.Messages, settings.TTL, settings.OnExpiry, settings.ErrorQueue = 2, time.Minute, queues.Redirect, spare.Name
		w.must(w.shop.broker.Configure(queues.Options{Destinations: map[queues.Destination]queues.Settings{out: settings}}))
		w.bridgeFrom(out)
		w.send("a b c")
		w.equal("over quota", true, errors.Is(w.trySend(message.Message{}), queues.ErrFull))
		w.holds(&w.shop, spare, "b c")
	})
}

func TestABridgeIsToldThatItsSubscriptionIsGone(t *testing.T) {
	run(t, nil, func(w *world) {
		news := queues.Topic("news")
		w.must(w.shop.broker.Configure(queues.Options{AutoCreate: true}))
		for _, warnings := range []int{0, 0, 1} {
			if warnings > 0 {
				w.must(w.shop.broker.Unsubscribe(news.Name, "ferry.test.plain"))
			}
			w.equal("warnings", warnings, len(w.bridgeFrom(news).Status().Warnings))
			w.engine.Remove(context.Background(), "plain")
		}
	})
}

func TestAnExpiredMessageThatEndsForAnotherReasonIsNotRedirectedToo(t *testing.T) {
	run(t, func(w *world) { w.undeclared = true }, func(w *world) {
		settings := queues.Defaults()
		settings.TTL, settings.OnExpiry, settings.ErrorQueue = time.Second, queues.Redirect, spare.Name
		w.must(w.shop.broker.Configure(queues.Options{Destinations: map[queues.Destination]queues.Settings{out: settings}}))
		config := engine.Defaults()
		config.Name, config.Source, config.Target = "plain", adapters.Endpoint{Scheme: "queue", Path: out.Name}, w.config.Target
		config.Selector, config.Unmatched, config.Batch.Interval = "false", engine.DeadLetter, 2*time.Second
		_, err := w.engine.Add(config)
		w.must(err)
		time.Sleep(time.Second)
		w.send("a")
		w.holds(&w.shop, spare, "")
		w.equal("dead letters", []string{"unmatched a"}, w.letters())
	})
}
