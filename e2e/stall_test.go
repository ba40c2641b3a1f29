//go:build linux

package e2e

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestSilentTargetIsNoticedAndCalledAgain(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target, "transaction_timeout: 1s")
		f.awaitState("forwarding")
		target.proxy.Silence()
		source.publish(500)
		f.awaitState("blocked", "target", "transaction_timeout")
		f.awaitRetries(target, 1)
		target.proxy.Up()
		f.expectDelivered(source, target)
	})
}

func TestSilentIdleSourceIsNoticedAndCalledAgain(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target, "transaction_timeout: 1s", "max_idle: 300ms")
		source.publish(10)
		f.awaitSettled(10)
		source.proxy.Silence()
		f.awaitState("connecting", "source", "transaction_timeout")
		f.awaitRetries(source, 1)
		source.publish(500)
		source.proxy.Up()
		f.expectDelivered(source, target)
	})
}

func TestDeletedSourceQueueIsNamedAndReadOnceItIsBack(t *testing.T) {
	eachPair(t, []pair{{classic, limits}, {quorum, limits}, {quorum4, limits}}, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target)
		source.publish(100)
		f.awaitSettled(100)
		source.remove()
		f.awaitState("connecting", source.name, "does not exist")
		source.create()
		source.publish(100)
		f.expectDelivered(source, target)
	})
}

// A full batch would take twice transaction_timeout on these links. A shorter timeout leaves a busy
// RabbitMQ too little time to count what has just reached it, and that is a doubt.
func slowLink(t *testing.T, source, target, slow *end) {
	const size, bytesPerSecond = 4 << 10, 1 << 20
	source.publishBodies(source.next(sized(6, 20)<<20/size, size))
	slow.proxy.Throttle(bytesPerSecond)
	f := startFerry(t, source, target, "transaction_timeout: 2s")
	for done := 0; done < len(source.published); {
		done = f.await(fmt.Sprint("forwarded to rise above ", done), func(s status) bool { return s.Forwarded > done }).Forwarded
	}
	f.expectDelivered(source, target)
}

func TestSlowLinkToTheTargetKeepsMoving(t *testing.T) {
	// An exchange takes a batch whole or not at all, so only a smaller one helps.
	eachPair(t, []pair{{classic, limits}, {limits, classic}, {limits, exchange}}, func(t *testing.T, source, target *end) {
		slowLink(t, source, target, target)
	})
}

func TestSlowLinkToTheSourceKeepsMoving(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) { slowLink(t, source, target, source) })
}

func TestFullBufferLeavesTheRestAtTheSource(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		const buffer, size = 1 << 20, 1 << 10
		target.proxy.Down()
		source.publishBodies(source.next(3*buffer/size, size))
		f := startFerry(t, source, target, fmt.Sprintf("buffer: {bytes: %d}", buffer))
		f.await("the buffer to fill", func(s status) bool { return s.Pending*size > buffer*3/4 })
		f.awaitRetries(target, 5)
		source.publish(100)
		s := f.await("the rest to wait at the source", func(s status) bool { return s.Pending+source.count() == len(source.published) })
		if s.State != "blocked" || s.WaitingFor != "target" || s.Pending*size > buffer+size {
			t.Errorf("want blocked by the target, with at most %d messages pending", buffer/size)
		}
		f.mustGet("/readyz")
		target.proxy.Up()
		f.expectDelivered(source, target)
	})
}

// A broker times out what a client holds unacknowledged, and counts a delivery
// for each connection that ends. So Ferry must hold nothing, and stay connected.
func TestLongOutageOfTheTargetCostsTheSourceNothing(t *testing.T) {
	limited := func(version rabbitpeer.Version) kind {
		return kind{"delivery-limit-" + string(version), rabbitQueue(version, rabbitpeer.Quorum, amqp.Table{"x-delivery-limit": int64(3)})}
	}
	pairs := []pair{{workQueue, classic}, {limited(rabbitpeer.V3), limits}, {limited(rabbitpeer.V4), limits}}
	eachPair(t, pairs, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target, "batch: {size: 100}")
		f.awaitState("forwarding")
		connections := source.proxy.Accepted()
		target.proxy.Down()
		source.publish(3000)
		f.awaitState("blocked", "target")
		f.awaitRetries(target, sized(15, 60))
		f.await("each message to be ready at the source or in the journal", func(s status) bool { return s.Pending+source.count() == 3000 })
		if more := source.proxy.Accepted() - connections; more > 0 {
			t.Errorf("Ferry called the source %d more times", more)
		}
		target.proxy.Up()
		f.expectDelivered(source, target)
	})
}

func TestOnlyTheFirstRetryIsImmediate(t *testing.T) {
	eachPair(t, bothWays, func(t *testing.T, source, target *end) {
		f := startFerry(t, source, target, "reconnect: {min: 1h, max: 1h}")
		source.publish(10)
		f.awaitSettled(10)
		before := target.proxy.Accepted()
		target.proxy.Down()
		source.publish(10)
		f.await("a retry in an hour", func(s status) bool { return s.NextRetry != nil && time.Until(*s.NextRetry) > 30*time.Minute })
		if calls := target.proxy.Accepted() - before; calls != 1 {
			t.Errorf("Ferry called %d times before it waited, want 1", calls)
		}
	})
}
