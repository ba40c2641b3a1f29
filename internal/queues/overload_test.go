package queues

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

func TestASendWaitsForRoomAndThenFailsWithTheSessionUsable(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 2 }, func(r *rig) {
		c, began := r.consumer(ClientAck, orders, ConsumerOptions{}), time.Now()
		s := c.session
		r.fails(s.Send(r.ctx, orders, texts("1", "2", "3")...), ErrFull, "can never hold")
		r.send(orders, "a", "b")
		held := r.take(c, 1)
		_, err := s.Submit(r.ctx, Transaction{Acks: held, Sends: []Send{{To: errs}, {To: orders}}})
		r.fails(err, ErrFull, `queue "orders"`, "2 messages")
		r.equal("waited", time.Second, time.Since(began))
		r.holds(errs)
		r.must(s.Acknowledge(held...))
		r.must(s.Send(r.ctx, orders, texts("c")...))
		r.holds(orders, "b", "c")
	})
}

func TestWaitingSendsAreServedInOrderAndHoldUpNoOtherQueue(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 2 }, func(r *rig) {
		r.send(orders, "a", "b")
		var senders sync.WaitGroup
		for _, bodies := range [][]string{{"c", "d"}, {"e"}, {"f"}} {
			senders.Go(func() { _ = r.trySend(orders, texts(bodies...)...) })
			synctest.Wait()
		}
		r.send(errs, "meanwhile")
		c := r.consumer(AutoAck, orders, ConsumerOptions{})
		for _, want := range []string{"a", "b", "c", "d", "e", "f"} {
			d, err := c.Receive(r.ctx)
			r.must(err)
			r.equal("next", want, string(d.Body))
		}
		senders.Wait()
	})
}

func TestTheInstancesQuotaCoversEveryQueueThroughARestart(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.limits.Quota.Messages = 3
		r.send(orders, "a", "b")
		r.crash()
		r.send(errs, "c")
		r.fails(r.trySend(errs, message.Message{}), ErrFull, "instance's quota")
		c := r.consumer(AutoAck, orders, ConsumerOptions{})
		time.AfterFunc(time.Second/2, func() { _, _ = c.Receive(r.ctx) })
		r.send(errs, "d")
	})
}

func TestAMessageMayBeAsLargeAsTheLimitAndNoLarger(t *testing.T) {
	run(t, func(s *Settings) { s.MaxMessageSize = 100 }, func(r *rig) {
		fits := strings.Repeat("x", 100)
		r.fails(r.trySend(orders, texts(fits, fits+"x")...), ErrTooLarge, "max_message_size")
		r.send(orders, fits)
		r.holds(orders, fits)
		r.fails(r.trySend(errs, make([]message.Message, maxTransactionSends+1)...), ErrTooLarge, "commit less")
	})
}

func TestAFullDiskRefusesSendsUntilThereIsRoomAndLosesNothing(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.disk.SetCapacity(20 << 10)
		var confirmed []string
		var err error
		for i := 0; err == nil; i++ {
			body := strings.Repeat(string(rune('a'+i)), 3<<10)
			if err = r.trySend(orders, texts(body)...); err == nil {
				confirmed = append(confirmed, body)
			}
		}
		r.fails(r.trySend(orders, texts(confirmed[0])...), ErrFull, "disk")
		r.expect(r.consumer(AutoAck, orders, ConsumerOptions{}), confirmed...)
		time.Sleep(time.Second)
		r.send(orders, "again")
		r.crash()
		r.holds(orders, "again")
	})
}

func TestFlowControlSlowsProducersStepByStepAndLetsThemGoAgain(t *testing.T) {
	run(t, func(s *Settings) {
		s.Quota.Messages, s.Thresholds.High, s.Thresholds.Low = 1000, 0.01, 0.005
		s.FlowControl.Min, s.FlowControl.Max, s.FlowControl.Interval, s.FlowControl.Steps = 1, 100, time.Minute, 2
	}, func(r *rig) {
		takes := func(want time.Duration) {
			r.t.Helper()
			began := time.Now()
			r.send(orders, "x")
			r.equal("a send takes", want, time.Since(began).Round(time.Millisecond))
		}
		r.send(orders, numbers(9)...)
		takes(0)
		r.hasLogged("above its high threshold")
		for _, want := range []time.Duration{10 * time.Millisecond, 100 * time.Millisecond, time.Second, time.Second} {
			takes(want)
			time.Sleep(30 * time.Second)
		}
		r.take(r.consumer(AutoAck, orders, ConsumerOptions{}), 100)
		r.hasLogged("down to its low threshold")
		for _, want := range []time.Duration{time.Second, 100 * time.Millisecond, 10 * time.Millisecond, 0} {
			takes(want)
			time.Sleep(30 * time.Second)
		}
	})
}

func TestCloseEndsEveryWaitAndStoresTransientMessages(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages, s.SendTimeout = 1, time.Hour }, func(r *rig) {
		r.must(r.trySend(orders, message.Message{Transient: true, Body: []byte("kept")}))
		c, failures := r.consumer(AutoAck, errs, ConsumerOptions{}), make(chan error)
		go func() { failures <- r.trySend(orders, message.Message{}) }()
		go func() {
			_, err := c.Receive(r.ctx)
			failures <- err
		}()
		synctest.Wait()
		r.must(r.Close())
		for range 2 {
			r.fails(<-failures, ErrClosed)
		}
		r.start()
		r.holds(orders, "kept")
	})
}

func TestWaitingSendsAddNoWorkToOtherCommits(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 1 }, func(r *rig) {
		r.send(orders, "full")
		s := r.session(AutoAck)
		cost := func() float64 {
			return testing.AllocsPerRun(5, func() { r.must(s.Send(r.ctx, errs, message.Message{})) })
		}
		alone := cost()
		var senders sync.WaitGroup
		defer senders.Wait()
		for range 500 {
			senders.Go(func() { _ = r.trySend(orders, message.Message{}) })
		}
		synctest.Wait()
		if crowded := cost(); crowded > alone+100 {
			r.t.Fatalf("a send allocates %v times, and %v beside those that wait", alone, crowded)
		}
	})
}

func TestRoomKeepsTheCopiesOfOneBatchWithinATransaction(t *testing.T) {
	run(t, nil, func(r *rig) {
		for range 200 {
			r.consumer(AutoAck, prices, ConsumerOptions{})
		}
		messages, bytes := r.Room(prices)
		r.equal("room", []int64{maxTransactionSends / 200, maxTransactionBytes / 200}, []int64{messages, bytes})
	})
}

func TestATransactionWithTooManyCopiesIsRefusedAtOnce(t *testing.T) {
	run(t, nil, func(r *rig) {
		for range 200 {
			r.consumer(AutoAck, prices, ConsumerOptions{})
		}
		r.fails(r.trySend(prices, make([]message.Message, maxCopies/200+1)...), ErrTooLarge, "each subscription")
		r.fails(r.trySend(prices, message.Message{Type: strings.Repeat("x", 2<<20)}), ErrTooLarge, "each subscription")
		r.must(r.trySend(prices, message.Message{Body: make([]byte, 2<<20)}))
	})
}

func TestAFullInstanceLetsATransactionPassOnWhatItAcknowledges(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.limits.Quota.Messages = 1
		r.crash()
		r.send(orders, "a")
		c := r.consumer(Transacted, orders, ConsumerOptions{})
		r.must(c.session.Send(r.ctx, errs, r.take(c, 1)[0].Message))
		r.must(c.session.Commit(r.ctx))
		r.holds(errs, "a")
	})
}
