//go:build linux

package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/jmspeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

var (
	artemis        = kind{"artemis", amqp10Kind(activemqpeer.SharedArtemis, "queue")}
	artemisTopic   = kind{"artemis-topic", amqp10Kind(activemqpeer.SharedArtemis, "topic")}
	activeMQ6      = kind{"activemq-6", amqp10Kind(activemqpeer.Shared6, "queue")}
	activeMQ6Topic = kind{"activemq-6-topic", amqp10Kind(activemqpeer.Shared6, "topic")}
	quorumAMQP10   = kind{"quorum-amqp10", func(t *testing.T) *end {
		e := rabbitQueue(rabbitpeer.V4, rabbitpeer.Quorum, nil)(t)
		e.prefix = "amqp10://guest:guest@"
		return e
	}}
)

func amqp10Kind(broker func(testing.TB) *activemqpeer.Broker, queueOrTopic string) func(*testing.T) *end {
	return func(t *testing.T) *end { return amqp10End(t, broker(t), queueOrTopic) }
}

// discharge begins the body of the message that commits a transaction.
const discharge = "\x00\x53\x77\x00\x53\x32\xd0\x00\x00"

func amqp10End(t *testing.T, b *activemqpeer.Broker, queueOrTopic string) *end {
	name := activemqpeer.Name("orders")
	client := b.AMQP(t, queueOrTopic, name)
	e := newEnd(t, b.AMQPAddress, end{
		name: name, query: queueOrTopic + "=" + name, send: client.Publish,
		prefix: "amqp10://" + url.UserPassword(activemqpeer.User, activemqpeer.Password).String() + "@",
	})
	if queueOrTopic == "topic" {
		e.take = client.Subscribe()
		return e
	}
	e.destructive, e.take, e.count = true, client.Take, func() int { return b.Count(t, name) }
	// Ferry waits for answers before it commits, so those have to pass.
	e.holdAnswers = func() { e.wire.stopAt(t, discharge, e.proxy.HoldAnswers).release() }
	return e
}

func amqp10Victim(own func(testing.TB) *activemqpeer.Broker) func(*testing.T) victim {
	return func(t *testing.T) victim {
		b := own(t)
		return victim{faults: singleFaults(b.Process, func() { b.Crash(t) }), routes: outAndIn(t, "queue", func() *end { return amqp10End(t, b, "queue") })}
	}
}

func TestJMSBrokersOverAMQPLoseRepeatAndReorderNothing(t *testing.T) {
	pairs := []pair{{artemis, activeMQ6}, {artemisTopic, artemis}, {activeMQ6Topic, artemis}}
	for _, one := range []kind{artemis, activeMQ6} {
		for _, other := range []kind{classic, limits, kafka} {
			pairs = append(pairs, pair{one, other}, pair{other, one})
		}
	}
	exactlyOnce(t, pairs, func(*storm) {})
}

func TestJMSMessagesCrossBetweenBrokersAsTheyLeft(t *testing.T) {
	t.Parallel()
	java, a, b := jmspeer.Compile(t), activemqpeer.SharedArtemis(t), activemqpeer.Shared6(t)
	for _, sides := range [][2]*activemqpeer.Broker{{a, b}, {b, a}} {
		near, far, there, back := sides[0], sides[1], activemqpeer.Name("there"), activemqpeer.Name("back")
		join := func(name string, from, to *activemqpeer.Broker, queue string) string {
			return fmt.Sprintf("  %s: {source: %q, target: %q}", name, from.AMQPURL("queue="+queue), to.AMQPURL("queue="+queue))
		}
		f := newFerry(t, "bridges:", join("there", near, far, there), join("back", far, near, back))
		f.start()
		passJUnit(t, java, 3, "-Dnear=amqp://"+near.AMQPAddress, "-Dfar=amqp://"+far.AMQPAddress, "-Dthere="+there, "-Dback="+back,
			"-Duser="+activemqpeer.User, "-Dpassword="+activemqpeer.Password, jmspeer.JUnit, "Bridged")
		f.stop()
	}
}

func TestAFerrysAMQPListenerIsAnEndAtDuplicateOkay(t *testing.T) {
	t.Parallel()
	_, url := startAMQP(t, "queues: {orders: {}}")
	middle := newEnd(t, strings.TrimPrefix(url, "amqp://"), end{name: "orders", prefix: "amqp10://", query: "queue=orders"})
	source, target := limits.open(t), limits.open(t)
	startFerry(t, source, middle).awaitState("failed", "use ferry://")
	source.publish(3000)
	startFerry(t, source, middle, "qos: duplicate-okay")
	startFerry(t, middle, target, "qos: duplicate-okay").awaitSettled(len(source.published))
	target.expect(source.published)
}
