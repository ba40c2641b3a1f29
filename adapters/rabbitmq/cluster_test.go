package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// clusterRig is a rig whose plain client is on node 0.
type clusterRig struct {
	*rig
	*rabbitpeer.Cluster
}

// via has the next connection go to one node.
func (r clusterRig) via(node int) { r.link.Endpoint.Hosts = []string{r.Nodes[node].Address} }

// stayOnLeader keeps a target on the node that a test has chosen.
func (r clusterRig) stayOnLeader() {
	r.adapter.(*adapter).stayFor = func(int) time.Duration { return time.Hour }
}

// awaitLook waits until a target next sees its leader on another node.
func (r clusterRig) awaitLook(t adapters.Target) {
	inside(t).leaderElsewhere.Store(nil)
	r.eventually("the target has looked", func() bool { return inside(t).leaderElsewhere.Load() != nil })
}

func (r clusterRig) heal(node int) {
	r.Rejoin(r.Nodes[node])
	r.AwaitWhole(r.T)
}

// The e2e tests kill, stop and drain nodes under the whole of Ferry.
func TestInACluster(t *testing.T) {
	t.Parallel()
	c := rabbitpeer.NewCluster(t)
	for _, test := range []struct {
		name string
		run  func(clusterRig)
	}{
		{"the proof follows the connection", proofFollowsTheConnection},
		{"no majority and a kill of Ferry leave doubt", func(r clusterRig) { noMajorityLeavesDoubt(r, 5) }},
		{"so they do once the broker has stopped reading", func(r clusterRig) { noMajorityLeavesDoubt(r, 5*credit) }},
		{"a failed node is not taken for a full queue", failedNodeIsNoFullQueue},
		{"both ends outlive their proofs' node", endsOutliveTheirNode},
		{"a target leaves its leader's node", targetLeavesItsLeader},
		{"a drain of the leader's node leaves doubt", drainOfTheLeaderLeavesDoubt},
		{"after a drain a source expects repeats", drainIsACrashToASource},
		{"a rolling restart that drains each node raises no doubt", rollingRestartRaisesNoDoubt},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := clusterRig{rigOn(t, c.Nodes[0]), c}
			r.link.Timeout = 6 * time.Second
			r.stayOnLeader()
			test.run(r)
		})
	}
}

func proofFollowsTheConnection(r clusterRig) {
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	r.via(0)
	target := r.target()
	for _, node := range []int{1, 2, 0} {
		r.via(node)
		var got string
		target, got = r.sendUnheard(target, r.items(3))
		r.want(got, "AAA")
		if t := inside(target); r.Leader(r.T, t.lock.queue) != r.Nodes[node] || r.Leader(r.T, t.canary.queue) != r.Nodes[node] {
			r.Errorf("the witness and the canary are not on node %d", node)
		}
	}
	r.wantCount(r.bodiesIn(queue), 9)
}

func noMajorityLeavesDoubt(r clusterRig, count int) {
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	r.via(1)
	target := r.target()
	r.mustSend(target, r.items(1)...)
	r.Read(r.T, queue, 1) // so that its depth tells nothing
	r.Silence(r.Nodes[1])
	ctx, kill := context.WithCancel(r.ctx)
	defer kill()
	items, ended := r.items(count), make(chan struct{})
	go func() {
		defer close(ended)
		target.Send(ctx, items)() // its report dies with Ferry
	}()
	r.eventually("the canary shows the stall", func() (shown bool) {
		r.Nodes[1].Do(r.T, func(ch *amqp.Channel) error {
			d, _, err := ch.Get(inside(target).canary.queue, false)
			shown = d.Headers[stalledHeader] != nil
			return err
		})
		return shown
	})
	kill()
	<-ended
	r.must(target.Close())
	r.CutOff(r.Nodes[1])
	r.heal(1)
	for range 2 { // the doubt outlives a look
		checkpoint := r.checkpoint
		r.checkpoint.Unanswered = items
		target, proof := recovered(r.rig, r.adapter.OpenTarget)
		if got := spell(proof.Outcomes); !strings.HasPrefix(got, "?????") || strings.Contains(got, "A") || !strings.Contains(proof.Doubt, "majority") {
			r.Fatalf("the outcomes are %s, and the doubt is %q", got, proof.Doubt)
		}
		r.must(target.Close())
		r.checkpoint = checkpoint
	}
}

