// Command relay is the yardstick for Ferry's speed. It moves messages from a
// RabbitMQ queue to a JetStream subject, with no journal and no recovery.
package main

import (
	"flag"
	"log"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
)

func main() {
	rabbit := flag.String("rabbitmq", "", "RabbitMQ's `URL`")
	queue := flag.String("queue", "", "the source queue")
	server := flag.String("nats", "", "NATS's `URL`")
	subject := flag.String("subject", "", "the target subject")
	count := flag.Int("count", 0, "how many messages to move")
	window := flag.Int("window", 4000, "how many may be on their way")
	flag.Parse()

	source, err := amqp.Dial(*rabbit)
	check(err)
	ch, err := source.Channel()
	check(err)
	check(ch.Qos(*window, 0, false))
	deliveries, err := ch.Consume(*queue, "relay", false, false, false, false, nil)
	check(err)
	target, err := nats.Connect(*server)
	check(err)
	js, err := jetstream.New(target, jetstream.WithPublishAsyncMaxPending(*window+1))
	check(err)

	sent := make(chan jetstream.PubAckFuture, *window)
	go func() {
		defer close(sent)
		for range *count {
			d, open := <-deliveries
			if !open {
				log.Fatal("RabbitMQ ended the deliveries")
			}
			future, err := js.PublishAsync(*subject, d.Body)
			check(err)
			sent <- future
		}
	}()
	// A channel numbers its deliveries from 1.
	tag, ackEvery := 0, max(1, *window/8)
	for future := range sent {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			log.Fatal(err)
		}
		if tag++; tag%ackEvery == 0 || tag == *count {
			check(ch.Ack(uint64(tag), true))
		}
	}
	check(ch.Close())
	check(source.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
