package queues

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// On SQLite and the real clock, where reads race with commits.
func TestCompetingConsumersKeepEachUnitInOrderThroughRollbacks(t *testing.T) {
	const units, each = 8, 150
	r := &rig{t: t}
	disk, err := sqlite.OpenDB(t.TempDir(), sqlite.Options{})
	r.must(err)
	defer disk.Close()
	settings := Defaults()
	settings.Quota.Messages, settings.SendTimeout, settings.Redelivery.Delay = 100, time.Minute, time.Millisecond
	r.Broker, err = Open(disk, Options{Destinations: map[Destination]Settings{orders: settings, errs: Defaults()}})
	r.must(err)
	defer r.Close()
	ctx, finish := context.WithTimeout(t.Context(), 2*time.Minute)
	defer finish()

	var clients sync.WaitGroup
	for unit := range units {
		s := r.session(AutoAck)
		clients.Go(func() {
			for i := range each {
				m := message.Message{UnitOfOrder: fmt.Sprint(unit), Priority: new(uint8(i % 3)), Transient: i%2 == 0, Body: fmt.Append(nil, i)}
				if err := s.Send(ctx, orders, m); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	var committed atomic.Int64
	for seed := range uint64(4) {
		c, random := r.consumer(Transacted, orders, ConsumerOptions{}), rand.New(rand.NewPCG(seed, 0))
		clients.Go(func() {
			for ctx.Err() == nil {
				batch, _ := c.ReceiveBatch(ctx, Limit{Messages: 1 + random.IntN(20), Wait: time.Hour})
				for _, d := range batch {
					d.Priority = nil
					_ = c.session.Send(ctx, errs, d.Message) // one that is missing fails the test
				}
				if random.IntN(4) == 0 {
					_ = c.session.Rollback()
				} else if c.session.Commit(ctx) == nil && committed.Add(int64(len(batch))) == units*each {
					finish()
				}
			}
		})
	}
	clients.Wait()

	got := map[string][]string{}
	for m, err := range r.Browse(t.Context(), Selection{From: errs}, 0) {
		r.must(err)
		got[m.UnitOfOrder] = append(got[m.UnitOfOrder], string(m.Body))
	}
	for unit := range units {
		r.equal(fmt.Sprint("unit ", unit), numbers(each), got[fmt.Sprint(unit)])
	}
}
