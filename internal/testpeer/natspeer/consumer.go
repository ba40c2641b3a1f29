package natspeer

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// AwaitConsumer returns once every replica of the stream has this consumer. Until
// then, a replica of an interest stream drops what is published.
func (s *Stream) AwaitConsumer(t testing.TB, name string) {
	t.Helper()
	retry(t, "every replica to have consumer "+name, func(context.Context) error {
		replicas := 0
		for _, running := range s.peer.servers {
			if running != nil && s.hasConsumerOn(t, running, name) {
				replicas++
			}
		}
		if replicas < max(1, s.config.Replicas) {
			return fmt.Errorf("%d have it", replicas)
		}
		return nil
	})
}

func (s *Stream) hasConsumerOn(t testing.TB, running *server.Server, name string) bool {
	t.Helper()
	report, err := running.Jsz(&server.JSzOptions{Accounts: true, Streams: true, Consumer: true})
	must(t, err)
	for _, account := range report.AccountDetails {
		for _, stream := range account.Streams {
			if stream.Name == s.Name {
				return slices.ContainsFunc(stream.Consumer, func(c *server.ConsumerInfo) bool { return c.Name == name })
			}
		}
	}
	return false
}
