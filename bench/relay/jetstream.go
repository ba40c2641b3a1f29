package main

import (
	"context"
	"log"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func fromJetStream(j job) <-chan delivery {
	ctx := context.Background()
	stream := must(must(jetstream.New(must(nats.Connect(j.from.Host)))).Stream(ctx, j.from.Query().Get("stream")))
	config := jetstream.ConsumerConfig{
		Durable: "relay", AckPolicy: jetstream.AckAllPolicy, MaxAckPending: -1,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 1,
	}
	// The old consumer would go on behind what a killed relay held, and the next ack would cover that.
	if old, err := stream.Consumer(ctx, config.Durable); err == nil {
		config.OptStartSeq = max(old.CachedInfo().Config.OptStartSeq, old.CachedInfo().AckFloor.Stream+1)
		check(stream.DeleteConsumer(ctx, config.Durable))
	}
	deliveries := make(chan delivery, j.window/2)
	must(must(stream.CreateConsumer(ctx, config)).Consume(
		func(m jetstream.Msg) { deliveries <- delivery{m.Data(), m.Ack} }, jetstream.PullMaxMessages(j.window)))
	return deliveries
}

func toJetStream(j job) target {
	js := must(jetstream.New(must(nats.Connect(j.to.Host)), jetstream.WithPublishAsyncMaxPending(2*j.window+2)))
	subject := j.to.Query().Get("subject")
	// The library flushes by itself.
	return target{flush: func() {}, publish: func(body []byte) func() {
		future := must(js.PublishAsync(subject, body))
		return func() {
			select {
			case <-future.Ok():
			case err := <-future.Err():
				log.Fatal(err)
			}
		}
	}}
}
