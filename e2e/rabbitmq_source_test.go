//go:build linux

package e2e

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// These are the faults that the table of servers' faults lacks. The first node is never
// struck, since the plain client uses it.
func TestASourceInARabbitMQClusterRepeatsAndReordersNothing(t *testing.T) {
	t.Parallel()
	c := rabbitpeer.NewCluster(t)
	struck := c.Nodes[1]
	routeFrom := func(t *testing.T, source *end) *route {
		// With ids, what comes again is dropped. The table's messages have none.
		source.send = func(bodies []string, _ map[string]string) {
			c.Nodes[0].PublishMany(t, "", source.name, len(bodies), func(i int) amqp.Publishing {
				return amqp.Publishing{MessageId: bodies[i], Body: []byte(bodies[i]), DeliveryMode: amqp.Persistent}
			})
		}
		r := &route{name: source.name, source: source, target: limits.open(t), watched: source}
		r.ferry = startFerry(t, r.source, r.target, impatient)
		return r
	}
	// suffer lets only the few messages whose ack had no answer be in doubt.
	suffer := func(t *testing.T, r *route, strike, heal func()) {
		fault := serverFault{strike: func(int) { strike() }, recover: func(int) { heal() }}
		h := victim{routes: []*route{r}}.suffer(t, fault, 0, seeded(t))[0]
		if t.Logf("%+v, with the warnings %v", h, r.ferry.status().Warnings); h.tally != (tally{}) || h.inDoubt > faultBurst/2 {
			t.Fail()
		}
	}
	startAgain := func() {
		<-struck.Process().Ended()
		c.Start(t)
		c.AwaitWhole(t)
	}
	classicOnStruck := func(t *testing.T) *route {
		source := rabbitQueueOn(t, struck, rabbitpeer.Classic, nil)
		source.proxy = append(source.proxy, testnet.NewProxy(t, source.wire.front(t, c.Nodes[0].Address)))
		r := routeFrom(t, source)
		r.connectTo(1)
		return r
	}

	t.Run("Ferry's node loses the leader for a moment", func(t *testing.T) {
		r := routeFrom(t, rabbitClusterQueue(t, c))
		r.connectTo(1)
		suffer(t, r, func() { c.CutOff(struck) }, func() {
			await(t, "the leader to miss the node", func() bool { return c.Nodes[0].Eval(t, "length(nodes())") == "1" })
			c.Rejoin(struck)
			c.AwaitWhole(t)
		})
	})
	t.Run("a classic queue's node is killed while Ferry is on another", func(t *testing.T) {
		suffer(t, classicOnStruck(t), func() { struck.Process().Kill() }, startAgain)
	})
	t.Run("identical messages come again", func(t *testing.T) {
		const count = 3000
		r := classicOnStruck(t)
		r.source.proxy.Silence()
		r.source.publishBodies(slices.Repeat([]string{"tick"}, count))
		r.source.proxy.Throttle(faultRate / 16)
		r.source.proxy.Up()
		r.ferry.await("some to be taken", func(s status) bool { return s.Received > count/10 })
		struck.Process().Kill()
		r.source.proxy.Throttle(0)
		startAgain()
		r.source.publishBodies([]string{"last"})
		var arrived []string
		r.ferry.await("the last message", func(s status) bool {
			arrived = append(arrived, r.target.take()...)
			return slices.Contains(arrived, "last") && s.isSettled()
		})
		ticks, inDoubt := len(arrived)-1, len(r.newlyInDoubt(t))
		if t.Logf("of %d, %d arrived and %d are in doubt", count, ticks, inDoubt); ticks > count || ticks+inDoubt < count {
			t.Fail()
		}
	})
	t.Run("the leader is killed under Ferry and stays down", func(t *testing.T) {
		r := routeFrom(t, rabbitClusterQueue(t, c))
		c.MoveLeader(t, r.source.name, struck)
		r.connectTo(1)
		suffer(t, r, func() { struck.Process().Kill() }, func() {})
	})
}
