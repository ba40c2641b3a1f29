package queues

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters/message"
)

func TestAUnitWaitsForAMoveThatMayYetFail(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 1 }, func(r *rig) {
		r.send(orders, "full")
		r.must(r.trySend(errs, message.Message{UnitOfOrder: "u", Body: []byte("a")}, message.Message{UnitOfOrder: "u", Body: []byte("b")}))
		moving := make(chan error, 1)
		go func() {
			_, err := r.Move(r.ctx, Selection{From: errs}, orders, nil)
			moving <- err
		}()
		synctest.Wait()
		c := r.consumer(AutoAck, errs, ConsumerOptions{})
		got := bodiesOf(r.take(c, 2))
		r.fails(<-moving, ErrFull)
		r.equal("received", []string{"a", "b"}, append(got, bodiesOf(r.take(c, 2))...))
	})
}

func TestAQueueThatIsMadeAndDeletedDuringOneSyncStaysDeleted(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.options.AutoCreate = true
		r.crash()
		r.backend.slowNext.Store(true)
		r.must(r.trySend(orders, message.Message{Transient: true}))
		synctest.Wait()
		r.consumer(AutoAck, Queue("brief"), ConsumerOptions{}).Close()
		r.must(r.discard(Queue("brief")))
		r.crash()
		_, err := r.Status(Queue("brief"))
		r.fails(err, ErrNotFound)
	})
}

func TestASendThatWaitsIsRefusedWhenItsQueueLeavesTheConfig(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 1 }, func(r *rig) {
		r.send(orders, "a")
		waiting := make(chan error)
		go func() { waiting <- r.trySend(orders, texts("b")...) }()
		synctest.Wait()
		r.must(r.Configure(Options{}))
		r.fails(<-waiting, ErrNotFound, "left the config")
	})
}

func TestCloseEndsAWaitForFlowControl(t *testing.T) {
	run(t, func(s *Settings) {
		s.Quota.Messages, s.Thresholds.High, s.Thresholds.Low, s.FlowControl.Min, s.FlowControl.Max = 1000, 0.001, 0, 1, 1
	}, func(r *rig) {
		r.send(orders, "a")
		s, began := r.session(AutoAck), time.Now()
		time.AfterFunc(time.Second, s.Close)
		r.fails(s.Send(r.ctx, orders, texts(numbers(100)...)...), ErrClosed)
		r.equal("waited", time.Second, time.Since(began))
	})
}
