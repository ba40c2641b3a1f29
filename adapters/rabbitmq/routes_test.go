package rabbitmq

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
)

func TestAMessageWhoseReturnMayBeLostIsInDoubt(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		exchange := r.Exchange(r.T, "topic")
		r.Bind(r.T, r.Queue(r.T, kind, nil), exchange, "orders.*")
		r.use("exchange=" + exchange + "&rejects_when_full=false&queue_type=" + kind)
		about := func(subjects ...string) (items []adapters.Item) {
			for _, subject := range subjects {
				items = append(items, r.item(&message.Message{Subject: subject}))
			}
			return items
		}
		target := r.target()
		r.mustSend(target, about("orders.eu")...)
		target, got := r.sendUnheard(target, about("orders.eu", "invoices", "orders.eu"))
		r.want(got, "A?A")
		got, _ = r.send(target, about("invoices", "orders.us")...)
		r.want(got, "RA")
		_, got = r.sendUnheard(target, about("invoices", "orders.us"))
		r.want(got, "?A")
	})
}

func TestNoKeyThatWasReturnedIsVouchedFor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h history
		returned := map[string]bool{}
		for range rapid.IntRange(0, 4*maxRoutes).Draw(t, "messages") {
			key, routed := fmt.Sprint(rapid.IntRange(0, 2*maxRoutes).Draw(t, "key")), rapid.IntRange(0, 20).Draw(t, "routed") < 20
			before := string(encodeState(h))
			if changed := h.noteRoute(key, routed); changed != (before != string(encodeState(h))) {
				t.Fatalf("changed is %t", changed)
			}
			returned[key] = returned[key] || !routed
		}
		for key, was := range returned {
			if was && h.vouchesFor(key) || !h.Unroutable && !h.vouchesFor(key) || len(h.Routes) > maxRoutes {
				t.Fatalf("key %s, returned %t: %+v", key, was, h)
			}
		}
	})
}
