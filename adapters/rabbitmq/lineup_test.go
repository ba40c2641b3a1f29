package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// returnFirst takes so many messages with a plain client and breaks off, as a connection does that ends in its line-up.
func (r *rig) returnFirst(queue string, count int) {
	r.awaitNoConsumer(queue)
	r.Do(r.T, func(ch *amqp.Channel) error {
		r.must(ch.Qos(count, 0, false))
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		for i := 0; i < count && err == nil; i++ {
			<-deliveries
		}
		return err
	})
	r.awaitNoConsumer(queue)
}

func (r *rig) awaitNoConsumer(queue string) {
	r.eventually("the queue has its messages back", func() bool {
		counts := r.Inspect(r.T, queue)
		return counts.Consumers == 0 && counts.Messages > 0
	})
}

func TestOrderHoldsWhenLaterConnectionsTakeFewerMessages(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 1500
		queue := r.useQueue(kind, nil)
		r.PublishMany(r.T, "", queue, count, numbered)
		proxy, s := r.proxied(), r.source()
		taken := r.take(s, 500)
		r.eventually("the window is full", func() bool { return count-len(taken)-r.Count(r.T, queue) >= 150 })
		proxy.Cut()
		for _, some := range []int{40, 7} {
			r.must(r.source().Close())
			r.returnFirst(queue, some)
		}
		// As after time-outs. Each of these connections takes a little of what it has sorted.
		for range 2 {
			s = r.source()
			taken = append(taken, r.ack(r.receive(s, adapters.Limit{Messages: 3, Bytes: 1 << 20, Ahead: 1}))...)
			r.must(s.Close())
			r.awaitNoConsumer(queue)
		}
		r.wantCount(bodiesOf(append(taken, r.take(r.source(), count-len(taken))...)), count)
		if r.warned("out of order") {
			r.Errorf("the warnings are %q", r.warnings)
		}
	})
}

func TestSortingByReturnsUndoesAnySeriesOfBreaks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var returned []arrival
		var next uint64
		deliver := func(count int) (held []arrival) {
			old := min(count, len(returned))
			held, returned = slices.Clone(returned[:old]), returned[old:]
			for ; len(held) < count; next++ {
				held = append(held, arrival{tag: next, message: message.Message{DeliveryCount: 1}})
			}
			return held
		}
		for _, count := range rapid.SliceOf(rapid.IntRange(1, 30)).Draw(t, "held at each break") {
			for _, a := range deliver(count) {
				a.message.DeliveryCount++
				returned = append(returned, a)
			}
		}
		f := feed{ready: deliver(len(returned) + 1)}
		f.release(true, false, false)
		for i, a := range f.ready {
			if a.tag != uint64(i) {
				t.Fatalf("message %d is in place %d", a.tag, i)
			}
		}
	})
}

// A second connection holds the oldest messages, as the consumer of a lost node does until the others notice.
func TestNewMessagesWaitForThoseThatALostNodeStillHolds(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		const count, held = 100, 30
		queue := r.useQueue(rabbitpeer.Quorum, nil)
		r.PublishMany(r.T, "", queue, count, numbered)
		r.checkpoint.State = encodeState(sourceState{Ceiling: 32})
		var s adapters.Source
		r.Do(r.T, func(ch *amqp.Channel) error {
			r.must(ch.Qos(held, 0, false))
			_, err := ch.Consume(queue, "", false, false, false, false, nil)
			r.eventually("they are held", func() bool { return r.Count(r.T, queue) == count-held })
			var proof adapters.Proof
			if s, proof = recovered(r, r.adapter.OpenSource); !proof.Crashed {
				r.Error("the proof has no sign of a crash")
			}
			r.eventually("the source has a newer message", func() bool { return r.poll(s) && r.Count(r.T, queue) < count-held })
			return err
		})
		r.wantCount(bodiesOf(r.take(s, count)), count)
	})
}

// poll lets the source take messages from the broker, and fails if it gives any.
func (r *rig) poll(s adapters.Source) bool {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
	defer cancel()
	d, err := s.Receive(ctx, roomy)
	if err != nil || len(d.Messages) > 0 {
		r.Fatalf("the source gave %q: %v", bodiesOf(d.Messages), err)
	}
	return true
}

