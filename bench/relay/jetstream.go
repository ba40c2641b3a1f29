package main

import (
	"bytes"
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

// toJetStream does without PublishAsync, which decodes every answer. One stream answers in order.
func toJetStream(j job) target {
	conn, subject := must(nats.Connect(j.to.Host)), j.to.Query().Get("subject")
	inbox, answers := conn.NewInbox(), make(chan *nats.Msg, 2*j.window+2)
	must(conn.ChanSubscribe(inbox, answers))
	await := func() {
		if answer := (<-answers).Data; !bytes.HasPrefix(answer, []byte(`{"stream"`)) {
			log.Fatalf("the stream answered %q", answer)
		}
	}
	// The library flushes by itself.
	return target{flush: func() {}, publish: func(body []byte) func() {
		check(conn.PublishRequest(subject, inbox, body))
		return await
	}}
}