func failedNodeIsNoFullQueue(r clusterRig) {
	r.use("queue=" + r.Nodes[2].Queue(r.T, rabbitpeer.Classic, nil))
	r.via(0)
	target := r.target()
	r.mustSend(target, r.items(1)...)
	r.Silence(r.Nodes[2])
	items := r.items(3)
	wait := target.Send(r.ctx, items)
	r.must(inside(target).ch.Qos(1, 0, false)) // its answer follows their routing
	r.CutOff(r.Nodes[2])
	report := wait()
	r.heal(2)
	if !errors.Is(report.Err, errNodeFailed) || slices.ContainsFunc(report.Results, func(r adapters.Result) bool { return r.Outcome != adapters.Unknown }) {
		r.Fatalf("%+v", report)
	}
	r.must(target.Close())
	r.store(report.State)
	r.checkpoint.Unanswered = items
	target, proof := recovered(r.rig, r.adapter.OpenTarget)
	if proof.Outcomes != nil || proof.Doubt == "" || inside(target).paced {
		r.Errorf("the proof is %+v, and paced is %t", proof, inside(target).paced)
	}
}

func endsOutliveTheirNode(r clusterRig) {
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	source := clusterRig{rigOn(r.T, r.Broker), r.Cluster}
	source.link.Timeout = r.link.Timeout
	source.use("queue=" + queue)
	takeOne := func(node int) (found []adapters.Mark) {
		source.via(node)
		s, proof := recovered(source.rig, source.adapter.OpenSource)
		source.take(s, 1)
		source.drain(s)
		source.must(s.Close())
		return proof.Marks
	}
	r.via(2)
	target := r.target()
	r.mustSend(target, r.items(2)...)
	takeOne(2)
	r.Nodes[2].Process().Kill()
	r.want(fmt.Sprint(takeOne(1)), "[]")

	// What was in flight is in doubt, and from then on all is as before.
	r.via(1)
	r.must(target.Close())
	twin, err := r.adapter.OpenTarget(r.ctx, r.link)
	r.must(err)
	if _, err := twin.Recover(r.ctx, adapters.Checkpoint{}); !errors.Is(err, adapters.ErrLocked) {
		r.Errorf("a new store does not wait for the proof of the old one: %v", err)
	}
	r.must(twin.Close())
	r.checkpoint.Unanswered = r.items(2)
	target, proof := recovered(r.rig, r.adapter.OpenTarget)
	r.want(fmt.Sprint(proof.Outcomes, strings.Contains(proof.Doubt, "does not answer")), "[] true")
	target, got := r.sendUnheard(target, r.items(1))
	r.want(got, "A")

	r.Nodes[2].Start(r.T)
	r.AwaitWhole(r.T)
	_, got = r.sendUnheard(target, r.items(1))
	r.want(got, "A")
	last := source.checkpoint.Last
	r.want(fmt.Sprint(takeOne(0)), fmt.Sprint([]adapters.Mark{last}))
	r.want(fmt.Sprint(len(r.bookkeeping()), len(source.bookkeeping())), "2 2")
}

