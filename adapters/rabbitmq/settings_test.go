package rabbitmq

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

// A setting is a queue's argument without its "x-", or the key of a policy or an operator policy.
type setting struct {
	// onTarget and onOwn are what it means on a target, and as a policy on Ferry's own queues.
	onTarget, onOwn string
	// value is one with which the tests try it, in JSON. Others have tests of their own, or need a plugin or another type of queue.
	value string
}

const (
	harmless = "harmless"
	// retention acts on a message that has arrived.
	retention = "harmless: the queue's own rule for what has arrived"
	noPolicy  = "harmless: no policy can set it"
	overruled = "handled: Ferry's arguments beat it"
	emptied   = "handled: what it takes from a proof it takes from the canary, which leaves doubt; refused if it leaves nothing"
	paced     = "handled: paced before the limit if it is an argument, and otherwise after the first refusal or by the queue's depth"
	stream    = "refused at exactly-once, as a stream"
	mirrors   = "unseen: a mirror outlives the canary's node; a stated limit before RabbitMQ 4"
)

var targetSettings = map[string]setting{
	"alternate-exchange":            {harmless, harmless, `"nowhere"`},
	"consumer-timeout":              {harmless, "handled: the lock renews its delivery", ""},
	"dead-letter-exchange":          {retention, overruled, `"amq.fanout"`},
	"dead-letter-routing-key":       {retention, overruled, `"retry"`},
	"dead-letter-strategy":          {retention, harmless, ""},
	"delivery-limit":                {retention, harmless, ""},
	"expires":                       {retention, "handled: the lock keeps a proof in use, and a lost canary leaves doubt", "600000"},
	"ha-mode":                       {harmless, mirrors, ""},
	"ha-params":                     {harmless, mirrors, ""},
	"ha-promote-on-failure":         {harmless, mirrors, ""},
	"ha-promote-on-shutdown":        {harmless, mirrors, ""},
	"ha-sync-batch-size":            {harmless, mirrors, ""},
	"ha-sync-mode":                  {harmless, mirrors, ""},
	"initial-cluster-size":          {stream, harmless, ""},
	"max-age":                       {stream, harmless, ""},
	"max-in-memory-bytes":           {harmless, harmless, ""},
	"max-in-memory-length":          {harmless, harmless, ""},
	"max-length":                    {paced, emptied, "1000"},
	"max-length-bytes":              {paced, "handled: after a break, the canary tries the size of the largest unanswered message", "100000"},
	"max-priority":                  {retention, noPolicy, ""},
	"message-ttl":                   {retention, emptied, "600000"},
	"overflow":                      {paced, overruled, `"reject-publish"`},
	"queue-leader-locator":          {harmless, "unseen: balanced can put a witness on another node; a stated limit", ""},
	"queue-master-locator":          {harmless, overruled, ""},
	"queue-mode":                    {harmless, harmless, `"lazy"`},
	"queue-type":                    {"handled: classic and quorum; a stream is refused at exactly-once", noPolicy, ""},
	"queue-version":                 {harmless, harmless, "2"},
	"quorum-initial-group-size":     {harmless, noPolicy, ""},
	"single-active-consumer":        {harmless, noPolicy, ""},
	"stream-filter-size-bytes":      {stream, harmless, ""},
	"stream-max-segment-size-bytes": {stream, harmless, ""},
	"target-group-size":             {harmless, harmless, ""},
}

func TestEverySettingThatTheBrokerKnowsIsDecided(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		listed := r.Eval(r.T, `[atom_to_list(K) || C <- [policy_validator, operator_policy_validator], {K, _} <- rabbit_registry:lookup_all(C)] ++
			[binary_to_list(K) || T <- [rabbit_classic_queue, rabbit_quorum_queue, rabbit_stream_queue], K <- maps:get(queue_arguments, T:capabilities())]`)
		names := regexp.MustCompile(`"(?:x-)?([a-z-]+)"`).FindAllStringSubmatch(listed, -1)
		if len(names) < len(targetSettings) {
			r.Fatalf("the broker lists %s", listed)
		}
		for _, name := range names {
			if s := targetSettings[name[1]]; s.onTarget == "" || s.onOwn == "" {
				r.Errorf("nothing is decided for %s", name[1])
			}
		}
	})
}

