//go:build linux

package e2e

import (
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestAFanOutThroughAnotherBrokerMissesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind
		// fromNow is what a source's URL needs to begin at the end of a log.
		fromNow string
	}{{subscription, ""}, {interest, ""}, {activeMQTopic, ""}, {limits, "&start=new"}, {kafka, "&start=new"}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source, topic, one, two := limits.open(t), c.open(t), limits.open(t), limits.open(t)
			source.publish(200)
			// The subscribers come by a slower way than the sender, and the target of one is silent.
			slow := *topic
			slow.proxy, slow.query = proxies{testnet.NewProxy(t, topic.proxy[0].Address)}, topic.query+c.fromNow
			slow.proxy.Silence()
			two.proxy.Silence()
			f := newFerry(t, "bridges:", bridge(theBridge, source, topic, "allow_degradation: true"), bridge("one", &slow, one), bridge("two", &slow, two))
			f.start()
			f.awaitState("blocked", "has yet to subscribe")
			slow.proxy.Up()
			f.awaitSettled(200)
			two.proxy.Up()
			await(t, "both to have all", func() bool { return one.count() >= 200 && two.count() >= 200 })
			f.stop()
			one.expect(source.published)
			two.expect(source.published)
		})
	}
}
