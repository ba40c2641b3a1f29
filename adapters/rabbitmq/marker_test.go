package rabbitmq

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func (r *rig) wantCrash(after string, want bool) adapters.Source {
	r.Helper()
	s, proof := recovered(r, r.adapter.OpenSource)
	if proof.Crashed != want || proof.Undoable == 0 {
		r.Fatalf("after %s the proof is %+v", after, proof)
	}
	return s
}

func TestOnlyAFaultOfTheBrokerIsASignOfACrash(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Classic, nil)
		r.PublishMany(r.T, "", queue, 10, numbered)
		proxy, s := r.proxied(), r.source()
		r.take(s, 1)
		for range 3 {
			proxy.Cut()
			s = r.wantCrash("a cut", false)
		}
		r.must(s.Close())

		// A restart empties the canary's queue. The sign stays until the next ack.
		r.eventually("the canary is taken", func() bool { return len(r.ReadAll(r.T, s.(*source).consumer.canary.queue)) > 0 })
		r.must(r.wantCrash("a restart", true).Close())
		s = r.wantCrash("a restart and a crash of Ferry", true)
		r.take(s, 1)
		r.must(s.Close())

		// To its consumer, a queue whose node is lost looks like one that is deleted.
		s = r.wantCrash("a close", false)
		r.take(s, 1)
		r.DeleteQueue(r.T, queue)
		_, err := s.Check(r.ctx)
		wantError(r, err, queue)
		r.must(s.Close())
		r.DeclareQueue(r.T, queue, rabbitpeer.Classic, nil)
		r.wantCrash("the loss of the queue", true)
	})
}

// It changes the broker's settings, so it does not run beside other tests.
func TestAnAlarmUsesUpNoDeliveries(t *testing.T) {
	r := newRig(t, rabbitpeer.V4)
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	s := r.source()
	r.Publish(t, "", queue, numbered(0))
	r.take(s, 1)
	r.must(s.Close())
	r.eventually("the source has gone", func() bool { return r.Inspect(t, queue).Consumers == 0 })
	r.Publish(t, "", queue, numbered(1))

	r.Ctl(t, "eval", "rabbit_alarm:set_alarm({{resource_limit, memory, node()}, []}).")
	defer r.Ctl(t, "eval", "rabbit_alarm:clear_alarm({resource_limit, memory, node()}).")
	blocked, err := r.adapter.OpenSource(r.ctx, r.link)
	r.must(err)
	defer blocked.Close()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go func() {
		for blocked.(*source).conn.alarm.Load() == nil && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	_, err = blocked.Recover(ctx, r.checkpoint)
	wantError(t, err, "alarm")
	if r.Read(t, queue, 1)[0].Redelivered {
		t.Error("the message was delivered during the alarm")
	}
}

func TestAQueueThatStopsAnsweringIsASignOfACrash(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	r.PublishMany(t, "", queue, 10, numbered)
	r.link.Timeout = 4 * time.Second
	s := r.source()
	r.take(s, 1)
	r.receive(s, roomy)
	r.Ctl(t, "eval", "sys:suspend('%2F_"+queue+"').")
	for err := error(nil); err == nil; {
		// Each starts or cancels a consumer, for which the channel waits on the queue.
		if _, err = s.Drain(r.ctx); err == nil {
			ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
			_, err = s.Receive(ctx, roomy)
			cancel()
		}
	}
	r.must(s.Close())
	r.Ctl(t, "eval", "sys:resume('%2F_"+queue+"').")
	r.link.Timeout = patience
	r.wantCrash("a time-out", true)
}

// The queue gets the two commands that a break between nodes puts in its log.
func TestDeliveriesThatAQuorumQueueTakesBackAreNotGivenTwice(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Quorum, nil)
		r.checkpoint.State = encodeState(sourceState{Ceiling: 64})
		s := r.source()
		for i := range 3 {
			r.Publish(r.T, "", queue, numbered(i))
			r.receive(s, roomy)
		}
		r.Ctl(r.T, "eval", "[ra:process_command({'%2F_"+queue+"', node()}, C) || C <- [{down, self(), noconnection}, {nodeup, node()}]].")
		if d, err := s.Receive(r.ctx, roomy); !errors.Is(err, errTakenBack) {
			r.Fatalf("the source gave %q: %v", bodiesOf(d.Messages), err)
		}
		r.must(s.Close())
		r.wantCrash("the break", true)
	})
}
