// Command relay is the yardstick for Ferry's speed. It reads, publishes and
// acknowledges with a plain client, and has no journal and no recovery.
package main

import (
	"flag"
	"log"
	"net/url"
)

// job is one run. The URLs are those that Ferry takes.
type job struct {
	from, to *url.URL
	// Of count messages, window may be on their way.
	count, window int
}

func main() {
	from, to := flag.String("from", "", "the source's `URL`"), flag.String("to", "", "the target's `URL`")
	var j job
	flag.IntVar(&j.count, "count", 0, "how many messages to move")
	flag.IntVar(&j.window, "window", 4000, "how many may be on their way")
	flag.Parse()
	j.from, j.to = must(url.Parse(*from)), must(url.Parse(*to))

	switch route := j.from.Scheme + " to " + j.to.Scheme; route {
	case "amqp to nats":
		rabbitMQToJetStream(j)
	case "kafka to kafka":
		kafkaToKafka(j)
	case "stomp to stomp":
		activeMQToActiveMQ(j)
	default:
		log.Fatal("there is no relay from ", route)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
