package rabbitmq

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

type sourceVerdict struct {
	// verdict is harmless, handled or refused.
	verdict, why string
	// kind and value, if set, make a queue that a test takes from.
	kind  string
	value any
}

const (
	ownersRule = "the queue's owner says which messages may go before they are taken; those that Ferry holds are safe from it"
	onlyStored = "it changes only where and how the queue stores its messages"
	notQueues  = "it is for streams, which are refused"
)

// sourceSettings decides on each queue argument (without its x-) and policy key. A subscription
// is a source queue like any other. Ferry declares it with none of these but its type and no delivery limit.
var sourceSettings = map[string]sourceVerdict{
	"queue-type":             {"handled", "a stream is refused, and a quorum queue gets a line-up", "", nil},
	"delivery-limit":         {"handled", "connections are spread out before it is reached; a tiny one is refused", quorumQueue, 5},
	"max-priority":           {"handled", "the journal looks for repeats in each priority apart", classicQueue, 5},
	"single-active-consumer": {"handled", "a consumer is cancelled before the next one starts", quorumQueue, true},
	"consumer-timeout":       {"handled", "Ferry holds no delivery while it waits", quorumQueue, 60_000},
	"expires":                {"harmless", ownersRule + "; a deleted queue is an error, and a deleted subscription a reported gap", classicQueue, 600_000},
	"message-ttl":            {"harmless", ownersRule, quorumQueue, 600_000},
	"max-length":             {"harmless", ownersRule, classicQueue, 1000},
	"max-length-bytes":       {"harmless", ownersRule, quorumQueue, 1 << 20},
	"overflow":               {"harmless", ownersRule, classicQueue, "reject-publish"},

	"dead-letter-exchange":    {"harmless", "Ferry rejects nothing", quorumQueue, "nowhere"},
	"dead-letter-routing-key": {"harmless", "Ferry rejects nothing", "", nil},
	"dead-letter-strategy":    {"harmless", "Ferry rejects nothing", quorumQueue, "at-most-once"},
	"alternate-exchange":      {"harmless", "it gets only what no binding matches", "", nil},

	"queue-mode":                {"harmless", onlyStored, classicQueue, "lazy"},
	"queue-version":             {"harmless", onlyStored, classicQueue, 2},
	"max-in-memory-length":      {"harmless", onlyStored, quorumQueue, 1},
	"max-in-memory-bytes":       {"harmless", onlyStored, quorumQueue, 1},
	"queue-leader-locator":      {"harmless", onlyStored, quorumQueue, "client-local"},
	"queue-master-locator":      {"harmless", onlyStored, "", nil},
	"quorum-initial-group-size": {"harmless", onlyStored, quorumQueue, 1},
	"target-group-size":         {"harmless", onlyStored, "", nil},

	"ha-mode":                {"handled", "a mirror's promotion cancels the consumer, which counts as a crash", "", nil},
	"ha-params":              {"harmless", onlyStored, "", nil},
	"ha-sync-mode":           {"harmless", onlyStored, "", nil},
	"ha-sync-batch-size":     {"harmless", onlyStored, "", nil},
	"ha-promote-on-shutdown": {"harmless", "what an unsynchronised mirror lacks, the broker has lost", "", nil},
	"ha-promote-on-failure":  {"harmless", "what an unsynchronised mirror lacks, the broker has lost", "", nil},

	"max-age":                       {"refused", notQueues, "", nil},
	"initial-cluster-size":          {"refused", notQueues, "", nil},
	"stream-max-segment-size-bytes": {"refused", notQueues, "", nil},
	"stream-filter-size-bytes":      {"refused", notQueues, "", nil},
}

func TestEverySettingThatTheBrokerKnowsIsDecidedForASource(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		known := r.Ctl(r.T, "eval", `[atom_to_binary(K, utf8) || {K, _} <- rabbit_registry:lookup_all(policy_validator) ++ rabbit_registry:lookup_all(operator_policy_validator)]
			++ rabbit_queue_type:arguments(queue_arguments).`)
		names := regexp.MustCompile(`<<"(?:x-)?([\w-]+)">>`).FindAllStringSubmatch(known, -1)
		if len(names) < 30 {
			r.Fatalf("the broker knows %s", known)
		}
		for _, name := range names {
			if _, decided := sourceSettings[name[1]]; !decided {
				r.Errorf("%s is not decided", name[1])
			}
		}
	})
}

func TestASourceWithHarmlessAndHandledSettingsGivesAllInOrderAcrossABreak(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 300
		args := amqp.Table{}
		for _, name := range slices.Sorted(maps.Keys(sourceSettings)) {
			if setting := sourceSettings[name]; setting.kind == kind {
				args["x-"+name] = setting.value
			}
		}
		queue := r.useQueue(kind, args)
		r.PublishMany(r.T, "", queue, count, numbered)
		s := r.source()
		taken := r.take(s, 10)
		r.receive(s, roomy)
		r.must(s.Close())
		r.wantCount(bodiesOf(append(taken, r.take(r.source(), count-len(taken))...)), count)
	})
}

func TestASourceThatWouldDropItsMessagesIsRefusedWhenOpened(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		for _, durable := range []bool{true, false} {
			queue := rabbitpeer.Name("fleeting")
			r.Do(r.T, func(ch *amqp.Channel) error {
				_, err := ch.QueueDeclare(queue, durable, true, false, false, nil)
				return err
			})
			r.use("queue=" + queue)
			_, err := r.adapter.OpenSource(r.ctx, r.link)
			wantUnfit(r, err, queue, "auto-delete")
		}
		for limit, want := range map[int]qos.Level{0: qos.AtMostOnce, leastDeliveryLimit - 1: qos.AtMostOnce, leastDeliveryLimit: qos.ExactlyOnce} {
			r.useQueue(rabbitpeer.Quorum, amqp.Table{deliveryLimitArg: limit, "x-dead-letter-exchange": "dead"})
			s, err := r.adapter.OpenSource(r.ctx, r.link)
			r.must(err)
			if caps := s.Caps(); caps.Best != want || strings.Contains(caps.Obstacle, deliveryLimitArg) != (want == qos.AtMostOnce) {
				r.Errorf("with a limit of %d the caps are %+v", limit, caps)
			}
			r.must(s.Close())
		}
	})
}

func TestAClassicQueueWithAnotherConsumerIsRefusedAtExactlyOnce(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Classic, nil)
		running := r.source()
		r.eventually("the source consumes", func() bool { return r.poll(running) && r.Inspect(r.T, queue).Consumers == 1 })
		r.Do(r.T, func(ch *amqp.Channel) error {
			_, err := ch.Consume(queue, "application", false, false, false, false, nil)
			r.must(err)
			_, err = running.Check(r.ctx)
			wantUnfit(r, err, queue, "another consumer")
			r.must(running.Close())

			r.link.Name += ".next"
			s, err := r.adapter.OpenSource(r.ctx, r.link)
			r.must(err)
			defer s.Close()
			_, err = s.Recover(r.ctx, adapters.Checkpoint{})
			wantUnfit(r, err, queue, "another consumer", "duplicate-okay")

			r.checkpoint = adapters.Checkpoint{Level: qos.DuplicateOkay}
			_, err = r.source().Check(r.ctx)
			return err
		})
	})
}
