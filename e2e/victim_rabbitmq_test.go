//go:build linux

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func rabbitVictim(version rabbitpeer.Version) func(*testing.T) victim {
	return func(t *testing.T) victim {
		b := rabbitpeer.Own(t, version)
		v := victim{faults: singleFaults(b.Process, func() { b.Start(t) })}
		for _, queueType := range []string{rabbitpeer.Classic, rabbitpeer.Quorum} {
			v.routes = append(v.routes, outAndIn(t, queueType, func() *end { return rabbitQueueOn(t, b, queueType, nil) })...)
		}
		for _, r := range v.routes {
			r.mayDoubt = []string{"restart", "kill"}
		}
		return v
	}
}

// rabbitClusterVictim strikes its nodes in turn. One pair of routes is connected to the node that
// is struck. In every other round it leads the source's queue; a target would leave its leader's node.
// The other pair is connected to the next node, and the one that is struck leads their queues.
func rabbitClusterVictim(t *testing.T) victim {
	c := rabbitpeer.NewCluster(t)
	open := func() *end { return rabbitClusterQueue(t, c) }
	// On a busy machine a drain's election takes seconds, and one that outlasts the timeout leaves doubt.
	const timeout = "transaction_timeout: 10s"
	near, far := outAndInWith(t, "connected quorum", open, timeout), outAndInWith(t, "led quorum", open, timeout)
	for _, r := range slices.Concat(near, far) {
		r.mayDoubt = []string{"kill", "restart", "cut-off"}
	}
	node := func(round int) *rabbitpeer.Broker { return c.Nodes[round%len(c.Nodes)] }
	prepare := func(round int) {
		c.AwaitWhole(t)
		for i, r := range near {
			c.MoveLeader(t, r.watched.name, node(round+max(i, round%2)))
			r.connectTo(round % len(c.Nodes))
		}
		for _, r := range far {
			c.MoveLeader(t, r.watched.name, node(round))
			r.connectTo((round + 1) % len(c.Nodes))
		}
	}
	startAgain := func(round int) {
		<-node(round).Process().Ended()
		c.Start(t)
		c.AwaitWhole(t)
	}
	// The later a route comes, the more it has in flight at the fault.
	return victim{routes: []*route{far[0], near[0], far[1], near[1]}, prepare: prepare, faults: []serverFault{
		{"kill", func(round int) { node(round).Process().Kill() }, startAgain},
		{"restart", func(round int) { node(round).Process().Stop() }, startAgain},
		{"drain", func(round int) { node(round).Drain(t) }, func(round int) {
			// An operator takes a moment to stop the node. On a busy machine, so do the bridges to leave it.
			for _, r := range near {
				r.ferry.await(r.name+" to leave the drained node", status.isSettled)
			}
			node(round).Process().Stop()
			startAgain(round)
		}},
		{"cut-off", func(round int) { c.Silence(node(round)) }, func(round int) {
			time.Sleep(time.Second)
			c.CutOff(node(round))
			time.Sleep(10 * time.Second)
			c.Rejoin(node(round))
			c.AwaitWhole(t)
		}},
	}}
}

// rabbitClusterQueue is a quorum queue whose URL lists all nodes.
func rabbitClusterQueue(t *testing.T, c *rabbitpeer.Cluster) *end {
	e := rabbitQueueOn(t, c.Nodes[0], rabbitpeer.Quorum, nil)
	for _, node := range c.Nodes[1:] {
		e.proxy = append(e.proxy, testnet.NewProxy(t, e.wire.front(t, node.Address)))
	}
	return e
}

// connectTo has the watched end connect again, and leaves it only one of its hosts until a message has passed.
func (r *route) connectTo(host int) {
	r.watched.proxy.Down()
	r.watched.proxy[host].Up()
	defer r.watched.proxy.Up()
	// The message stays in the target. One that left unseen would look like a loss to the depth gauge.
	before := r.target.count()
	r.source.publish(1)
	r.ferry.await(r.name+" to change its node", func(s status) bool { return r.target.count() > before && s.isSettled() })
}
