package queues

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/schema"
)

func TestAMessageKeepsItsFieldsAndGetsAnIDAndATime(t *testing.T) {
	run(t, nil, func(r *rig) {
		for _, size := range []int{0, 1, 2 * inlineBytes} {
			sent := message.Message{
				Key: []byte{}, Subject: "s", Type: "t", ContentType: "c", CorrelationID: "c1", ReplyTo: "/queue/r", Priority: new(uint8(7)),
				Transient: true, UnitOfOrder: "u", Body: make([]byte, size), BodyKind: message.ObjectBody,
				Properties: message.Map{{Name: "n", Value: message.Int16(3)}, {Name: "null"}},
			}
			r.must(r.trySend(orders, sent))
			got, err := r.consumer(AutoAck, orders, ConsumerOptions{}).Receive(r.ctx)
			r.must(err)
			r.equal("an id and a time", true, strings.HasPrefix(got.ID, "ID:") && got.Timestamp.Equal(time.Now()) && got.Body != nil)
			sent.ID, sent.Timestamp, sent.DeliveryCount = got.ID, got.Timestamp, 1
			r.equal("message", sent, got.Message)
		}
	})
}

func TestWaitingConsumersTakeTurns(t *testing.T) {
	run(t, nil, func(r *rig) {
		ctx, cancel := context.WithCancel(r.ctx)
		var counts [3]int
		var consumers sync.WaitGroup
		for i := range counts {
			// None acknowledges: a message that is just leaving counts twice, which makes the next share smaller.
			c := r.consumer(ClientAck, orders, ConsumerOptions{})
			consumers.Go(func() {
				for ctx.Err() == nil {
					batch, _ := c.ReceiveBatch(ctx, Limit{Messages: 100, Wait: time.Hour})
					counts[i] += len(batch)
					time.Sleep(time.Millisecond)
				}
			})
		}
		for _, burst := range []int{1, 1, 1, 30} {
			time.Sleep(time.Second)
			r.send(orders, numbers(burst)...)
		}
		time.Sleep(time.Second)
		cancel()
		consumers.Wait()
		r.equal("received by each", [3]int{11, 11, 11}, counts)
	})
}

func TestAWaitingConsumerGetsWhatComesDueOrComesBack(t *testing.T) {
	run(t, func(s *Settings) { s.Redelivery.Delay = 5 * time.Second }, func(r *rig) {
		c, began := r.consumer(ClientAck, orders, ConsumerOptions{}), time.Now()
		r.must(r.trySend(orders, message.Message{DeliverAt: began.Add(time.Minute)}))
		for _, after := range []time.Duration{time.Minute, 65 * time.Second} {
			d, err := c.Receive(r.ctx)
			r.must(err)
			r.equal("waited", after, time.Since(began))
			r.must(c.session.Release(d))
		}
	})
}

func TestAUnitsHolderGetsItsNextMessageWhileOthersWait(t *testing.T) {
	run(t, nil, func(r *rig) {
		holder, other := r.consumer(Transacted, orders, ConsumerOptions{}), r.consumer(ClientAck, orders, ConsumerOptions{})
		inUnit := func(body string) message.Message { return message.Message{UnitOfOrder: "u", Body: []byte(body)} }
		r.must(r.trySend(orders, inUnit("1")))
		r.expect(holder, "1")
		got := make(chan string, 2)
		for _, c := range []*Consumer{other, holder} {
			go func() {
				d, _ := c.Receive(r.ctx)
				got <- fmt.Sprint(c == holder, " ", string(d.Body))
			}()
			synctest.Wait()
		}
		r.must(r.trySend(orders, inUnit("2"), inUnit("3")))
		r.equal("first", "true 2", <-got)
		r.must(holder.session.Commit(r.ctx))
		r.equal("once the unit is free", "false 3", <-got)
	})
}

func TestARareSelectorReadsTheBacklogOnce(t *testing.T) {
	run(t, nil, func(r *rig) {
		const backlog = 2000
		r.send(orders, numbers(backlog)...)
		busy, before := r.consumer(ClientAck, orders, ConsumerOptions{}), r.backend.rows.Load()
		for range 20 {
			r.must(r.trySend(orders, message.Message{Type: "rare", Body: []byte("found")}))
			r.must(busy.session.Release(r.take(busy, 1)...))
			// A new consumer each time, as over HTTP.
			c := r.consumer(AutoAck, orders, ConsumerOptions{Selector: "JMSType = 'rare'"})
			r.expect(c, "found")
			c.session.Close()
		}
		if read := r.backend.rows.Load() - before; read > backlog+200 {
			r.t.Fatalf("%d rows were read", read)
		}
	})
}

func TestDupsOKAcknowledgesAtTheNextReceive(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, "a", "b", "c")
		c := r.consumer(DupsOK, orders, ConsumerOptions{})
		r.take(c, 1)
		r.holds(orders, "a", "b", "c")
		r.take(c, 1)
		r.holds(orders, "b", "c")
		r.must(c.session.Rollback())
		r.equal("deliveries", 2, r.expect(c, "b", "c")[0].DeliveryCount)
		c.Close()
		r.holds(orders)
	})
}