// ownQueues is a pattern for the link's bookkeeping.
func (r *rig) ownQueues() string { return "^" + regexp.QuoteMeta(r.link.Name) }

func TestAPolicyOnEveryQueueRepeatsAndLosesNothing(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue, retries := r.useQueue(rabbitpeer.Classic, nil), r.Queue(r.T, rabbitpeer.Classic, nil)
		r.Bind(r.T, retries, "amq.fanout", "")
		var keys []string
		for _, name := range slices.Sorted(maps.Keys(targetSettings)) {
			if value := targetSettings[name].value; value != "" {
				keys = append(keys, fmt.Sprintf("%q: %s", name, value))
			}
		}
		r.SetPolicy(r.T, r.ownQueues()+"|^"+queue+"$", "{"+strings.Join(keys, ",")+"}")
		r.SetOperatorPolicy(r.T, r.ownQueues(), `{"max-length": 5, "message-ttl": 500000}`)
		target := r.target()
		// RabbitMQ ignores a whole policy if one key does not suit the queue.
		effective := r.Eval(r.T, fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)), length(rabbit_policy:effective_definition(Q))`, inside(target).lock.queue))
		r.want(effective, fmt.Sprint(len(keys)))
		r.mustSend(target, r.items(50)...)
		_, got := r.sendUnheard(target, r.items(50))
		r.want(got, strings.Repeat("A", 50))
		r.checkpoint = adapters.Checkpoint{}
		r.wantCount(bodiesOf(r.take(r.source(), 100)), 100)
		r.wantCount(r.bodiesIn(retries), 0)
	})
}

func TestAPolicyThatDropsAWitnessCopyLeavesDoubt(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		r.SetOperatorPolicy(r.T, r.ownQueues(), `{"max-length-bytes": 100}`)
		target, got := r.sendUnheard(r.target(), r.items(2))
		r.want(got, "AA")
		_, got = r.sendUnheard(target, append(r.items(1), r.item(&message.Message{Body: make([]byte, 101)})))
		r.want(got, "")
	})
}

func TestALargeMessageCrossesTheLinkOnce(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		const size = 1 << 20
		r.adapter = renewingEvery(patience)
		r.useQueue(rabbitpeer.Classic, nil)
		proxy, target := r.proxied(), r.target()
		// The lock holds its first delivery, so the witness sends no copy back.
		proxy.CutAfter(size + size/2)
		r.mustSend(target, r.item(&message.Message{Body: make([]byte, size)}))
		r.want(fmt.Sprint(proxy.CutIsDue()), "true")
	})
}

func TestAnUnansweredMessageThatIsTooLargeHoldsUpNoProof(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	r.useQueue(rabbitpeer.Classic, nil)
	_, got := r.sendUnheard(r.target(), append(r.items(1), r.item(&hugeBody)))
	r.want(got, "AL")
}

func TestAPolicyThatLeavesNoProofIsRefused(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		for _, policy := range []string{`{"max-length": 0}`, `{"message-ttl": 0}`} {
			r.link.Name = rabbitpeer.Name("ferry.test")
			r.useQueue(rabbitpeer.Classic, nil)
			r.SetPolicy(r.T, r.ownQueues(), policy)
			target, err := r.adapter.OpenTarget(r.ctx, r.link)
			r.must(err)
			_, err = target.Recover(r.ctx, r.checkpoint)
			r.must(target.Close())
			if wantError(r, err, "policy", "pattern"); !errors.As(err, new(adapters.UnfitError)) {
				r.Errorf("%s is no refusal: %v", policy, err)
			}
		}
	})
}

func TestAStreamIsNoExactlyOnceTarget(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(streamQueue, amqp.Table{"x-max-age": "1D", "x-max-length-bytes": int64(1 << 30)})
		r.checkpoint.Level = qos.DuplicateOkay
		target := r.target()
		if caps := target.Caps(); caps.Best != qos.DuplicateOkay || !strings.Contains(caps.Obstacle, "stream") {
			r.Errorf("%+v", caps)
		}
		r.mustSend(target, r.items(3)...)
	})
}

func TestAQueueWhoseArgumentsRefuseIsPacedBeforeItIsFull(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		for _, limit := range []string{"x-max-length", "x-max-length-bytes"} {
			queue := r.useQueue(kind, amqp.Table{limit: int64(8), "x-overflow": "reject-publish"})
			r.checkpoint, r.sent = adapters.Checkpoint{}, 0
			target := r.target()
			r.mustSend(target, r.items(3)...)
			r.Read(r.T, queue, 3)
			r.mustSend(target, r.items(3)...) // at full speed, while a consumer keeps up
			items := r.items(12)
			got, report := r.send(target, items...)
			r.want(fmt.Sprint(got, errors.Is(report.Err, adapters.ErrSplit)), "LLLLLLLLLLLLtrue")
			r.must(target.Close())
			_, got = r.sendUnheard(r.target(), items)
			r.want(got, strings.Repeat("A", r.Count(r.T, queue)-3)+"?"+strings.Repeat("L", strings.Count(got, "L")))
		}
	})
}

func TestAQueueThatOthersFillIsPacedBeforeItRefuses(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Classic, roomFor(40))
		target := r.target()
		r.mustSend(target, r.items(1)...)
		r.PublishMany(r.T, "", queue, 39, numbered)
		inside(target).room.looked = time.Now().Add(-time.Minute)
		got, report := r.send(target, r.items(2)...)
		r.want(fmt.Sprintf("%s %t", got, errors.Is(report.Err, errCrowded)), "LL true")
	})
}

func TestAQueueWithOverflowButNoLimitIsPacedUnlessTheUserSaysItNeverRefuses(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Quorum, amqp.Table{"x-overflow": "reject-publish"})
		target := r.target()
		got, report := r.send(target, r.items(2)...)
		r.want(fmt.Sprintf("%s %t", got, errors.Is(report.Err, errCrowded)), "LL true")
		r.must(target.Close())
		r.link.Endpoint.Params["rejects_when_full"] = "false"
		_, got = r.sendUnheard(r.target(), r.items(3))
		r.want(got, "AAA")
	})
}

func TestPacingEndsOnceTheQueueHasRoomAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	r.adapter = renewingEvery(time.Millisecond)
	queue := r.useQueue(rabbitpeer.Classic, roomFor(40))
	r.PublishMany(t, "", queue, 30, numbered)
	for _, paced := range []bool{false, true} {
		target := r.target()
		r.want(fmt.Sprint(inside(target).paced), fmt.Sprint(paced))
		if paced {
			r.mustSend(target, r.items(2)...)
			r.Read(t, queue, 32)
		}
		r.eventually("the connection ends", func() bool {
			_, report := r.send(target, r.items(1)...)
			return errors.Is(report.Err, adapters.ErrSplit)
		})
		r.must(target.Close())
	}
	r.want(fmt.Sprint(inside(r.target()).paced), "false")
}

func TestARefusalRightAfterABreakIsReported(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueueUnder(rabbitpeer.Classic, `{"max-length": 3, "overflow": "reject-publish"}`)
		target, got := r.sendUnheard(r.target(), r.items(3))
		r.want(got, "AAA")
		got, _ = r.send(target, r.items(1)...)
		r.want(fmt.Sprintf("%s %t", got, r.warned("some of the last 3 messages")), "L true")
	})
}

func TestAHiddenFirstRefusalShowsInTheDepthOfAQueueThatNobodyReads(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		queue := r.useQueueUnder(kind, `{"max-length": 5, "overflow": "reject-publish"}`)
		target := r.target()
		r.mustSend(target, r.items(3)...)
		proxy := r.proxied()
		r.must(target.Close())
		target = r.target()
		proxy.HoldAnswers()
		items := r.items(5)
		// A quorum queue refuses once it has told the channel that it is full.
		for i, item := range items {
			_, err := inside(target).publish(inside(target).ch, item, time.Now())
			r.must(err)
			r.eventually("the queue has it", func() bool { return r.Count(r.T, queue) >= min(4+i, 5) })
			if i == 2 && kind == rabbitpeer.Quorum {
				r.eventually("the queue is full", func() bool { return r.Count(r.T, queue) == 6 })
			}
		}
		proxy.Cut()
		r.must(target.Close())
		r.checkpoint.Unanswered = items
		_, proof := recovered(r, r.adapter.OpenTarget)
		if got := spell(proof.Outcomes); strings.Count(got, "A") > r.Count(r.T, queue)-3 {
			r.Errorf("the outcomes are %s, and the queue has %d", got, r.Count(r.T, queue))
		}
	})
}
