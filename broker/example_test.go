package broker_test

import (
	"context"
	"fmt"
	"os"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/broker"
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

// open starts a broker in a new folder.
func open() (b *broker.Broker, stop func()) {
	dir := must(os.MkdirTemp("", "ferry"))
	store := must(storage.Open(dir, storage.Options{}))
	b = must(broker.Open(store, broker.Options{AutoCreate: true}))
	return b, func() {
		check(b.Close())
		check(store.Close())
		check(os.RemoveAll(dir))
	}
}

func text(body string) message.Message {
	return message.Message{Body: []byte(body), BodyKind: message.TextBody}
}

func Example() {
	b, stop := open()
	defer stop()
	ctx, orders := context.Background(), broker.Queue("orders")

	session := must(b.NewSession(broker.SessionOptions{Mode: broker.ClientAck}))
	defer session.Close()
	check(session.Send(ctx, orders, text("3 pears")))

	consumer := must(session.Consume(orders, broker.ConsumerOptions{}))
	order := must(consumer.Receive(ctx))
	fmt.Printf("%s\n", order.Body)
	check(session.Acknowledge(order))
	// Output: 3 pears
}

// An order leaves its queue and its invoice enters another, both or neither.
func ExampleSession_Commit() {
	b, stop := open()
	defer stop()
	ctx, orders, invoices := context.Background(), broker.Queue("orders"), broker.Queue("invoices")

	session := must(b.NewSession(broker.SessionOptions{Mode: broker.Transacted}))
	defer session.Close()
	check(session.Send(ctx, orders, text("3 pears")))
	check(session.Commit(ctx))

	consumer := must(session.Consume(orders, broker.ConsumerOptions{}))
	for _, end := range []func() error{session.Rollback, func() error { return session.Commit(ctx) }} {
		order := must(consumer.Receive(ctx))
		check(session.Send(ctx, invoices, text(fmt.Sprintf("%s, at delivery %d", order.Body, order.DeliveryCount))))
		check(end())
	}
	for invoice, err := range b.Browse(ctx, broker.Selection{From: invoices}, 0) {
		fmt.Printf("%s\n", must(invoice, err).Body)
	}
	// Output: 3 pears, at delivery 2
}

// A durable subscription keeps what its selector matches while nobody listens.
func ExampleSession_Consume() {
	b, stop := open()
	defer stop()
	ctx, prices := context.Background(), broker.Topic("prices")

	session := must(b.NewSession(broker.SessionOptions{Mode: broker.AutoAck}))
	defer session.Close()
	europe := broker.ConsumerOptions{Subscription: "europe", Durable: true, Selector: "region = 'eu'"}
	must(session.Consume(prices, europe)).Close()

	for _, region := range []string{"us", "eu"} {
		price := text("pears in " + region)
		price.Properties = message.Map{{Name: "region", Value: message.String(region)}}
		check(session.Send(ctx, prices, price))
	}
	fmt.Printf("%s\n", must(must(session.Consume(prices, europe)).Receive(ctx)).Body)
	// Output: pears in eu
}

func ExampleBroker_Request() {
	b, stop := open()
	defer stop()
	ctx, quotes := context.Background(), broker.Queue("quotes")

	session := must(b.NewSession(broker.SessionOptions{Mode: broker.AutoAck}))
	defer session.Close()
	requests := must(session.Consume(quotes, broker.ConsumerOptions{}))
	go func() {
		request := must(requests.Receive(ctx))
		check(session.Send(ctx, must(broker.ParseDestination(request.ReplyTo)), text(string(request.Body)+": 2.40")))
	}()
	fmt.Printf("%s\n", must(b.Request(ctx, quotes, text("pears"))).Body)
	// Output: pears: 2.40
}
