package saf_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/saf"
)

func TestAMoveToATopicWithNoSubscriptionIsRefused(t *testing.T) {
	run(t, nil, func(w *world) {
		news := queues.Topic("news")
		w.must(w.shop.broker.Configure(queues.Options{Destinations: map[queues.Destination]queues.Settings{out: w.config.Queue, news: queues.Defaults()}}))
		w.send("first")
		w.down.Store(true)
		w.send("a b c")
		_, err := w.agent.Move(context.Background(), out.Name, news, false)
		w.equal("refused", true, errors.Is(err, saf.ErrRefused))
		w.down.Store(false)
		w.holds(&w.office, orders, "first a b c")
	})
}

// hooked runs a function when it is first asked whether it has ended.
type hooked struct {
	context.Context
	hook func()
}

func (h hooked) Err() error {
	h.hook()
	return nil
}

func TestAnOperationOnAnOrphanSparesItsSuccessor(t *testing.T) {
	run(t, nil, func(w *world) {
		// With forwarding paused no bridge waits for the clock, which a mutex would hold up.
		paused := queues.Pause{Outgoing: true}
		w.must(w.agent.Pause(out.Name, paused))
		w.must(w.trySend(make([]message.Message, 1500)...)) // more than a move takes at once
		configure := func(all map[queues.Destination]queues.Settings) {
			w.must(w.shop.broker.Configure(queues.Options{Destinations: all}))
		}
		w.agent.Remove(out.Name)
		configure(map[queues.Destination]queues.Settings{spare: queues.Defaults()})
		var others sync.WaitGroup
		meanwhile := func(work func()) {
			others.Go(work)
			for range 50_000 {
				runtime.Gosched() // synctest.Wait would not see a wait for a mutex
			}
		}
		var added error
		ctx := hooked{context.Background(), sync.OnceFunc(func() {
			meanwhile(func() { _ = w.agent.Pause(out.Name, paused) }) // it may be told to try again
			configure(map[queues.Destination]queues.Settings{spare: queues.Defaults(), out: w.config.Queue})
			meanwhile(func() { added = w.agent.Add(w.config) })
		})}
		_, err := w.agent.Move(ctx, out.Name, spare, false)
		w.must(err)
		others.Wait()
		w.must(added)
		w.equal("it has a bridge", true, w.agent.Bridge(out.Name) != nil)
	})
}
