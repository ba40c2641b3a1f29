//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testpeer/natspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

// room is how many messages fill a small target.
const room = 100

func smallQueue(version rabbitpeer.Version, queueType string) kind {
	args := amqp.Table{"x-max-length": int64(room), "x-overflow": "reject-publish"}
	return kind{"small-" + queueType + "-" + string(version), rabbitQueue(version, queueType, args)}
}

// drainFullQueue reads a target a queueful at a time, while Ferry refills it.
func drainFullQueue(t *testing.T, source, target *end) (arrived []string) {
	source.publish(4 * room)
	f := startFerry(t, source, target)
	f.awaitState("blocked", "target", "full")
	f.awaitRetries(target, 2)
	s := f.await("all to be forwarded", func(s status) bool {
		arrived = append(arrived, target.take()...)
		return s.Received == 4*room && s.Pending == 0
	})
	if s.Forwarded != s.Received {
		t.Errorf("only %d of %d were forwarded", s.Forwarded, s.Received)
	}
	f.stop()
	return append(arrived, target.take()...)
}

var toSmallQueues = []pair{
	{limits, smallQueue(rabbitpeer.V3, rabbitpeer.Classic)},
	{limits, smallQueue(rabbitpeer.V3, rabbitpeer.Quorum)},
	{limits, smallQueue(rabbitpeer.V4, rabbitpeer.Quorum)},
}

func TestFullQueueIsWaitedFor(t *testing.T) {
	eachPair(t, toSmallQueues, func(t *testing.T, source, target *end) {
		target.query += "&rejects_when_full=true"
		if arrived := drainFullQueue(t, source, target); !slices.Equal(arrived, source.published) {
			t.Errorf("%+v", compare(source.published, arrived))
		}
	})
}

// Without rejects_when_full, later messages may overtake the first refused ones.
func TestQueueThatRefusesUnannouncedLosesAndRepeatsNothing(t *testing.T) {
	eachPair(t, toSmallQueues[:1], func(t *testing.T, source, target *end) {
		arrived := drainFullQueue(t, source, target)
		if slices.Sort(arrived); !slices.Equal(arrived, source.published) {
			t.Errorf("%+v", compare(source.published, arrived))
		}
	})
}

func TestFullStreamIsWaitedFor(t *testing.T) {
	t.Parallel()
	peer := natspeer.Start(t, natspeer.Options{})
	source, target := classic.open(t), streamOn(t, peer, jetstream.StreamConfig{MaxMsgs: room, Discard: jetstream.DiscardNew})
	source.publish(4 * room)
	f := startFerry(t, source, target)
	f.awaitState("blocked", "target", target.name, "full")
	f.awaitRetries(target, 2)

	config := peer.Stream(target.name).Info(t).Config
	config.MaxMsgs = -1
	_, err := peer.JetStream.UpdateStream(t.Context(), config)
	must(t, err)
	f.expectDelivered(source, target)
}

func TestAbsentTargetIsNamedAndWaitedFor(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		target.remove()
		source.publish(100)
		f := startFerry(t, source, target)
		f.awaitState("blocked", "target", target.name, "create")
		f.awaitRetries(target, 2)
		target.create()
		f.expectDelivered(source, target)
	})
}

func TestTargetDeletedUnderAnIdleBridgeIsWaitedFor(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target)
		source.publish(100)
		f.awaitSettled(100)
		target.remove()
		source.publish(100)
		f.awaitState("blocked", "target", target.name, "create")
		target.create()
		if s := f.awaitSettled(200); s.Forwarded != 200 {
			t.Errorf("%d of 200 were forwarded", s.Forwarded)
		}
		target.expect(source.published[100:])
	})
}
