package stomp

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

func wantOutcomes(t *testing.T, report adapters.Report, want adapters.Outcome, words string) {
	t.Helper()
	other := slices.ContainsFunc(report.Results, func(r adapters.Result) bool { return r.Outcome != want })
	if other || len(report.Results) == 0 || report.Err == nil || !strings.Contains(report.Err.Error(), words) {
		t.Errorf("want outcome %d and %q; got %+v", want, words, report)
	}
}

func TestCommitWhoseAnswerIsLostIsProved(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	target := r.target(link, qos.ExactlyOnce)
	for range 50 {
		r.send(target, message.Message{})
	}
	checkpoint := adapters.Checkpoint{Last: r.mark, Unanswered: r.items(message.Message{}, message.Message{})}
	target.Send(r.ctx, checkpoint.Unanswered[:1])
	for range 3 {
		r.must(target.Close())
		var proof adapters.Proof
		if target, proof = r.prove(link, checkpoint); !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.Accepted, adapters.TryLater}) {
			t.Fatalf("the proof is %+v", proof)
		}
	}
	r.must(target.Close())
	markers := r.Kept(t, link.Name)
	if len(markers) != 1 || len(r.ReadAll(t, markers[0])) != 1 {
		t.Fatalf("markers or probes pile up in %q", markers)
	}
	if _, proof := r.prove(link, checkpoint); proof.Doubt == "" || len(proof.Outcomes) > 0 {
		t.Errorf("with the marker gone, the proof is %+v", proof)
	}
}

func TestAMarkerThatIsLostWithTheFirstBatchUnansweredIsDoubt(t *testing.T) {
	r := newRig(t)
	link := r.link("queue=" + activemqpeer.Name("q"))
	target, proof := r.prove(link, adapters.Checkpoint{})
	checkpoint := adapters.Checkpoint{Unanswered: r.items(message.Message{})}
	if len(proof.Marks) > 0 {
		checkpoint.Last = proof.Marks[0]
	}
	r.must(target.Close())
	if target, proof = r.prove(link, checkpoint); !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.TryLater}) {
		t.Fatalf("before the batch is sent, the proof is %+v", proof)
	}
	r.must(target.Send(r.ctx, checkpoint.Unanswered)().Err)
	r.must(target.Close())
	r.ReadAll(t, r.Kept(t, link.Name)[0])
	for range 2 { // a restart meets the same doubt
		r.must(target.Close())
		if target, proof = r.prove(link, checkpoint); proof.Doubt == "" || len(proof.Outcomes) > 0 {
			t.Fatalf("with the marker gone, the proof is %+v", proof)
		}
	}

	// in_doubt lets this connection go on, and its first batch never lands.
	checkpoint = adapters.Checkpoint{Last: proof.Marks[0], Unanswered: r.items(message.Message{Properties: message.Map{
		{Name: "p", Value: message.String(strings.Repeat("x", 2*maxLine))},
	}})}
	if report := target.Send(r.ctx, checkpoint.Unanswered)(); report.Err == nil {
		t.Fatalf("the broker took a header past its limit: %+v", report)
	}
	r.must(target.Close())
	if _, proof = r.prove(link, checkpoint); !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.TryLater}) {
		t.Errorf("after the decision, the proof is %+v", proof)
	}
}

func TestMarkersDoNotPileUpWhileSending(t *testing.T) {
	r := newRig(t)
	link := r.link("queue=" + activemqpeer.Name("q"))
	sender := r.target(link, qos.ExactlyOnce)
	for range 20 {
		r.send(sender, message.Message{})
	}
	conn := sender.(*target).conn
	r.must(conn.await(r.ctx, func() bool {
		return slices.ContainsFunc(conn.inbox.frames, func(f *stomp.Frame) bool { return f.Get(markHeader) == r.mark.String() })
	}))
	if conn.inbox.frames[0].Get(stomp.ContentLength) != "0" {
		t.Error("a marker has no length, so its end must be asked for")
	}
	if r.send(sender, message.Message{}); r.Count(t, r.Kept(t, link.Name)[0]) != 1 {
		t.Error("markers that had arrived were not removed")
	}
}

func TestFullQueueMakesMessagesWait(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("small")
	link := r.link("queue=" + queue)
	big := message.Message{Body: make([]byte, 70<<10)}
	target := r.target(link, qos.ExactlyOnce)
	r.send(target, big)
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	waiting := r.items(big)
	wantOutcomes(t, target.Send(ctx, waiting)(), adapters.TryLater, "may be full")
	r.must(target.Close())
	r.ReadAll(t, queue)
	r.must(r.target(link, qos.ExactlyOnce).Send(r.ctx, waiting)().Err)
	if n := r.Count(t, queue); n != 1 {
		t.Errorf("the queue has %d messages", n)
	}
}

