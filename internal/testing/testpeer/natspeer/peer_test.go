package natspeer

import (
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestStreamsOutliveARestart(t *testing.T) {
	for name, options := range map[string]Options{
		"cluster":  {Cluster: true},
		"operator": {Operator: true, TLS: true, ClientCert: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer := Start(t, options)
			var want []string
			for i := range 1500 {
				want = append(want, strconv.Itoa(i))
			}
			var streams []*Stream
			for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.WorkQueuePolicy} {
				s := peer.NewStream(t, jetstream.StreamConfig{Retention: retention, Replicas: len(peer.Addresses)})
				s.Publish(t, len(want), func(i int) []byte { return []byte(want[i]) })
				streams = append(streams, s)
			}
			peer.Restart(t)
			for _, s := range streams {
				if got := s.Bodies(t); !slices.Equal(got, want) || s.Count(t) != len(want) {
					t.Errorf("%s gave %d of %d messages, or out of order", s.Name, len(got), len(want))
				}
			}
		})
	}
}
