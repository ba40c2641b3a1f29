// Command relay is the yardstick for Ferry's speed. It reads, publishes and
// acknowledges with a plain client, and has no journal. Its arguments are pairs of a
// source and a target, in the URLs that Ferry takes. It runs until it is killed.
package main

import (
	"flag"
	"log"
	"net/url"
	"runtime/debug"
	"slices"
	"time"
)

// job is one route.
type job struct {
	from, to *url.URL
	// Of count messages, window may be on their way.
	count, window int
}

func main() {
	count := flag.Int("count", 0, "how many messages a Kafka or ActiveMQ route moves")
	window := flag.Int("window", 4000, "how many may be on their way")
	flag.Parse()
	debug.SetGCPercent(400) // as rarely as Ferry collects a small heap
	for pair := range slices.Chunk(flag.Args(), 2) {
		j := job{from: must(url.Parse(pair[0])), to: must(url.Parse(pair[1])), count: *count, window: *window}
		switch j.from.Scheme {
		case "kafka":
			go kafkaToKafka(j)
		case "stomp":
			go activeMQToActiveMQ(j)
		default:
			go pipe(sources[j.from.Scheme](j), targets[j.to.Scheme](j), j.window)
		}
	}
	time.Sleep(time.Hour)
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
