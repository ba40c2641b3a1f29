package rabbitmq

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func TestQuorumQueueGetsEachMessageOnceWhenLinksBreakInMidBatch(t *testing.T) {
	onEachBroker(t, func(r *rig) { r.breakInMidBatch(r.useQueue(rabbitpeer.Quorum, nil)) })
}

func TestQuorumQueueBehindAnExchangeGetsEachMessageOnceWhenLinksBreakInMidBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V3)
	exchange, queue := r.Exchange(t, "fanout"), r.Queue(t, rabbitpeer.Quorum, nil)
	r.Bind(t, queue, exchange, "")
	r.use("exchange=" + exchange + "&rejects_when_full=false")
	r.breakInMidBatch(queue)
}

func (r *rig) breakInMidBatch(queue string) {
	proxy, target := r.proxied(), r.target()
	for round := range 60 {
		r.mustSend(target, r.items(1)...)
		items := r.items(300)
		proxy.CutAfter(10_000 + 211*round)
		got, _ := r.send(target, items...)
		proxy.CutAfter(0)
		proxy.Cut()
		r.must(target.Close())
		unanswered := items[len(got)-len(strings.TrimLeft(got, "A")):]
		r.checkpoint.Unanswered = unanswered
		var proof adapters.Proof
		target, proof = recovered(r, r.adapter.OpenTarget)
		r.want(proof.Doubt, "")
		// Those that did not land are made again in the next round.
		r.sent -= uint64(strings.Count(spell(proof.Outcomes), "L"))
	}
	// The queue counts only what it has stored, and a proof can be ahead of that.
	r.mustSend(target, r.items(1)...)
	r.wantCount(r.bodiesIn(queue), int(r.sent))
}

func TestNextConnectionWaitsForAChannelThatOutlivesTheLock(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V3)
	r.useQueue(rabbitpeer.Quorum, nil)
	old, items := r.target().(*target), r.items(2)
	straggler := <-old.singleUse
	r.must(errors.Join(straggler.err, old.ch.Close()))

	next, err := r.adapter.OpenTarget(r.ctx, r.link)
	r.must(err)
	defer next.Close()
	if _, err := next.Recover(r.ctx, r.checkpoint); !errors.Is(err, adapters.ErrLocked) {
		t.Fatalf("Recover while a channel can still publish: %v", err)
	}
	confirm, err := old.publish(straggler.channel, items[0], time.Now())
	r.must(err)
	confirm.Wait()
	r.must(old.Close())
	r.checkpoint.Unanswered = items
	_, proof := recovered(r, r.adapter.OpenTarget)
	r.want(spell(proof.Outcomes), "AL")
}

func TestNothingFollowsTheFirstRefusalOnSingleUseChannels(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V3)
	queue := r.useQueueUnder(rabbitpeer.Quorum, `{"max-length": 3, "overflow": "reject-publish"}`)
	target := r.target()
	got, report := r.send(target, r.items(20)...)
	if strings.Trim(strings.TrimLeft(got, "A"), "L") != "" || !errors.Is(report.Err, errFull) {
		t.Fatalf("outcomes %s: %v", got, report.Err)
	}
	r.wantCount(r.bodiesIn(queue), strings.Count(got, "A"))
}

func TestQueueTypeIsLearntWhateverTheArguments(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		conn, err := r.adapter.(*adapter).connect(r.ctx, describeLink(r.T, r.URL("queue=q")), "test")
		r.must(err)
		defer conn.close()
		typeOf := func(queue string) string { kind, _ := conn.learnQueue(place{queue: queue}); return kind }
		for _, args := range []amqp.Table{nil, {
			"x-expires": int32(600_000), "x-message-ttl": int64(1 << 31), "x-max-length": int16(9), "x-overflow": "reject-publish",
			"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "42", "x-single-active-consumer": true,
		}} {
			queue := r.Queue(r.T, kind, args)
			r.Publish(r.T, "", queue, numbered(0))
			r.want(typeOf(queue), kind)
			if got := r.ReadAll(r.T, queue); len(got) != 1 || got[0].Redelivered {
				r.Errorf("the queue holds %+v", got)
			}
		}
		name := rabbitpeer.Name("plain")
		r.want(typeOf(name), "")
		if r.HasQueue(r.T, name) {
			r.Fatal("a missing queue was created")
		}
		r.Do(r.T, func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(name, true, false, false, false, nil)
			return err
		})
		defer r.DeleteQueue(r.T, name)
		r.want(typeOf(name), classicQueue)
	})
}

