package bridge_test

import (
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/storage"
)

func TestProgramRewindsABridgeThatHasEnded(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	peer := natspeer.Start(t, natspeer.Options{})
	from, to := peer.NewStream(t, jetstream.StreamConfig{}), peer.NewStream(t, jetstream.StreamConfig{})
	from.Publish(t, 2, func(i int) []byte { return []byte(strconv.Itoa(i)) })
	store, err := storage.Open(t.TempDir(), storage.Options{})
	must(err)
	defer store.Close()
	engine, err := bridge.NewEngine(store, bridge.Options{Adapters: map[string]adapters.Adapter{"nats": nats.New(nats.Options{})}, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	config := bridge.Defaults()
	config.Name, config.UntilEmpty = "orders", true
	config.Source, err = adapters.ParseEndpoint(from.URL())
	must(err)
	config.Target, err = adapters.ParseEndpoint(to.URL())
	must(err)
	run := func() {
		b, err := engine.Add(config)
		must(err)
		<-b.Done()
	}

	run()
	messages, err := engine.Rewind(t.Context(), "orders", time.Unix(0, 0))
	must(err)
	engine.Remove(t.Context(), "orders")
	run()
	if got := to.Bodies(t); messages != 2 || !slices.Equal(got, []string{"0", "1", "0", "1"}) {
		t.Errorf("it counted %d, and the target has %q", messages, got)
	}
}
