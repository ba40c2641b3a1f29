// Feed embeds Ferry with an adapter of its own, beside Ferry's for NATS.
//
//	go run . feed://localhost:8080/orders 'nats://localhost?subject=orders'
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/storage"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := errors.New("usage: feed FROM TO")
	if len(os.Args) == 3 {
		err = run(ctx, "ferry-data", os.Args[1], os.Args[2])
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run forwards until the source is empty or the context ends.
func run(ctx context.Context, data, from, to string) error {
	config := bridge.Defaults()
	config.Name, config.AllowDegradation, config.UntilEmpty = "feed", true, true
	var err error
	if config.Source, err = adapters.ParseEndpoint(from); err != nil {
		return err
	}
	if config.Target, err = adapters.ParseEndpoint(to); err != nil {
		return err
	}

	store, err := storage.Open(data, storage.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	engine, err := bridge.NewEngine(store, bridge.Options{
		Adapters: map[string]adapters.Adapter{"feed": feeds{}, "nats": nats.New(nats.Options{})},
	})
	if err != nil {
		return err
	}
	b, err := engine.Add(config)
	if err != nil {
		return err
	}

	select {
	case <-b.Done():
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	engine.Stop(stopping, bridge.DrainInFlight)
	status := b.Status()
	fmt.Printf("%d forwarded, %s\n", status.Forwarded, status.QoS)
	return nil
}