func targetLeavesItsLeader(r clusterRig) {
	queue, user := r.useQueue(rabbitpeer.Quorum, nil), rabbitpeer.Name("user")
	r.AddUser(r.T, user, "secret", `^ferry\.`, `^(ferry\.|amq\.default$)`, `^(ferry\.|`+queue+`$)`)
	r.adapter, r.link.Endpoint.Login = New(Options{}), parse(r.T, "amqp://"+user+":secret@mq").Login
	r.MoveLeader(r.T, queue, r.Nodes[0])
	r.via(1)
	target := r.target()
	r.awaitLook(target)
	r.mustSend(target, r.items(1)...)

	r.MoveLeader(r.T, queue, r.Nodes[1])
	r.eventually("the target sees its leader", func() bool { return inside(target).obstacle() != nil })
	got, report := r.send(target, r.items(1)...)
	r.want(got, spell([]adapters.Outcome{adapters.TryLater}))
	if !errors.Is(report.Err, errOnLeader) || !errors.Is(report.Err, adapters.ErrSplit) {
		r.Errorf("the send failed with %v", report.Err)
	}
	r.wantCount(r.bodiesIn(queue), 1)
}

func drainOfTheLeaderLeavesDoubt(r clusterRig) {
	queue, node := r.useQueue(rabbitpeer.Quorum, nil), r.Nodes[1]
	r.MoveLeader(r.T, queue, node)
	r.via(1)
	target := r.target()
	items := r.items(100)
	r.must(target.Send(r.ctx, items)().Err) // the answers are not stored, so all need the proof
	node.Drain(r.T)
	r.eventually("the connection is closed", func() bool { return inside(target).ch.IsClosed() })
	r.send(target)
	r.must(target.Close())

	r.via(2)
	r.checkpoint.Unanswered = items
	_, proof := recovered(r.rig, r.adapter.OpenTarget)
	wantError(r.T, errors.New(proof.Doubt), "drained node")
	r.want(fmt.Sprint(strings.Count(spell(proof.Outcomes), "A")), "0")
	node.Revive(r.T)
	r.AwaitWhole(r.T)
}

func drainIsACrashToASource(r clusterRig) {
	r.useQueue(rabbitpeer.Quorum, nil)
	r.via(1)
	r.mustSend(r.target(), r.items(1)...)
	r.checkpoint = adapters.Checkpoint{}
	first, _ := recovered(r.rig, r.adapter.OpenSource)
	r.take(first, 1)
	r.must(first.Close())
	second, proof := recovered(r.rig, r.adapter.OpenSource)
	r.want(fmt.Sprint(proof.Crashed), "false")
	r.Nodes[1].Drain(r.T)
	r.eventually("the connection is closed", func() bool { return second.(*source).ch.IsClosed() })
	r.must(second.Close())

	r.via(2)
	_, proof = recovered(r.rig, r.adapter.OpenSource)
	r.want(fmt.Sprint(proof.Crashed), "true")
	r.Nodes[1].Revive(r.T)
	r.AwaitWhole(r.T)
}

func rollingRestartRaisesNoDoubt(r clusterRig) {
	ctx, cancel := context.WithTimeout(r.Context(), 3*patience) // for three restarts
	defer cancel()
	r.ctx, r.link.Timeout = ctx, patience
	queue := r.useQueue(rabbitpeer.Quorum, nil)
	r.via(0)
	target := r.target()
	for i, node := range r.Nodes {
		r.MoveLeader(r.T, queue, r.Nodes[(i+2)%len(r.Nodes)])
		r.awaitLook(target)
		items := r.items(500)
		wait := target.Send(r.ctx, items)
		node.Drain(r.T)
		wait() // what it says of the items is not stored, so all need the proof
		r.eventually("the connection is closed", func() bool { return inside(target).ch.IsClosed() })
		r.send(target)
		r.must(target.Close())
		r.via((i + 1) % len(r.Nodes))
		r.checkpoint.Unanswered = items
		var proof adapters.Proof
		target, proof = recovered(r.rig, r.adapter.OpenTarget)
		r.want(proof.Doubt, "")
		r.mustSend(target, items[strings.Count(spell(proof.Outcomes), "A"):]...)

		node.Process().Stop()
		<-node.Process().Ended()
		var got string
		target, got = r.sendUnheard(target, r.items(3))
		r.want(got, "AAA")
		node.Start(r.T)
		r.AwaitWhole(r.T)
	}
	r.wantCount(r.bodiesIn(queue), int(r.sent))
}