func TestConnectionsThatKeepBreakingDoNotUseUpTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	const count = 50
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	r.PublishMany(t, "", queue, count, numbered)
	r.checkpoint.State = encodeState(sourceState{Ceiling: 64})
	proxy := r.proxied()
	for range usualDeliveryLimit + 5 {
		s, err := r.adapter.OpenSource(r.ctx, r.link)
		r.must(err)
		proof, err := s.Recover(r.ctx, r.checkpoint)
		if r.store(proof.State); err == nil {
			r.receive(s, roomy)
		} else if !errors.Is(err, adapters.ErrLocked) {
			wantError(t, err, "delivery limit", "Ferry waits")
		}
		proxy.Cut()
		r.must(s.Close())
		r.awaitNoConsumer(queue)
	}
	r.letRestPass()
	r.wantCount(bodiesOf(r.take(r.source(), count)), count)
}

func (r *rig) letRestPass() {
	var state sourceState
	r.must(decodeState(r.checkpoint.State, &state))
	state.Attempts.At = state.Attempts.At.Add(-longestRest)
	r.checkpoint.State = encodeState(state)
}

func TestNearTheDeliveryLimitABreakCountsAgainstOneMessage(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		const count, limit = 12, 4
		queue := r.useQueue(rabbitpeer.Quorum, amqp.Table{deliveryLimitArg: limit, "x-message-ttl": 600_000, "x-single-active-consumer": true})
		r.PublishMany(r.T, "", queue, count, numbered)
		for range limit - 1 {
			r.returnFirst(queue, count)
		}
		for range count {
			s := r.source()
			r.receive(s, roomy)
			r.must(s.Close())
			r.awaitNoConsumer(queue)
			r.letRestPass()
		}
		r.wantCount(bodiesOf(r.take(r.source(), count)), count)
	})
}

func TestAnOrderThatCannotBeMendedIsReported(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Quorum, amqp.Table{deliveryLimitArg: 4})
		r.PublishMany(r.T, "", queue, 5, numbered)
		for _, some := range []int{5, 5, 5, 1} {
			r.returnFirst(queue, some)
		}
		if got := bodiesOf(r.take(r.source(), 5)); got[4] != "1" {
			r.Errorf("got %q", got)
		}
		r.eventually("it is reported", func() bool { return r.warned("out of order") })
	})
}

// The management UI looks at a message in this way.
func TestAMessageThatAnotherClientGivesBackLateIsReported(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		queue := r.useQueue(kind, nil)
		r.checkpoint.State = encodeState(sourceState{Ceiling: 64})
		s := r.source()
		r.Publish(r.T, "", queue, numbered(0))
		r.take(s, 1)
		r.drain(s)
		r.PublishMany(r.T, "", queue, 2, numbered)
		r.Do(r.T, func(ch *amqp.Channel) error {
			_, _, err := ch.Get(queue, false)
			r.take(s, 1)
			return err
		})
		r.eventually("it is reported", func() bool { return r.warned("out of order") })
	})
}

func TestOnlyAReturnThatFerryCannotHaveCausedIsASurprise(t *testing.T) {
	for name, c := range map[string]struct {
		quorum   bool
		before   func(*feed)
		fresh    int
		priority uint8
		want     surprise
	}{
		"right after a cancel":         {true, func(f *feed) { f.stopped(true) }, 0, 0, noSurprise},
		"later after a cancel":         {true, func(f *feed) { f.stopped(true) }, 1, 0, takenBack},
		"after a full consumer's end":  {true, func(f *feed) { f.stopped(false) }, 0, 0, takenBack},
		"after a decoy and a burst":    {true, (*feed).expectDrawn, 6, 0, noSurprise},
		"after a decoy and no burst":   {true, (*feed).expectDrawn, 2, 0, takenBack},
		"beside another consumer":      {true, func(f *feed) { f.share(true) }, 0, 0, either},
		"of another priority, classic": {false, func(*feed) {}, 0, 5, noSurprise},
	} {
		f := &feed{quorum: c.quorum, linedUp: true, window: window{limit: roomy, ceiling: 8, prefetch: 8, received: 5, acked: 3}}
		c.before(f)
		for range c.fresh {
			f.add(&amqp.Delivery{})
		}
		if got := f.add(&amqp.Delivery{Redelivered: true, Priority: c.priority}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestRestsGrowFromAQuarterOfTheLimit(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	for _, c := range []struct {
		spent, limit int
		ago, want    time.Duration
	}{
		{4, 20, 0, 0},
		{5, 20, 0, firstRest},
		{9, 20, time.Second, 3 * time.Second},
		{1000, 20, 0, longestRest},
		{1000, 20, time.Hour, 0},
		{1000, 20, -time.Hour, 0}, // the clock was set back
		{1, 3, 0, 0},
		{2, 5, 0, 2 * time.Second},
		{2, 0, 0, longestRest},
	} {
		if got := (attempts{Spent: c.spent, At: now.Add(-c.ago)}).rest(c.limit, now); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
