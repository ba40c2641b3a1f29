//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestClusterShowsOneMessageIDForAMessageWithNoID(t *testing.T) {
	t.Parallel()
	stream := natspeer.Start(t, natspeer.Options{}).NewStream(t, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	stream.Publish(t, 1, func(int) []byte { return []byte("order") })
	members := newCrew(t, pgpeer.Shared(t), longLease, queuesAtHome,
		fmt.Sprintf("bridges: {orders: {source: %q, target: 'queue:on-b'}}", stream.URL())).start("a", "b")
	members[0].awaitHolder("on-b", "b")
	ids := map[string]bool{}
	for _, holder := range []string{"b", "a"} {
		members[0].command(0, "cluster", "migrate", "on-b", holder)
		for _, m := range members {
			for _, how := range []string{"ack:client-individual", "browser:true"} {
				c := dialPlainSTOMP(t, m.stomp)
				c.post("SUBSCRIBE\nid:s\ndestination:/queue/on-b\n"+how, "")
				ids[c.expect(t, "MESSAGE", "order")["message-id"]] = true
				must(t, c.Close())
			}
		}
	}
	if len(ids) != 1 {
		t.Errorf("the message-ids are %v", ids)
	}
}
