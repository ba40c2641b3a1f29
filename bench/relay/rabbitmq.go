package main

import (
	"log"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
)

func rabbitMQToJetStream(j job) {
	source := must(amqp.Dial("amqp://" + j.from.Host))
	ch := must(source.Channel())
	check(ch.Qos(j.window, 0, false))
	deliveries := must(ch.Consume(j.from.Query().Get("queue"), "relay", false, false, false, false, nil))
	js := must(jetstream.New(must(nats.Connect(j.to.Host)), jetstream.WithPublishAsyncMaxPending(j.window+1)))
	subject := j.to.Query().Get("subject")

	sent := make(chan jetstream.PubAckFuture, j.window)
	go func() {
		defer close(sent)
		for range j.count {
			d, open := <-deliveries
			if !open {
				log.Fatal("RabbitMQ ended the deliveries")
			}
			sent <- must(js.PublishAsync(subject, d.Body))
		}
	}()
	// A channel numbers its deliveries from 1.
	tag, ackEvery := 0, max(1, j.window/8)
	for future := range sent {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			log.Fatal(err)
		}
		if tag++; tag%ackEvery == 0 || tag == j.count {
			check(ch.Ack(uint64(tag), true))
		}
	}
	check(ch.Close())
	check(source.Close())
}
