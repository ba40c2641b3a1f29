package saf_test

import (
	"context"
	"fmt"
	"os"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/local"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/saf"
	"github.com/ferry/ferry/storage"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// So that it runs anywhere, the target here is a queue of the same broker. Any other
// needs only its adapter in the engine's map.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "ferry"))
	defer os.RemoveAll(dir)
	store := must(storage.Open(dir, storage.Options{}))
	defer store.Close()

	imported := saf.Defaults()
	imported.Name, imported.Target = "hq-orders", must(adapters.ParseEndpoint("queue:orders"))
	b := must(broker.Open(store, broker.Options{Destinations: map[broker.Destination]broker.Settings{
		broker.Queue("hq-orders"): imported.Queue, broker.Queue("orders"): broker.Defaults(),
	}}))
	defer b.Close()
	engine := must(bridge.NewEngine(store, bridge.Options{
		Adapters: map[string]adapters.Adapter{"queue": local.New(local.Options{Broker: b})},
	}))
	defer engine.Stop(ctx, bridge.DrainInFlight)
	check(must(saf.NewAgent(store, b, engine)).Add(imported))

	session := must(b.NewSession(broker.SessionOptions{Mode: broker.AutoAck}))
	check(session.Send(ctx, broker.Queue("hq-orders"), message.Message{Body: []byte("3 pears")}))
	fmt.Printf("%s\n", must(must(session.Consume(broker.Queue("orders"), broker.ConsumerOptions{})).Receive(ctx)).Body)
	// Output: 3 pears
}
