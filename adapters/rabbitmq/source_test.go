package rabbitmq

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func TestPollingKeepsOrderWhileMessagesKeepComing(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 600
		queue := r.useQueue(kind, nil)
		s := r.source()
		var publisher sync.WaitGroup
		defer publisher.Wait()
		publisher.Go(func() {
			r.PublishMany(r.T, "", queue, count, func(i int) amqp.Publishing {
				time.Sleep(time.Millisecond) // a trickle, so that cancels meet deliveries
				return numbered(i)
			})
		})
		limit := adapters.Limit{Messages: 200, Bytes: 1 << 20}
		var taken []message.Message
		for len(taken) < count {
			first, rest := r.receive(s, limit), r.drain(s)
			if held := len(first.Messages) + len(rest.Messages); held > limit.Messages {
				r.Fatalf("the source held %d messages", held)
			}
			taken = slices.Concat(taken, r.ack(first), r.ack(rest))
		}
		r.wantCount(bodiesOf(taken), count)
	})
}

func TestChangingTheLimitKeepsOrderAndRedeliversNothing(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 1500
		r.PublishMany(r.T, "", r.useQueue(kind, nil), count, numbered)
		s, random := r.source(), rand.New(rand.NewPCG(1, 2))
		var taken []message.Message
		for len(taken) < count {
			limit := adapters.Limit{Messages: 1 << random.IntN(9), Bytes: 1 << 20, Ahead: random.IntN(4)}
			taken = append(taken, r.ack(r.receive(s, limit))...)
		}
		r.wantCount(bodiesOf(taken), count)
		if slices.ContainsFunc(taken, func(m message.Message) bool { return m.DeliveryCount != 1 }) {
			r.Error("a message was delivered twice")
		}
	})
}

func TestOrderHoldsWhenConnectionsBreakOneAfterAnother(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 1500
		queue := r.useQueue(kind, nil)
		r.PublishMany(r.T, "", queue, count, numbered)
		proxy := r.proxied()
		// The first connection holds a full window; the next two acknowledge nothing.
		s := r.source()
		taken := r.take(s, 500)
		r.eventually("the window is full", func() bool { return count-len(taken)-r.Count(r.T, queue) >= 150 })
		for range 3 {
			r.receive(s, roomy)
			proxy.Cut()
			r.must(s.Close())
			s = r.source()
		}
		r.wantCount(bodiesOf(append(taken, r.take(s, count-len(taken))...)), count)
	})
}

func TestRedeliveryEqualsTheFirstDelivery(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		headers := amqp.Table{"b": int64(1), "a": amqp.Table{"z": "1", "y": true, "x": nil}, "c": "3", "d": []any{"4"}}
		r.Publish(r.T, "", r.useQueue(kind, nil), amqp.Publishing{Headers: headers, Expiration: "600000", Body: []byte("1")})
		var got []message.Message
		for range 2 {
			s := r.source()
			got = append(got, r.receive(s, roomy).Messages...)
			r.must(s.Close())
		}
		if got[0].DeliveryCount != 1 || got[1].DeliveryCount != 2 {
			r.Errorf("delivery counts %d and %d", got[0].DeliveryCount, got[1].DeliveryCount)
		}
		got[1].DeliveryCount, got[1].Expires = 1, got[0].Expires
		if diff := messagegen.Diff(got[0], got[1]); diff != "" {
			r.Error(diff)
		}
	})
}

func TestPrefetchGrowsForSmallMessagesAndStaysLowForLargeOnes(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		limit := adapters.Limit{Messages: 100, Bytes: 512 << 10, Ahead: 2}
		// heldOf takes some messages, and says how many the broker then sends ahead.
		heldOf := func(count, size, taken, least int) int {
			queue := r.useQueue(rabbitpeer.Classic, nil)
			r.PublishMany(r.T, "", queue, count, func(int) amqp.Publishing { return amqp.Publishing{Body: make([]byte, size)} })
			r.checkpoint = adapters.Checkpoint{}
			s := r.source()
			for left := count - taken; count > left; {
				count -= len(r.ack(r.receive(s, limit)))
			}
			r.eventually("the window is full", func() bool { return count-r.Count(r.T, queue) >= least })
			return len(r.drain(s).Messages)
		}
		if held := heldOf(2000, 10, 1000, 150); held > 300 {
			r.Errorf("the source held %d small messages", held)
		}
		if held := heldOf(60, 256<<10, 20, 1); held > 6 {
			r.Errorf("the source held %d large messages", held)
		}
	})
}

func TestAConsumerThatIsNotFullIsNotCancelledForALargerPrefetch(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Quorum, nil)
		r.checkpoint.State = encodeState(sourceState{Ceiling: 16})
		s := r.source()
		c := s.(*source).consumer
		r.Publish(r.T, "", queue, numbered(0))
		first := r.receive(s, roomy)
		r.PublishMany(r.T, "", queue, 13, numbered)
		r.eventually("they have come", func() bool { received, _ := c.progress(); return received == 14 })
		r.ack(first) // it raises the ceiling
		r.must(c.adjust())
		r.want(c.tag(), "ferry-000000000002")
	})
}

func TestMessagesThatEachFillTheLimitAreFetchedOneAtATime(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 10
		queue := r.useQueue(kind, nil)
		r.PublishMany(r.T, "", queue, count, func(int) amqp.Publishing { return amqp.Publishing{Body: make([]byte, 64<<10)} })
		limit := adapters.Limit{Messages: 100, Bytes: 16 << 10, Ahead: 2}
		for range 2 { // the second connection begins with the stored prefetch
			s := r.source()
			for _, most := range []int{firstCeiling, 1, 1} {
				first, rest := r.receive(s, limit), r.drain(s)
				if held := len(first.Messages) + len(rest.Messages); held > most {
					r.Fatalf("the source held %d messages", held)
				}
				r.ack(first)
				r.ack(rest)
			}
			r.must(s.Close())
		}
	})
}

