package queues

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/deadletter"
)

func TestWhatLeavesTheConfigCanBeDrainedAndNotFilled(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, "a")
		r.fails(r.discard(orders), ErrInUse, "config")
		delete(r.options.Destinations, orders)
		r.crash()
		status, err := r.Status(orders)
		r.equal("orphaned", true, err == nil && status.Orphaned)
		r.fails(r.trySend(orders, message.Message{}), ErrNotFound, "left the config")
		r.expect(r.consumer(AutoAck, orders, ConsumerOptions{}), "a")
		r.fails(r.trySend(orders, message.Message{}), ErrNotFound, "auto_create")
	})
}

func TestAutoCreateMakesWhatLastsUntilItIsDeleted(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.options.AutoCreate = true
		r.crash()
		r.fails(r.trySend(Queue("refused"), message.Message{Body: make([]byte, 17<<20)}), ErrTooLarge)
		for _, name := range []string{"", "a,b", "a.>", "topic:a", "/queue/a", "a\n", " a", strings.Repeat("a", maxName+1)} {
			r.fails(r.trySend(Queue(name), message.Message{}), ErrInvalid)
		}
		fresh := Queue("fresh/é")
		r.send(fresh, "a")
		r.options.AutoCreate = false
		r.crash()
		r.send(fresh, "b")
		r.holds(fresh, "a", "b")
		r.must(r.discard(fresh))
		r.crash()
		r.equal("destinations", 3, len(r.Statuses()))
		r.leavesNoRows()
	})
}

func TestAPauseOutlivesARestartAndResumeWakesConsumers(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, "a")
		r.must(r.Pause(orders, Pause{Incoming: true, Outgoing: true}))
		r.crash()
		r.fails(r.trySend(orders, message.Message{}), ErrPaused)
		r.must(r.Resume(orders, Pause{Incoming: true}))
		r.send(orders, "b")
		c := r.consumer(AutoAck, orders, ConsumerOptions{})
		go func() { _, _ = c.Receive(r.ctx) }()
		r.holds(orders, "a", "b")
		r.must(r.Resume(orders, Pause{Outgoing: true}))
		synctest.Wait()
		r.holds(orders, "b")
	})
}

func TestPurgeTakesWhatIsSelectedAndNotInFlight(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, numbers(pageRows+2)...)
		r.must(r.trySend(orders, message.Message{Type: "keep", Body: []byte("kept")}))
		r.take(r.consumer(ClientAck, orders, ConsumerOptions{}), 1)
		purged, err := r.Purge(r.ctx, Selection{From: orders, Selector: "JMSType IS NULL"}, nil)
		r.must(err)
		r.equal("purged", int64(pageRows+1), purged)
		r.holds(orders, "0", "kept")
	})
}

func TestMoveKeepsTheOrderOfArrivalAndStopsAtTheQuota(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 3 }, func(r *rig) {
		for i, priority := range []uint8{1, 9, 4, 9} {
			r.must(r.trySend(errs, message.Message{UnitOfOrder: "u", Priority: &priority, Body: []byte{'a' + byte(i)}}))
		}
		moved, err := r.Move(r.ctx, Selection{From: errs}, orders, nil)
		r.fails(err, ErrFull)
		r.equal("moved", int64(3), moved)
		r.expect(r.consumer(AutoAck, orders, ConsumerOptions{}), "a", "b", "c")
		r.expect(r.consumer(AutoAck, errs, ConsumerOptions{}), "d")
	})
}

func TestAMoveAndAReplayPushNoMessageOut(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages, s.DropOldest = 3, true }, func(r *rig) {
		c := r.consumer(AutoAck, prices, audit)
		r.send(prices, "old")
		r.send(errs, numbers(4)...)
		moved, err := r.Move(r.ctx, Selection{From: errs}, prices, nil)
		r.fails(err, ErrFull)
		r.equal("moved", int64(2), moved)
		r.fails(r.Replay(r.ctx, prices, audit.Subscription, deadletter.Replay{Messages: texts("letter")}), ErrFull)
		r.expect(c, "old", "0", "1")
		r.holds(errs, "2", "3")
	})
}

func TestAMoveThatWaitsDoesNotEnterATopicAsItIsDeleted(t *testing.T) {
	run(t, nil, func(r *rig) {
		small, topic := Defaults(), Topic("made")
		small.Quota.Messages = 1
		r.options.AutoCreate, r.options.TopicDefaults = true, &small
		r.crash()
		r.send(errs, "kept")
		for range 20 { // subscriptions go in no set order
			r.consumer(AutoAck, topic, ConsumerOptions{Subscription: "full", Durable: true}).Close()
			r.send(topic, "old")
			r.consumer(AutoAck, topic, ConsumerOptions{Subscription: "empty", Durable: true}).Close()
			ended := make(chan error)
			go func() {
				_, err := r.Move(r.ctx, Selection{From: errs}, topic, nil)
				ended <- err
			}()
			synctest.Wait()
			r.must(r.discard(topic))
			r.fails(<-ended, ErrNotFound)
		}
		r.holds(errs, "kept")
	})
}

