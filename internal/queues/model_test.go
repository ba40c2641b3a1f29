package queues

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters/message"
)

// client is one consumer with its own session.
type client struct {
	mode      Mode
	selection Selection
	wantsRed  bool
	queue     *reference

	consumer *Consumer
	held     []holding
	unsent   []func()
}

type holding struct {
	delivery Delivery
	model    *modelled
}

// world runs a broker and the reference side by side.
type world struct {
	*rig
	queues  map[Selection]*reference
	clients []*client
	sent    int
	// confirm carries out the operator's last dry run.
	confirm func()
}

func TestTheBrokerAgreesWithTheReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(t)
			defer func() { _ = w.Close() }()
			t.Repeat(map[string]func(*rapid.T){
				"send": w.send, "send more": w.send, "receive": w.receive, "receive more": w.receive,
				"settle": w.settle, "roll back": w.rollBack, "reconnect": w.reconnect,
				"count": w.count, "confirm": func(*rapid.T) { w.confirm() },
				"wait":             func(t *rapid.T) { time.Sleep(rapid.SampledFrom(moments[1:]).Draw(t, "for")) },
				"crash":            func(*rapid.T) { w.restart() },
				"crash in a write": w.crashInAWrite,
				"":                 func(*rapid.T) { w.compare() },
			})
			w.drain()
		})
	})
}

var moments = []time.Duration{0, time.Millisecond, time.Second, 3 * time.Second}

func newWorld(t *rapid.T) *world {
	limit := rapid.Ptr(rapid.IntRange(0, 2), true).Draw(t, "redelivery limit")
	delay := rapid.SampledFrom(moments[:3]).Draw(t, "redelivery delay")
	w := &world{queues: map[Selection]*reference{}, confirm: func() {}}
	w.rig = newRig(t, func(s *Settings) { s.Redelivery.Limit, s.Redelivery.Delay = limit, delay })
	queue, left, right := Selection{From: orders}, Selection{From: prices, Subscription: "left"}, Selection{From: prices, Subscription: "right"}
	for _, s := range []Selection{queue, left, right} {
		w.queues[s] = &reference{limit: limit, delay: delay}
	}
	w.clients = []*client{
		{mode: ClientAck, selection: queue}, {mode: Transacted, selection: queue}, {mode: ClientAck, selection: queue, wantsRed: true},
		{mode: AutoAck, selection: queue}, {mode: Transacted, selection: left}, {mode: ClientAck, selection: left}, {mode: ClientAck, selection: right},
	}
	for _, c := range w.clients {
		c.queue = w.queues[c.selection]
		w.connect(c)
	}
	return w
}

func (w *world) connect(c *client) {
	name := c.selection.Subscription
	options := ConsumerOptions{Subscription: name, Durable: name != "", Shared: name != ""}
	if c.wantsRed {
		options.Selector = "red"
	}
	c.consumer, c.held, c.unsent = w.consumer(c.mode, c.selection.From, options), nil, nil
}

func (w *world) anyClient(t *rapid.T) *client {
	return w.clients[rapid.IntRange(0, len(w.clients)-1).Draw(t, "client")]
}

// compose gives messages, and what enters them in the reference.
func (w *world) compose(t *rapid.T) (to Destination, messages []message.Message, arrive func()) {
	to = rapid.SampledFrom([]Destination{orders, orders, prices}).Draw(t, "to")
	var models []modelled
	for range rapid.IntRange(1, 5).Draw(t, "messages") {
		w.sent++
		m := modelled{
			body: fmt.Sprint(w.sent), unit: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "unit"),
			priority: rapid.SampledFrom([]uint8{4, 4, 0, 9}).Draw(t, "priority"), red: rapid.Bool().Draw(t, "red"),
			due: time.Now().Add(rapid.SampledFrom(moments).Draw(t, "delay")),
		}
		m.deliverAt = m.due
		if rapid.IntRange(0, 3).Draw(t, "expires") == 3 {
			m.expires = time.Now().Add(rapid.SampledFrom(moments).Draw(t, "ttl"))
		}
		padding := rapid.SampledFrom([]int{0, 0, 0, inlineBytes}).Draw(t, "padding")
		models, messages = append(models, m), append(messages, message.Message{
			Body: []byte(m.body + strings.Repeat(" ", padding)), UnitOfOrder: m.unit, Priority: &m.priority, DeliverAt: m.due, Expires: m.expires,
			Properties: message.Map{{Name: "red", Value: message.Bool(m.red)}},
		})
	}
	return to, messages, func() {
		for s, q := range w.queues {
			for _, m := range models {
				if s.From == to {
					q.messages = append(q.messages, &m)
				}
			}
		}
	}
}

func (w *world) send(t *rapid.T) {
	c := w.anyClient(t)
	to, messages, arrive := w.compose(t)
	w.must(c.consumer.session.Send(w.ctx, to, messages...))
	if c.mode == Transacted {
		c.unsent = append(c.unsent, arrive)
	} else {
		arrive()
	}
}

func (w *world) receive(t *rapid.T) {
	w.receiveAs(w.anyClient(t), rapid.IntRange(1, 4).Draw(t, "most"))
}

