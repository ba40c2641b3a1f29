package kafka

import (
	"context"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/adaptertest"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/kafkapeer"
)

// On Apache Kafka, each logs in with only the documented rights.

func TestSourceKeepsTheContract(t *testing.T) {
	t.Parallel()
	adaptertest.Source(t, harness(t, kafkapeer.Best(t, kafkapeer.Options{SASL: "SCRAM-SHA-256"}), byPassword))
}

func TestTargetKeepsTheContract(t *testing.T) {
	peer, login := best(t), adapters.Login{}
	if !peer.IsFake() {
		peer = kafkapeer.Shared(t, kafkapeer.Options{SASL: "OAUTHBEARER"})
		login = byOAuth(serve(t, &kafkapeer.Issuer{Peer: peer, Life: time.Hour}))
	}
	adaptertest.Target(t, harness(t, peer, login))
}

func harness(t *testing.T, peer *kafkapeer.Peer, login adapters.Login) adaptertest.Harness {
	gateway := peer.NewGateway(t)
	return adaptertest.Harness{Adapter: throughGateway{New(Options{}), gateway}, New: func(t *testing.T) adaptertest.Fixture {
		topic := peer.NewTopic(t, 3)
		e := endpoint(t, topic.URL())
		e.Hosts, e.Login = []string{gateway.Address}, login
		return adaptertest.Fixture{
			Endpoint: e, Name: topic.Name,
			Remove: func() { topic.Delete(t) },
			Bookkeeping: func(link adapters.Link) (groups []string) {
				for _, group := range []string{link.Subscription, link.Name + ":" + topic.Name} {
					if len(topic.Committed(t, group)) > 0 {
						groups = append(groups, group)
					}
				}
				return groups
			},
			Publish:   func(bodies []string) { topic.Publish(t, len(bodies), func(i int) []byte { return []byte(bodies[i]) }) },
			Read:      func() []string { return topic.Bodies(t) },
			Untakable: []message.Message{{Body: make([]byte, 2<<20)}},
		}
	}}
}

// throughGateway sends the connections to every broker over the link that the
// suite breaks, which is the endpoint's one host.
type throughGateway struct {
	adapters.Adapter
	gateway *kafkapeer.Gateway
}

func (g throughGateway) over(link adapters.Link) adapters.Adapter {
	return New(Options{Dial: g.gateway.Dial(link.Endpoint.Hosts[0])})
}

func (g throughGateway) OpenSource(ctx context.Context, link adapters.Link) (adapters.Source, error) {
	return g.over(link).OpenSource(ctx, link)
}

func (g throughGateway) OpenTarget(ctx context.Context, link adapters.Link) (adapters.Target, error) {
	return g.over(link).OpenTarget(ctx, link)
}

func (g throughGateway) Forget(ctx context.Context, link adapters.Link) error {
	return g.over(link).Forget(ctx, link)
}
