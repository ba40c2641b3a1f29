//go:build linux

package e2e

import (
	"regexp"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
)

func TestSelectorLeavesTheRestInAnActiveMQQueue(t *testing.T) {
	t.Parallel()
	source, target := activeMQ.open(t), limits.open(t)
	european, others := publishByRegion(source)
	f := startFerry(t, source, target, onlyEurope)
	if s := f.awaitSettled(len(european)); s.Received != len(european) || s.Forwarded != len(european) {
		t.Errorf("want only the %d that match to be taken, got %+v", len(european), s)
	}
	f.stop()
	target.expect(european)
	await(t, "the broker to drop what was taken", func() bool { return source.count() <= len(others) })
	source.expect(others)
}

func TestMessagesThatActiveMQStrandsAreForwardedOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const page = 200
	broker := activemqpeer.Own(t)
	source, target := activeMQQueueOn(t, broker), limits.open(t)
	f := startFerry(t, source, target)
	source.publish(1)
	f.awaitSettled(1)
	source.expectNothingLeft()

	broker.Strand(t)
	source.publish(page + 100)
	s := f.awaitSettled(len(source.published))
	if len(s.Warnings) == 0 || !hasAll(s.Warnings[0].Text, source.name, "has stranded") {
		t.Errorf("the status is %+v", s)
	}
	if metrics, err := f.get("/metrics"); !regexp.MustCompile(`ferry_bridge_last_warning_timestamp_seconds\S+ [1-9]`).MatchString(metrics) {
		t.Errorf("the metrics do not show the warning (%v)", err)
	}

	broker.Crash(t)
	source.publish(1)
	f.awaitSettled(len(source.published))
	source.expectNothingLeft()
	f.stop()
	target.expect(source.published)
}

func TestReplyToIsMappedOnMessagesThatHaveOne(t *testing.T) {
	t.Parallel()
	source, target := classic.open(t), activeMQ.open(t)
	rabbitpeer.Shared(t, rabbitpeer.V3).Publish(t, "", source.name,
		amqp.Publishing{Body: []byte("request"), ReplyTo: "amq.gen-answers", CorrelationId: "7"},
		amqp.Publishing{Body: []byte("notice")})
	startFerry(t, source, target, "reply_to: /queue/replies").awaitSettled(2)

	got := activemqpeer.Shared(t).ReceiveJMS(t, target.name, "", 2)
	if request := got[0]; request.ReplyTo != "queue://replies" || request.CorrelationID != "7" {
		t.Errorf("a Java client sees the request as %+v", request)
	}
	if notice := got[1]; notice.ReplyTo != "" {
		t.Errorf("a message with no reply address got %q", notice.ReplyTo)
	}
}
