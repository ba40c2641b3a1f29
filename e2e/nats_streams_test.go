//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
)

func TestACreatedStreamBecomesACopyOfWhatASelectorOnTimeTakes(t *testing.T) {
	peer := natspeer.Start(t, natspeer.Options{})
	original := peer.NewStream(t, jetstream.StreamConfig{})
	bodies := numbered(0, 10, small)
	original.PublishMsgs(t, len(bodies), func(i int) *nats.Msg { return natsMessage(fmt.Sprint(original.Name, ".", i), bodies[i], nil) })
	selector := fmt.Sprint("JMSTimestamp >= ", original.Info(t).State.FirstTime.UnixMilli())
	newFerry(t).command(0, "run", "--from", peer.URL("stream="+original.Name), "--to", peer.URL("stream=COPY&create=true"),
		"--selector", selector, "--until-empty", "--data", "once")
	same := func(a, b *nats.Msg) bool {
		return a.Subject == b.Subject && string(a.Data) == string(b.Data) && b.Header.Get(message.CarryHeader) == ""
	}
	if got := peer.Stream("COPY").Messages(t); !slices.EqualFunc(original.Messages(t), got, same) {
		t.Errorf("the copy has %d messages: %v", len(got), got)
	}
}

func TestStormsOnOlderNATSServers(t *testing.T) {
	versions := natspeer.Older
	if os.Getenv("FERRY_TEST_FULL") != "all" {
		versions = versions[:1]
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			peer := natspeer.Start(t, natspeer.Options{Version: version, Cluster: true})
			for name, next := range map[string]faults{"kills": kills, "cuts": cuts} {
				t.Run(name, func(t *testing.T) {
					source := streamOn(t, peer, jetstream.StreamConfig{Replicas: 3, Retention: jetstream.WorkQueuePolicy})
					target := streamOn(t, peer, jetstream.StreamConfig{Replicas: 3})
					s := newStorm(t, source, target, "exactly-once")
					s.run(next)
					s.ferry.expectDelivered(source, target)
				})
			}
		})
	}
}