func TestAPreparedDropHoldsSendsAndTurnsAwayOnlyItsOwnConsumers(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.consumer(AutoAck, prices, audit).Close()
		_, finish, err := r.PrepareDrop(Selection{From: prices, Subscription: audit.Subscription})
		r.must(err)
		_, err = r.session(AutoAck).Consume(prices, audit)
		r.fails(err, ErrInUse)
		other, sent := r.consumer(AutoAck, prices, ConsumerOptions{}), make(chan error)
		go func() { sent <- r.trySend(prices, texts("late")...) }()
		synctest.Wait()
		r.expect(other)
		r.must(finish(false))
		r.must(<-sent)
		r.expect(other, "late")
		r.expect(r.consumer(AutoAck, prices, audit), "late")
	})
}

func TestBrowseGoesOnFromAPosition(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, numbers(3)...)
		r.take(r.consumer(ClientAck, orders, ConsumerOptions{}), 1)
		var after uint64
		for _, want := range numbers(3) {
			for m, err := range r.Browse(r.ctx, Selection{From: orders}, after) {
				r.must(err)
				r.equal("next", []any{want, want == "0"}, []any{string(m.Body), m.InFlight})
				after = m.Position
				break
			}
		}
	})
}

func TestConfigureChangesTheRulesUnderItsClientsAndDiscardsNothing(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages, s.TTL, s.OnExpiry = 1, time.Minute, Discard }, func(r *rig) {
		r.send(orders, "a")
		waiting := make(chan error)
		go func() { waiting <- r.trySend(orders, texts("b")...) }()
		synctest.Wait()
		larger := r.options.Destinations[orders]
		larger.Quota.Messages = -1
		r.fails(r.Configure(Options{Destinations: map[Destination]Settings{orders: larger}}), ErrInvalid, "quota.messages")
		larger.Quota.Messages = 2
		r.must(r.Configure(Options{Destinations: map[Destination]Settings{orders: larger}}))
		r.must(<-waiting)
		r.must(r.Configure(Options{QueueDefaults: &larger}))
		time.Sleep(time.Minute)
		r.holds(orders, "a", "b")
	})
}

func TestALetterIsReplayedInItsOwnSubscriptionAsFarAsThereIsRoom(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages, s.Redelivery.Limit = 2, new(0) }, func(r *rig) {
		failing, other := r.consumer(ClientAck, prices, audit), r.consumer(AutoAck, prices, ConsumerOptions{})
		for _, body := range numbers(3) {
			r.send(prices, body)
			r.expect(other, body)
			r.must(failing.session.Release(r.expect(failing, body)...))
		}
		remover, err := deadletter.OpenRemover(r.db)
		r.must(err)
		replayed, err := remover.Replay(r.ctx, deadletter.Choice{}, func(letters deadletter.Replay) error {
			return r.Replay(r.ctx, prices, letters.Subscription, letters)
		})
		r.fails(err, ErrFull)
		r.equal("replayed", int64(2), replayed)
		r.expect(other)
		r.must(failing.session.Acknowledge(r.expect(failing, "0", "1")...))
		purged, err := remover.Purge(r.ctx, deadletter.Choice{Origin: "topic:prices", Reason: deadletter.RedeliveryLimit})
		r.must(err)
		room, _ := r.db.Room()
		r.equal("purged, and all room is back", []any{int64(1), r.limits.Quota}, []any{purged, room})
	})
}

func TestAMoveThatCannotWorkChangesNothing(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.options.AutoCreate = true
		r.crash()
		r.send(orders, "a")
		for from, to := range map[Destination]Destination{orders: prices, errs: Topic("mistyped"), Queue("mistyped"): Queue("new")} {
			_, err := r.Move(r.ctx, Selection{From: from}, to, nil)
			r.fails(err, ErrNotFound)
		}
		r.holds(orders, "a")
		r.equal("destinations", 3, len(r.Statuses()))
	})
}

func TestMoveLeavesAUnitWholeThatAConsumerIsWorkingOn(t *testing.T) {
	run(t, nil, func(r *rig) {
		for _, body := range []string{"a0", "b0", "a1"} {
			r.must(r.trySend(errs, message.Message{Body: []byte(body), Properties: message.Map{{Name: "JMSXGroupID", Value: message.String(body[:1])}}}))
		}
		r.take(r.consumer(ClientAck, errs, ConsumerOptions{}), 1)
		_, err := r.Move(r.ctx, Selection{From: errs}, orders, nil)
		r.must(err)
		r.holds(orders, "b0")
	})
}

func (r *rig) discard(d Destination) error {
	_, err := r.Delete(d, true)
	return err
}
