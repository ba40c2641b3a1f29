package saf_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/saf"
)

func TestAMoveToATopicWithNoSubscriptionIsRefused(t *testing.T) {
	run(t, nil, func(w *world) {
		news := broker.Topic("news")
		w.must(w.shop.broker.Configure(broker.Options{Destinations: map[broker.Destination]broker.Settings{out: w.config.Queue, news: broker.Defaults()}}))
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
		paused := broker.Pause{Outgoing: true}
		w.must(w.agent.Pause(out.Name, paused))
		w.must(w.trySend(make([]message.Message, 1500)...)) // more than a move takes at once
		configure := func(all map[broker.Destination]broker.Settings) {
			w.must(w.shop.broker.Configure(broker.Options{Destinations: all}))
		}
		w.agent.Remove(out.Name)
		configure(map[broker.Destination]broker.Settings{spare: broker.Defaults()})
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
			configure(map[broker.Destination]broker.Settings{spare: broker.Defaults(), out: w.config.Queue})
			meanwhile(func() { added = w.agent.Add(w.config) })
		})}
		_, err := w.agent.Move(ctx, out.Name, spare, false)
		w.must(err)
		others.Wait()
		w.must(added)
		w.equal("it has a bridge", true, w.agent.Bridge(out.Name) != nil)
	})
}