func TestLoginWithFewRightsWaitsOrDoesWithout(t *testing.T) {
	r := newRig(t)
	asGuest := func(queue string) adapters.Link {
		link := r.link("queue=" + queue)
		link.Endpoint.Login = adapters.Login{User: "guest", Password: adapters.SecretText("guest")}
		return link
	}
	closed, open := activemqpeer.Name("closed"), activemqpeer.Name("open")
	report := r.target(asGuest(closed), qos.DuplicateOkay).Send(r.ctx, r.items(message.Message{}, message.Message{}))()
	if report.Err == nil || !strings.Contains(report.Err.Error(), "not authorized") || r.Count(t, closed) != 0 ||
		slices.ContainsFunc(report.Results, func(r adapters.Result) bool { return r.Outcome == adapters.Accepted || r.Outcome == adapters.Refused }) {
		t.Errorf("with no right to write: %+v", report)
	}

	target := r.target(asGuest(open), qos.DuplicateOkay)
	r.send(target, message.Message{Body: []byte("in")})
	if caps := target.Caps(); caps.Place.ID != "" || !slices.Contains(caps.Limits, identityLimit) {
		t.Errorf("with no right to the broker's identity: %+v", caps)
	}
	r.wantBodies(bodiesOf(r.take(r.source(asGuest(open)), ample, 1)), []string{"in"})
	r.must(New(Options{}).Forget(r.ctx, asGuest(open)))

	target, err := New(Options{}).OpenTarget(r.ctx, asGuest(open))
	r.must(err)
	defer target.Close()
	if _, err := target.Recover(r.ctx, adapters.Checkpoint{}); err == nil || !strings.Contains(err.Error(), "grant the user") {
		t.Errorf("with no right to a marker: %v", err)
	}
}

func TestConnectorWithASmallFrameSizeRefusesOnlyTheLargeMessage(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	link.Endpoint.Hosts = []string{r.NarrowAddress}
	small, large := message.Message{}, message.Message{Body: make([]byte, 17<<10)}
	report := r.target(link, qos.ExactlyOnce).Send(r.ctx, r.items(small, large))()
	if wantOutcomes(t, report, adapters.TryLater, "frame size"); !errors.Is(report.Err, adapters.ErrSplit) {
		t.Errorf("the batch is not to be split: %v", report.Err)
	}
	target := r.target(link, qos.ExactlyOnce)
	wantOutcomes(t, target.Send(r.ctx, r.items(large))(), adapters.Refused, "frame size")
	wantOutcomes(t, target.Send(r.ctx, r.items(small))(), adapters.TryLater, "frame size")
	if n := r.Count(t, queue); n != 0 {
		t.Errorf("%d messages landed", n)
	}
}

func TestScreenDrawsTheLineWhereTheBrokerDoes(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	target := r.target(r.link("queue="+queue), qos.ExactlyOnce)
	plain := message.Message{Timestamp: time.UnixMilli(1), Priority: new(uint8(4)), Body: []byte("x")}
	long := func(n int) message.Message {
		m := plain
		m.Properties = message.Map{{Name: "p", Value: message.String(":" + strings.Repeat("x", n-len(`p:\c`)))}}
		return m
	}
	many := func(n int) message.Message {
		m := plain
		for i := range n - 7 {
			m.Properties = append(m.Properties, message.Property{Name: strconv.Itoa(1000 + i), Value: message.String("")})
		}
		return m
	}
	r.send(target, long(maxLine), many(maxHeaders))
	for _, m := range []message.Message{long(maxLine + 1), many(maxHeaders + 1), {Body: make([]byte, maxFrame)}} {
		if err := target.Screen(&m); err == nil || !strings.Contains(err.Error(), "ActiveMQ takes") {
			t.Errorf("past the limit: %v", err)
		}
	}
}

func TestPropertiesNeverActAndReplyAddressesNeverBreakASend(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	var sent []message.Message
	for name, value := range map[string]string{
		"AMQ_SCHEDULED_DELAY": "3600000", "AMQ_SCHEDULED_CRON": "junk", "AMQ_SCHEDULED_REPEAT": "5", "scheduledJobId": "1",
		"transformation": "jms-object-xml", "receipt": "77", "transaction": "other", "destination": "/queue/elsewhere",
		"expires": "1", "priority": "high", "persistent": "false", "content-length": "1", "amq-msg-type": "junk",
		"JMSExpiration": "1", "JMSXGroupSeq": "junk", "JMSPriority": "junk", "JMSDeliveryMode": "junk", "message-id": "1",
		"x\ndestination": "/queue/elsewhere", "ferry-id": "forged", "ferry-carry": "junk",
	} {
		sent = append(sent, message.Message{Body: []byte(name), BodyKind: message.TextBody, Properties: message.Map{{Name: name, Value: message.Untyped(value)}}})
	}
	for _, address := range []string{
		"_INBOX.abc", "amq.rabbitmq.reply-to", "/queue/", "/queue/a,/queue/b", ",", " ", "/temp-queue/mine", " /topic/x ", "/queue/a?b=%",
		"/queue/a://b", "/remote-temp-queue/ID:gone-1-2:3:4", "/remote-temp-queue/a:b", "queue://x", "/topic/ok",
	} {
		sent = append(sent, message.Message{Body: []byte(address), ReplyTo: address})
	}
	r.send(r.target(r.link("queue="+queue), qos.ExactlyOnce), sent...)
	if n := r.Count(t, queue); n != len(sent) {
		t.Fatalf("%d of %d messages are in the queue", n, len(sent))
	}
	for i, got := range r.take(r.source(r.link("queue="+queue)), ample, len(sent)) {
		if diff := differences(sent[i], got); diff != "" {
			t.Errorf("%s: %s", sent[i].Body, diff)
		}
	}
}