func TestSuddenlyLargeMessagesAreGivenBackRatherThanKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	const count, size = 100, 1 << 20
	queue := r.useQueue(rabbitpeer.Classic, nil)
	r.PublishMany(t, "", queue, count, func(i int) amqp.Publishing {
		return amqp.Publishing{MessageId: strconv.Itoa(i + 1), Body: make([]byte, min(i, 1)*size)}
	})
	// As if the messages had been small until now.
	r.checkpoint.State = encodeState(sourceState{Ceiling: 512})
	s := r.source()
	var ids []string
	note := func(messages []message.Message) {
		for _, m := range messages {
			ids = append(ids, m.ID)
		}
	}
	note(r.ack(r.receive(s, roomy)))
	first := r.receive(s, roomy)
	rest := r.drain(s)
	if held := len(rest.Messages) * size; held > floodMargin+8*roomy.Bytes {
		t.Errorf("the source kept %d bytes", held)
	}
	note(r.ack(first))
	note(r.ack(rest))
	if _, err := s.Receive(r.ctx, roomy); !errors.Is(err, errFlooded) {
		t.Fatalf("Receive: %v", err)
	}
	r.must(s.Close())
	note(r.take(r.source(), count-len(ids)))
	r.wantCount(ids, count)
}

func TestAckedMessagesNeverComeBackAtMostOnce(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 100
		r.checkpoint.Level = qos.AtMostOnce
		queue := r.useQueue(kind, nil)
		r.PublishMany(r.T, "", queue, count+1, numbered)
		proxy, s := r.proxied(), r.source()
		for range count {
			r.ack(r.receive(s, adapters.Limit{Messages: 1, Bytes: 1 << 20, Ahead: count}))
		}
		proxy.Cut()
		if next := bodiesOf(r.take(r.source(), 1)); next[0] != strconv.Itoa(count+1) {
			r.Errorf("then came %q", next)
		}
	})
}

func TestSecondSourceStandsByUntilASilentLinkLetsGo(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Classic, nil)
		direct := r.link
		proxy := r.proxied()
		r.link.Timeout = 6 * time.Second
		s := r.source()
		r.Publish(r.T, "", queue, numbered(0))
		r.take(s, 1)
		last := r.checkpoint.Last

		second, err := r.adapter.OpenSource(r.ctx, direct)
		r.must(err)
		defer second.Close()
		if _, err := second.Recover(r.ctx, r.checkpoint); !errors.Is(err, adapters.ErrLocked) {
			r.Fatalf("Recover beside a running source: %v", err)
		}
		proxy.Silence()
		_, err = s.Receive(r.ctx, roomy)
		wantError(r, err, "silent")
		r.link = direct
		if _, proof := recovered(r, r.adapter.OpenSource); !slices.Equal(proof.Marks, []adapters.Mark{last}) {
			r.Errorf("the proof is %+v, want %v", proof, last)
		}
	})
}

func TestAckFailsOnceTheMarkerQueueIsDeleted(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Classic, nil)
		r.Publish(r.T, "", queue, numbered(0))
		s := r.source()
		d := r.receive(s, roomy)
		marker := s.(*source).lock.queue
		r.DeleteQueue(r.T, marker)
		r.eventually("Check fails", func() bool { _, err := s.Check(r.ctx); return err != nil })
		wantError(r, d.Ack(r.ctx, r.item(nil).Mark), marker, "deleted")
	})
}

// It changes the broker's settings, so it does not run beside other tests.
func TestHeldProofsOutlastTheConsumerTimeout(t *testing.T) {
	sideBySide(t, rabbitpeer.Versions, func(t *testing.T, v rabbitpeer.Version) {
		r := newRig(t, v)
		configure := func(timeout, tick string) {
			r.Ctl(t, "eval", "application:set_env([{rabbit, [{consumer_timeout, "+timeout+"}, {channel_tick_interval, "+tick+"}]}]).")
		}
		configure("2500", "100")
		defer configure("1800000", "60000")
		queue := r.useQueue(rabbitpeer.Classic, nil)
		run := func(a adapters.Adapter, name string) (adapters.Source, adapters.Target) {
			r.adapter, r.link.Name, r.checkpoint = a, name, adapters.Checkpoint{}
			target, source := r.target(), r.source()
			r.mustSend(target, r.items(1)...)
			r.take(source, 1)
			r.drain(source)
			return source, target
		}
		name := r.link.Name
		source, target := run(renewingEvery(50*time.Millisecond), name)
		last := r.checkpoint.Last
		_, control := run(renewingEvery(time.Hour), name+".control")
		r.eventually("a proof that is not renewed times out", func() bool { return control.Check(r.ctx) != nil })

		_, err := source.Check(r.ctx)
		r.must(errors.Join(err, target.Check(r.ctx), source.Close()))
		r.link.Name = name
		if _, proof := recovered(r, r.adapter.OpenSource); !slices.Equal(proof.Marks, []adapters.Mark{last}) {
			t.Errorf("the marker of %s is %+v, want %v", queue, proof, last)
		}
	})
}

func TestReceiveWithAnEndedContextStillStartsDeliveries(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.Publish(r.T, "", r.useQueue(rabbitpeer.Classic, nil), numbered(0))
		s := r.source()
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		r.eventually("the message comes", func() bool {
			d, err := s.Receive(ended, roomy)
			r.must(err)
			return len(d.Messages) > 0
		})
	})
}
