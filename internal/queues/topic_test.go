package queues

import (
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/schema"
)

var audit = ConsumerOptions{Subscription: "audit", Durable: true}

func TestOnlyADurableSubscriptionOutlivesItsConsumerAndACrash(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(prices, "before anyone")
		plain, big := r.consumer(AutoAck, prices, ConsumerOptions{}), strings.Repeat("x", inlineBytes)
		r.consumer(AutoAck, prices, audit).Close()
		r.send(prices, "a")
		r.expect(plain, "a")
		r.send(prices, big)
		r.equal("bodies stored", 1, len(r.keys(schema.Body)))
		r.crash()
		r.expect(r.consumer(AutoAck, prices, ConsumerOptions{}))
		r.expect(r.consumer(AutoAck, prices, audit), "a", big)
		r.leavesNoRows()
	})
}

func TestASubscriptionHasOneConsumerUnlessAllShareIt(t *testing.T) {
	run(t, nil, func(r *rig) {
		shared := ConsumerOptions{Subscription: "work", Shared: true}
		first, second := r.consumer(AutoAck, prices, shared), r.consumer(AutoAck, prices, shared)
		r.consumer(AutoAck, prices, audit)
		for _, options := range []ConsumerOptions{
			audit, {Subscription: "work"}, {Subscription: "work", Shared: true, Selector: "a"}, {Subscription: "work", Shared: true, Durable: true},
		} {
			_, err := first.session.Consume(prices, options)
			r.fails(err, ErrInUse, options.Subscription)
		}
		r.fails(r.Unsubscribe(prices.Name, "audit"), ErrInUse)
		r.send(prices, "a", "b", "c")
		r.equal("first", []string{"a"}, bodiesOf(r.take(first, 1)))
		first.Close()
		r.equal("second", []string{"b"}, bodiesOf(r.take(second, 1)))
		second.Close()
		r.expect(r.consumer(AutoAck, prices, shared))
	})
}

func TestNoLocalKeepsOutAllOfAClientsSessions(t *testing.T) {
	run(t, nil, func(r *rig) {
		var sessions [2]*Session
		for i := range sessions {
			sessions[i], _ = r.NewSession(SessionOptions{ClientID: "me"})
		}
		c, err := sessions[0].Consume(prices, ConsumerOptions{NoLocal: true})
		r.must(err)
		r.must(sessions[1].Send(r.ctx, prices, texts("mine")...))
		r.send(prices, "theirs")
		r.expect(c, "theirs")
	})
}

func TestAChangedSelectorDiscardsTheBacklogOnlyIfAsked(t *testing.T) {
	for replace, want := range map[bool][]string{false: {"old", "new"}, true: {"new"}} {
		run(t, nil, func(r *rig) {
			r.consumer(AutoAck, prices, audit).Close()
			r.send(prices, "old")
			changed := audit
			changed.Selector, changed.Replace = "JMSType = 'x'", replace
			r.consumer(AutoAck, prices, changed)
			r.crash()
			r.must(r.trySend(prices, message.Message{Body: []byte("other")}, message.Message{Type: "x", Body: []byte("new")}))
			r.expect(r.consumer(AutoAck, prices, changed), want...)
		})
	}
}

func TestADeletedSubscriptionStaysDeletedAndFreesItsRoom(t *testing.T) {
	for name, remove := range map[string]func(*rig){
		"by Unsubscribe": func(r *rig) { r.must(r.Unsubscribe(prices.Name, "audit")) },
		"by expiry":      func(*rig) { time.Sleep(time.Minute + round) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(s *Settings) { s.SubscriptionExpiry = time.Minute }, func(r *rig) {
				c := r.consumer(AutoAck, prices, audit)
				r.send(prices, numbers(pageRows+1)...)
				time.Sleep(2 * time.Minute)
				c.Close()
				r.equal("kept while it has a consumer", int64(pageRows+1), r.backlog(prices).Messages)
				remove(r)
				r.crash()
				r.fails(r.Unsubscribe(prices.Name, "audit"), ErrNotFound)
				r.leavesNoRows()
				r.equal("used", int64(0), r.used.Bytes)
			})
		})
	}
}

func TestAFullSubscriptionBlocksOrDropsItsOldest(t *testing.T) {
	run(t, func(s *Settings) { s.Quota.Messages = 2 }, func(r *rig) {
		keen := r.consumer(AutoAck, prices, ConsumerOptions{})
		r.consumer(AutoAck, prices, audit)
		r.send(prices, "a", "b")
		r.expect(keen, "a", "b")
		r.fails(r.trySend(prices, message.Message{}), ErrFull, `subscription "audit" of topic "prices"`)
		r.expect(keen)
	})
	run(t, func(s *Settings) { s.Quota.Messages, s.DropOldest = 3, true }, func(r *rig) {
		c := r.consumer(ClientAck, prices, audit)
		r.send(prices, "in flight")
		r.take(c, 1)
		r.must(r.trySend(prices, message.Message{Priority: new(uint8(9))}, message.Message{Priority: new(uint8(0))}))
		r.send(prices, numbers(5)...)
		r.expect(c, "3", "4")
		r.equal("dropped", int64(5), r.backlog(prices).Books.Dropped)
	})
}