func TestEachExpiryPolicy(t *testing.T) {
	for policy, check := range map[Expiry]func(*rig){
		DeadLetter: func(r *rig) { r.equal("letters", []string{"expired old"}, r.letters()) },
		Discard:    func(r *rig) { r.equal("letters", []string{}, r.letters()) },
		Log:        func(r *rig) { r.hasLogged("msg=expired queue=orders id=ID:") },
		Redirect: func(r *rig) {
			time.Sleep(time.Hour)
			r.expect(r.consumer(AutoAck, errs, ConsumerOptions{Selector: "ferry_reason = 'expired' AND ferry_origin = 'queue:orders'"}), "old")
		},
	} {
		t.Run(string(policy), func(t *testing.T) {
			run(t, func(s *Settings) { s.TTL, s.OnExpiry, s.ErrorQueue = time.Minute, policy, errs.Name }, func(r *rig) {
				r.must(r.trySend(orders, message.Message{Body: []byte("old")}, message.Message{Body: []byte("own"), Expires: time.Now().Add(24 * time.Hour)}))
				time.Sleep(time.Minute)
				r.holds(orders, "own")
				r.equal("expired", int64(1), r.backlog(orders).Books.Expired)
				check(r)
			})
		})
	}
}

func TestPastTheRedeliveryLimitAMessageGoesToTheErrorQueueIfThatHasRoom(t *testing.T) {
	run(t, func(s *Settings) { s.Redelivery.Limit, s.ErrorQueue = new(1), errs.Name }, func(r *rig) {
		small := Defaults()
		small.Quota.Messages = 1
		r.options.Destinations[errs] = small
		r.send(orders, "a", "b")
		for range 2 { // a message that crashes the broker counts too
			r.crash()
			r.expect(r.consumer(ClientAck, orders, ConsumerOptions{}), "a", "b")
		}
		r.crash()
		r.expect(r.consumer(ClientAck, orders, ConsumerOptions{}))
		r.holds(errs, "a")
		r.equal("letters", []string{"redelivery-limit b"}, r.letters())
	})
}

func TestOverridesWinOverTheSender(t *testing.T) {
	run(t, func(s *Settings) {
		s.Override.Priority, s.Override.Persistent = new(uint8(1)), new(true)
		s.Override.TTL, s.Override.Delay = new(time.Duration(0)), new(time.Hour)
	}, func(r *rig) {
		began := time.Now()
		r.must(r.trySend(orders, message.Message{Priority: new(uint8(9)), Transient: true, Expires: began.Add(time.Second)}))
		d, err := r.consumer(AutoAck, orders, ConsumerOptions{}).Receive(r.ctx)
		r.must(err)
		r.equal("fields", []any{uint8(1), false, true, time.Hour}, []any{*d.Priority, d.Transient, d.Expires.IsZero(), time.Since(began)})
	})
}

func TestARequestIsAnsweredOnATemporaryQueueThatThenEnds(t *testing.T) {
	run(t, nil, func(r *rig) {
		server := r.consumer(AutoAck, orders, ConsumerOptions{})
		var replyTo Destination
		var served sync.WaitGroup
		served.Go(func() {
			request, _ := server.Receive(r.ctx)
			replyTo, _ = ParseDestination(request.ReplyTo)
			_, err := server.session.Consume(replyTo, ConsumerOptions{})
			_ = server.session.Send(r.ctx, replyTo, texts(err.Error(), "unread")...)
		})
		reply, err := r.Request(r.ctx, orders, message.Message{})
		r.must(err)
		served.Wait()
		r.equal("another client is kept out", true, strings.Contains(string(reply.Body), "only the client that made it"))
		r.fails(r.trySend(replyTo, message.Message{}), ErrNotFound, "temporary")
		time.Sleep(round)
		r.leavesNoRows()
		r.equal("queues stored", 1, len(r.keys(schema.Queue)))
	})
}

func TestASenderMayUseItsBufferAgain(t *testing.T) {
	for _, mode := range []Mode{AutoAck, Transacted} {
		run(t, nil, func(r *rig) {
			s, buffer := r.session(mode), []byte("-")
			for _, body := range numbers(10) {
				copy(buffer, body)
				r.must(s.Send(r.ctx, orders, message.Message{Body: buffer, Transient: true}))
			}
			_ = s.Commit(r.ctx) // only one of the two modes has any
			r.holds(orders, numbers(10)...)
		})
	}
}

func TestAMessageThatOneSelectorTookIsNotKeptForAnother(t *testing.T) {
	run(t, nil, func(r *rig) {
		all, picky := r.consumer(AutoAck, orders, ConsumerOptions{}), r.consumer(AutoAck, orders, ConsumerOptions{Selector: "true"})
		r.expect(all)
		r.send(orders, "a")
		r.expect(picky, "a")
		r.expect(all)
	})
}