func (w *world) receiveAs(c *client, most int) int {
	batch := w.take(c.consumer, most)
	for i, d := range batch {
		ready := c.queue.ready(c)
		at := slices.IndexFunc(ready, func(m *modelled) bool { return m.body == strings.TrimSpace(string(d.Body)) })
		// Within a batch, a unit's next message may have a higher priority than the page at hand.
		if at < 0 || at > 0 && i == 0 {
			w.t.Fatalf("received %.9q, and those ready are %+v", d.Body, describe(ready))
		}
		m := ready[at]
		m.holder, m.deliveries = c, m.deliveries+1
		w.equal("delivery count", m.deliveries, d.DeliveryCount)
		c.held = append(c.held, holding{d, m})
	}
	if ready := c.queue.ready(c); len(batch) < most && len(ready) > 0 {
		w.t.Fatalf("received %d of %d, and %+v are ready", len(batch), most, describe(ready))
	}
	if c.mode == AutoAck {
		c.acknowledged()
	}
	return len(batch)
}

func describe(all []*modelled) (values []modelled) {
	for _, m := range all {
		values = append(values, *m)
	}
	return values
}

func (c *client) acknowledged() {
	for _, h := range c.held {
		c.queue.remove(h.model)
	}
	for _, arrive := range c.unsent {
		arrive()
	}
	c.held, c.unsent = nil, nil
}

func (c *client) released() {
	for _, h := range c.held {
		c.queue.release(h.model)
	}
	c.held, c.unsent = nil, nil
}

func (w *world) settle(t *rapid.T) {
	c := w.anyClient(t)
	s := c.consumer.session
	if c.mode == Transacted {
		w.must(s.Commit(w.ctx))
		c.acknowledged()
		return
	}
	c.held = slices.DeleteFunc(c.held, func(h holding) bool {
		switch rapid.IntRange(0, 2).Draw(t, "fate") {
		case 0:
			w.must(s.Acknowledge(h.delivery))
			c.queue.remove(h.model)
		case 1:
			w.must(s.Release(h.delivery))
			c.queue.release(h.model)
		default:
			return false
		}
		w.fails(s.Acknowledge(h.delivery), ErrSettled)
		return true
	})
}

func (w *world) rollBack(t *rapid.T) {
	c := w.anyClient(t)
	w.must(c.consumer.session.Rollback())
	c.released()
}

func (w *world) reconnect(t *rapid.T) {
	c := w.anyClient(t)
	c.consumer.session.Close()
	c.released()
	w.connect(c)
}

func (w *world) restart() {
	w.crash()
	// One that the crash took past its limit would go only when a consumer met it.
	for s := range w.queues {
		q, _, err := w.selection(s)
		w.must(err)
		w.must(q.revisit([]span{everywhere}, time.Now().UnixMilli()))
	}
	for _, c := range w.clients {
		for _, h := range c.held {
			h.model.holder = nil
		}
		w.connect(c)
	}
}

// crashInAWrite has a transaction's commit be the last, with no answer.
func (w *world) crashInAWrite(t *rapid.T) {
	c, lands := w.anyClient(t), rapid.Bool().Draw(t, "lands")
	to, messages, arrive := w.compose(t)
	var tx Transaction
	for _, m := range messages {
		tx.Sends = append(tx.Sends, Send{to, m})
	}
	for _, h := range c.held {
		tx.Acks = append(tx.Acks, h.delivery)
	}
	w.backend.CrashAfter(0, lands, func() {})
	wait, err := c.consumer.session.Submit(w.ctx, tx)
	w.must(err)
	if wait() == nil {
		t.Fatalf("a commit that had no answer was confirmed")
	}
	if c.unsent = []func(){arrive}; lands {
		c.acknowledged()
	}
	w.restart()
}

func (w *world) compare() {
	synctest.Wait()
	for s, q := range w.queues {
		q.bury()
		stored := w.browse(s)
		for i := range stored {
			stored[i] = strings.TrimSpace(stored[i])
		}
		w.equal(fmt.Sprint("stored in ", s), q.bodies(), stored)
	}
	for _, status := range w.Statuses() {
		for _, b := range status.Backlogs {
			w.equal("counted", int64(len(w.browse(Selection{From: status.Destination, Subscription: b.Subscription}))), b.Messages)
			w.equal("books", b.Books.Received, b.Messages+b.Books.Acknowledged+b.Books.Expired+b.Books.Failed+b.Books.Dropped+b.Books.Moved)
		}
	}
}

// drain checks that all ends as received or as a dead letter, and leaves nothing.
func (w *world) drain() {
	w.restart()
	time.Sleep(time.Minute)
	w.compare()
	var dead, letters []string
	for _, c := range w.clients {
		for c.mode == ClientAck && w.receiveAs(c, 3) > 0 {
			for _, h := range c.held {
				w.must(c.consumer.session.Acknowledge(h.delivery))
			}
			c.acknowledged()
		}
	}
	for _, q := range w.queues {
		w.equal("left", []string{}, q.bodies())
		dead = append(dead, q.dead...)
	}
	for _, letter := range w.letters() {
		letters = append(letters, strings.Fields(letter)[1])
	}
	w.equal("dead letters", slices.Sorted(slices.Values(dead)), slices.Sorted(slices.Values(letters)))
	w.leavesNoRows()
	w.equal("counted against the quota", int64(len(dead)), w.used.Messages)
}
