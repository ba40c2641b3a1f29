package kafka

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
	"github.com/ferry/ferry/qos"
)

// run starts a bridge on a new store. Every such store has the same name.
func run(t testing.TB, from, to *kafkapeer.Topic, change func(*engine.Config)) *engine.Bridge {
	t.Helper()
	store, err := sqlite.OpenDB(t.TempDir(), sqlite.Options{Name: "test"})
	must(t, err)
	bridges, err := engine.NewEngine(store, engine.Options{
		Adapters: map[string]adapters.Adapter{"kafka": New(Options{})}, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
		defer cancel()
		bridges.Stop(ctx, engine.DrainInFlight)
		must(t, store.Close())
	})
	config := engine.Defaults()
	config.Name, config.Source, config.Target = "b", endpoint(t, from.URL()), endpoint(t, to.URL())
	change(&config)
	b, err := bridges.Add(config)
	must(t, err)
	return b
}

func runUntilEmpty(t testing.TB, from, to *kafkapeer.Topic, level qos.Level) engine.Status {
	t.Helper()
	b := run(t, from, to, func(c *engine.Config) { c.UntilEmpty, c.QoS = true, level })
	select {
	case <-b.Done():
	case <-time.After(patience):
		t.Fatalf("the bridge has not ended: %+v", b.Status())
	}
	return b.Status()
}

func TestUntilEmptyEndsOnATopicThatEndsInAMarker(t *testing.T) {
	peer := best(t)
	first, second, third := peer.NewTopic(t, 3), peer.NewTopic(t, 3), peer.NewTopic(t, 3)
	publish(t, first, 2, numbered(0, 2500)...)
	runUntilEmpty(t, first, second, qos.ExactlyOnce)
	equal(t, "records, once the last marker is written", 2500, second.Count(t))
	equal(t, "warnings", nil, runUntilEmpty(t, second, third, qos.ExactlyOnce).Warnings)
	equal(t, "arrived", numbered(0, 2500), third.Bodies(t))
}

func TestTwinsNeverTakeTurns(t *testing.T) {
	peer := best(t)
	from, to := peer.NewTopic(t, 1), peer.NewTopic(t, 1)
	// Without a group at the source, only the target can tell them apart.
	quick := func(c *engine.Config) {
		c.Durable, c.Reconnect = false, engine.Reconnect{Min: 20 * time.Millisecond, Increment: 20 * time.Millisecond, Max: time.Second}
	}
	a, b := run(t, from, to, quick), run(t, from, to, quick)
	for _, twin := range []*engine.Bridge{a, b} {
		eventually(t, "both to connect", func() bool { return twin.Status().State == engine.Forwarding })
	}
	for first := 0; first < 100; first += 10 {
		publish(t, from, 0, numbered(first, 10)...)
		eventually(t, "one to forward", func() bool { return a.Status().Forwarded+b.Status().Forwarded >= int64(first+10) })
	}
	if a.Status().Forwarded == 0 {
		a, b = b, a
	}
	eventually(t, "the other to hold", func() bool { return b.Status().State == engine.InDoubt })
	equal(t, "forwarded", []int64{100, 0}, []int64{a.Status().Forwarded, b.Status().Forwarded})
	equal(t, "arrived", numbered(0, 100), to.Bodies(t))
}