func mentionsQuorum(limits []string) bool {
	return slices.ContainsFunc(limits, func(limit string) bool { return strings.Contains(limit, "quorum") })
}

func TestOnlyAnExactQuorumTargetBefore313IsSlowAndSaysSo(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		r.useQueue(kind, nil)
		old := r.Version == rabbitpeer.V3
		slow := old && kind == rabbitpeer.Quorum
		exact := r.target().(*target)
		r.want(fmt.Sprint(exact.singleUse != nil, mentionsQuorum(exact.Caps().OnceLimits)), fmt.Sprint(slow, slow))
		r.checkpoint = adapters.Checkpoint{Level: qos.DuplicateOkay}
		r.want(fmt.Sprint(r.target().(*target).singleUse != nil), "false")
		r.want(fmt.Sprint(mentionsQuorum(r.source().Caps().Limits)), fmt.Sprint(kind == rabbitpeer.Quorum))

		r.use("create=true&queue=" + rabbitpeer.Name("new") + "&queue_type=" + kind)
		defer r.DeleteQueue(r.T, r.link.Endpoint.Params["queue"])
		r.checkpoint = adapters.Checkpoint{}
		r.want(fmt.Sprint(r.target().(*target).singleUse != nil), fmt.Sprint(slow))
		r.use("exchange=" + r.Exchange(r.T, "topic") + "&rejects_when_full=false")
		exact = inside(r.target())
		r.want(fmt.Sprint(exact.singleUse != nil, mentionsQuorum(exact.Caps().OnceLimits), r.warned("add queue_type=classic")), fmt.Sprint(old, old, old))
		r.must(exact.Close())
		r.link.Endpoint.Params["queue_type"] = kind
		r.want(fmt.Sprint(inside(r.target()).singleUse != nil), fmt.Sprint(slow))
	})
}

func TestQueueOfUnknownTypeIsSentToSafelyUntilItsTypeIsStated(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V3)
	queue, user := r.useQueue(rabbitpeer.Classic, nil), rabbitpeer.Name("writer")
	r.AddUser(t, user, "secret", `^ferry\.`, `^(ferry\.|amq\.default$)`, `^ferry\.`)
	r.link.Endpoint.Login = adapters.Login{User: user, Password: adapters.SecretText("secret")}
	for _, slow := range []bool{true, true, false} {
		if !slow {
			r.link.Endpoint.Params["queue_type"] = "classic"
		}
		var lasting testpeer.Warnings
		r.link.Lasting = lasting.While
		end := r.target().(*target)
		r.want(fmt.Sprint(end.singleUse != nil, lasting.Has("queue_type=classic")), fmt.Sprint(slow, slow))
		r.mustSend(end, r.items(20)...)
		r.must(end.Close())
	}
	if len(r.warnings) != 0 {
		t.Errorf("the warnings are %q", r.warnings)
	}
	r.wantCount(r.bodiesIn(queue), 60)
}

// BenchmarkQuorumTarget sends persistent 1 KiB messages exactly once. Use -benchtime 3000x.
func BenchmarkQuorumTarget(b *testing.B) {
	for _, version := range rabbitpeer.Versions {
		b.Run(string(version), func(b *testing.B) {
			broker := rabbitpeer.Shared(b, version)
			url := broker.URL("queue=" + broker.Queue(b, rabbitpeer.Quorum, nil))
			target := succeed(New(Options{}).OpenTarget(b.Context(), describeLink(b, url)))
			defer target.Close()
			succeed(target.Recover(b.Context(), adapters.Checkpoint{}))
			items := make([]adapters.Item, b.N)
			for i := range items {
				items[i] = adapters.Item{Mark: adapters.Mark{Run: 1, Number: uint64(i + 1)}, Message: &message.Message{Body: make([]byte, 1024)}}
			}
			b.ResetTimer()
			for batch := range slices.Chunk(items, 1000) {
				succeed(0, target.Send(b.Context(), batch)().Err)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}
