package queues

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// blighted has keys that can no longer be written or deleted and, if unreadable is set, no longer be read.
type blighted struct {
	*counting
	prefix     string
	unreadable bool
}

var errBlight = fmt.Errorf("a page: %w", store.ErrDamaged)

func (b blighted) Commit(change store.Change) error {
	for _, r := range change.Deletes {
		if strings.HasPrefix(r.From, b.prefix) {
			return errBlight
		}
	}
	for _, put := range change.Puts {
		if strings.HasPrefix(put.Key, b.prefix) {
			return errBlight
		}
	}
	return b.counting.Commit(change)
}

func (b blighted) Scan(r store.Range, visit func(string, []byte) bool) error {
	if b.unreadable && strings.HasPrefix(r.From, b.prefix) {
		return errBlight
	}
	return b.counting.Scan(r, visit)
}

// blight starts the broker again, with damage to the messages of orders.
func (r *rig) blight(unreadable bool) {
	prefix := schema.Message + r.destinations[orders].queues[""].id
	r.must(r.Close())
	db, err := store.New(blighted{r.backend, prefix, unreadable}, "test", r.limits)
	r.must(err)
	r.Broker, err = Open(db, r.options)
	r.must(err)
}

func TestDamageFailsNoOtherChangeOfItsCommitAndRepeatsNothing(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(orders, "a", "b")
		r.blight(false)
		c := r.consumer(AutoAck, orders, ConsumerOptions{})
		r.backend.slowNext.Store(true) // so that those behind it share a commit
		var all sync.WaitGroup
		var received, sent error
		for _, work := range []func(){
			func() { _ = r.trySend(errs, texts("1")...) },
			func() { _, received = c.ReceiveBatch(r.ctx, Limit{Messages: 1}) },
			func() { sent = r.trySend(errs, texts("2")...) },
		} {
			all.Go(work)
			synctest.Wait()
		}
		all.Wait()
		r.must(sent)
		r.fails(received, store.ErrDamaged, `queue "orders"`)
		r.send(errs, "3")
		r.holds(errs, "1", "2", "3")
		_, err := r.consumer(ClientAck, orders, ConsumerOptions{}).ReceiveBatch(r.ctx, Limit{Messages: 1})
		r.fails(err, store.ErrDamaged, `queue "orders"`)
		r.equal("marks", []bool{true, false}, []bool{r.backlog(orders).Damaged, r.backlog(errs).Damaged})
	})
}

func TestAMoveIntoADamagedQueueLeavesItsSourceDelivering(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.send(errs, "a", "b")
		r.send(orders, "so that the queue is on record")
		r.blight(false)
		_, err := r.Move(r.ctx, Selection{From: errs}, orders, nil)
		r.fails(err, store.ErrDamaged)
		r.expect(r.consumer(AutoAck, errs, ConsumerOptions{}), "a", "b")
	})
}

func TestADamagedQueueHoldsUpNoOtherQueuesTimers(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.must(r.trySend(orders, message.Message{Expires: time.Now().Add(time.Second)}))
		r.must(r.trySend(errs, message.Message{Expires: time.Now().Add(time.Minute)}))
		r.blight(true)
		time.Sleep(time.Hour)
		r.equal("expired", int64(1), r.backlog(errs).Books.Expired)
		r.equal("timers", []string{}, r.keys(schema.Timer))
		r.hasLogged("damaged")
	})
}

func TestBelowMinFreeConsumersPassTheDoomedAndNoBodyIsCopied(t *testing.T) {
	run(t, func(s *Settings) { s.OnExpiry = DeadLetter }, func(r *rig) {
		large := strings.Repeat("x", 2*inlineBytes)
		first := r.consumer(AutoAck, prices, ConsumerOptions{Subscription: "first"})
		r.consumer(AutoAck, prices, ConsumerOptions{Subscription: "second"})
		r.must(r.trySend(prices, message.Message{Body: []byte(large), Expires: time.Now().Add(time.Second)}, message.Message{Body: []byte(large + "!")}))
		r.db.SetLimits(store.Limits{Quota: r.limits.Quota, MinFree: 1<<63 - 1})
		time.Sleep(time.Minute)
		r.hasLogged("until the disk has room")
		r.expect(first, large+"!")
		r.expect(first)
		_, err := r.Move(r.ctx, Selection{From: prices, Subscription: "second"}, orders, nil)
		r.fails(err, ErrFull, "disk.min_free")
		r.equal("letters", 0, len(r.letters()))

		r.db.SetLimits(r.limits)
		time.Sleep(time.Minute)
		r.equal("letters", []string{"expired " + large, "expired " + large}, r.letters())
		r.equal("postponing", false, r.postponing.Load())
	})
}

func TestBelowMinFreeAMessageOverItsRedeliveryLimitIsNotDeliveredAgain(t *testing.T) {
	for _, mode := range []Mode{ClientAck, DupsOK} {
		run(t, func(s *Settings) { s.Redelivery.Limit = new(0) }, func(r *rig) {
			r.send(orders, "a")
			r.db.SetLimits(store.Limits{Quota: r.limits.Quota, MinFree: 1<<63 - 1})
			c := r.consumer(mode, orders, ConsumerOptions{})
			r.must(c.session.Release(r.take(c, 1)...))
			r.expect(c)
			r.fails(r.trySend(orders, texts("b")...), ErrFull, "disk.min_free")

			r.db.SetLimits(r.limits)
			time.Sleep(time.Minute)
			r.equal("left", int64(0), r.backlog(orders).Messages)
			r.equal("failed", int64(1), r.backlog(orders).Books.Failed)
		})
	}
}
