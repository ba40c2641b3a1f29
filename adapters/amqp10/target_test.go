package amqp10

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func text(body string) message.Message { return message.Message{Body: []byte(body)} }

func wantOutcomes(t *testing.T, report adapters.Report, want ...adapters.Outcome) {
	t.Helper()
	if !slices.EqualFunc(report.Results, want, func(r adapters.Result, o adapters.Outcome) bool { return r.Outcome == o }) {
		t.Errorf("want %v, got %+v", want, report)
	}
}

func TestMessagesWithOneIDAllArrive(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name := activemqpeer.Name("q")
		to, m := openTarget(t, newLink(t, b.AMQPURL("queue="+name))), message.Message{ID: "ID:host-1-1:1:1:1:1", Body: []byte("same")}
		for range 2 {
			must(t, send(t, to, m, m).Err)
		}
		if got := take(t, openSource(t, newLink(t, b.AMQPURL("queue="+name))), 4); len(got) != 4 || got[3].ID != m.ID {
			t.Errorf("got %+v", got)
		}
	})
}

func TestADelayedMessageWaitsOnTheBroker(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		url, due := b.AMQPURL("queue="+activemqpeer.Name("q")), time.Now().Add(2*time.Second).Truncate(time.Millisecond)
		must(t, send(t, openTarget(t, newLink(t, url)), message.Message{Body: []byte("later"), DeliverAt: due}).Err)
		if got := take(t, openSource(t, newLink(t, url)), 1)[0]; time.Until(due) > time.Second || !got.DeliverAt.Equal(due) {
			t.Errorf("it came at %s, due at %s, as %+v", time.Now(), due, got)
		}
	})
}

func TestAFullQueueTakesNoPartOfABatch(t *testing.T) {
	t.Parallel()
	b, name, large := activemqpeer.SharedArtemis(t), activemqpeer.Name("small"), text(strings.Repeat("x", 40<<10))
	report := send(t, openTarget(t, newLink(t, b.AMQPURL("queue="+name))), large, large, large, large)
	if wantOutcomes(t, report, slices.Repeat([]adapters.Outcome{adapters.TryLater}, 4)...); !errors.Is(report.Err, adapters.ErrFull) || b.Count(t, name) > 0 {
		t.Errorf("it has %d, after: %v", b.Count(t, name), report.Err)
	}
}

func TestAFullRabbitMQQueueLeavesTheRestToWait(t *testing.T) {
	t.Parallel()
	b := rabbitpeer.Shared(t, rabbitpeer.V4)
	name := b.Queue(t, rabbitpeer.Classic, amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	report := send(t, openTarget(t, newLink(t, rabbitURL(b, name))), text("a"), text("b"))
	wantOutcomes(t, report, adapters.Accepted, adapters.TryLater)
}

func TestADeletedArtemisQueueSwallowsNothing(t *testing.T) {
	t.Parallel()
	b, name := activemqpeer.SharedArtemis(t), activemqpeer.Name("fixed")
	link := newLink(t, b.AMQPURL("queue="+name))
	b.Create(t, name)
	to := openTarget(t, link)
	must(t, send(t, to, text("a")).Err)
	b.Delete(t, name)
	wantOutcomes(t, send(t, to, text("b")), adapters.TryLater)
	for _, err := range []error{second(tryTarget(t, link)), second(trySource(t, link))} {
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "create it") {
			t.Errorf("got: %v", err)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestWhatArtemisWillNeverTakeIsRefusedAlone(t *testing.T) {
	t.Parallel()
	b := activemqpeer.SharedArtemis(t)
	property := func(name, value string) message.Message {
		return message.Message{Body: []byte("x"), Properties: message.Map{{Name: name, Value: message.String(value)}}}
	}
	link, twin := newLink(t, b.AMQPURL("queue="+activemqpeer.Name("q"))), property("_AMQ_DUPL_ID", "7")
	to := openTarget(t, link)
	must(t, send(t, to, twin, property("note", strings.Repeat("x", 250<<10))).Err)
	if report := send(t, to, text("a"), twin); !errors.Is(report.Err, adapters.ErrSplit) {
		t.Errorf("got %+v", report)
	}
	wantOutcomes(t, send(t, openTarget(t, link), twin), adapters.Refused)
}

func TestAMarkerThatIsGoneLeavesDoubtAtEachRecovery(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		link := newLink(t, b.AMQPURL("queue="+activemqpeer.Name("q")))
		to := openTarget(t, link)
		must(t, send(t, to, text("a")).Err)
		must(t, to.Close())
		b.AMQP(t, "queue", to.(*target).markerQueue(asTarget)).Take()
		link.Timeout = time.Second
		for range 2 {
			to, err := New(Options{}).OpenTarget(soon(t), link)
			must(t, err)
			proof, err := to.Recover(soon(t), adapters.Checkpoint{Level: qos.ExactlyOnce, Last: adapters.Origin(), Unanswered: itemsOf(text("a"))})
			if must(t, errors.Join(err, to.Close())); !strings.Contains(proof.Doubt, "is gone") {
				t.Errorf("the proof is %+v", proof)
			}
		}
	})
}

// A commit that is under way when its connection ends has the marker, though the client id is free.
func TestRecoveryWaitsForTheMarkerThatAnotherHolds(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		link := newLink(t, b.AMQPURL("queue="+activemqpeer.Name("q")))
		must(t, openTarget(t, link).Close())
		old, err := new(adapter).dial(soon(t), link, asTarget)
		must(t, err)
		defer old.Close()
		old.transactions, err = old.conn.work.transact(soon(t), old.broker)
		must(t, err)
		old.transactions.markers, err = old.openMarkers(soon(t), asTarget)
		must(t, err)
		m, items := old.transactions.markers, itemsOf(text("a"))
		m.committed = m.newest.serial
		old.conn.update(func() { m.in.grant(0, false) })
		late, err := old.transactions.begin(soon(t), items[0].Mark)
		must(t, errors.Join(err, old.conn.ping(soon(t))))

		to, err := New(Options{}).OpenTarget(soon(t), link)
		must(t, err)
		defer to.Close()
		defer time.AfterFunc(time.Second, func() {
			if wait, err := late.commit(t.Context(), receipts{}); err == nil {
				_ = wait() // the proof shows whether it worked
			}
			_ = old.Close()
		}).Stop()
		proof, err := to.Recover(soon(t), adapters.Checkpoint{Level: qos.ExactlyOnce, Last: adapters.Origin(), Unanswered: items})
		if err != nil || !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.Accepted}) {
			t.Errorf("the proof is %+v: %v", proof, err)
		}
	})
}

func TestAMessageBehindADuplicateIsNotBlamed(t *testing.T) {
	t.Parallel()
	to := openTarget(t, newLink(t, activemqpeer.SharedArtemis(t).AMQPURL("queue="+activemqpeer.Name("q"))))
	twin := message.Message{Properties: message.Map{{Name: "_AMQ_DUPL_ID", Value: message.String("7")}}}
	must(t, send(t, to, twin).Err)
	first, second := to.Send(soon(t), itemsOf(twin)), to.Send(soon(t), itemsOf(text("innocent")))
	wantOutcomes(t, first(), adapters.Refused)
	wantOutcomes(t, second(), adapters.TryLater)
}

func TestOnlyAMessageThatEndsEachConnectionIsRefused(t *testing.T) {
	t.Parallel()
	b, a := activemqpeer.Shared6(t), New(Options{})
	link := newLink(t, b.AMQPURL("queue="+activemqpeer.Name("q")))
	link.Endpoint.Hosts = []string{b.NarrowAMQPAddress}
	for _, want := range []adapters.Outcome{adapters.TryLater, adapters.TryLater, adapters.Refused} {
		to, err := a.OpenTarget(soon(t), link)
		must(t, err)
		must(t, second(opened(t, to, qos.ExactlyOnce)))
		wantOutcomes(t, send(t, to, text(strings.Repeat("x", 2<<20))), want)
	}
}

func TestWhatABrokerWouldActOnOrChokeOnIsOnlyCarried(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		long, name := strings.Repeat("x", 70_000), activemqpeer.Name("q")
		var sent []message.Message
		for _, m := range []*goamqp.Message{
			{Annotations: goamqp.Annotations{"x-opt-delivery-repeat": int32(2), "x-opt-delivery-period": int64(1)}},
			{Annotations: goamqp.Annotations{"x-opt-routing-type": "text", int64(7): "number"}},
			{Properties: &goamqp.MessageProperties{CorrelationID: long}},
			{Properties: &goamqp.MessageProperties{GroupID: &long}},
			{ApplicationProperties: map[string]any{long: "x"}},
			{ApplicationProperties: map[string]any{"_AMQ_DUPL_ID": int32(7)}},
		} {
			m.Value = "odd"
			payload, err := m.MarshalBinary()
			must(t, err)
			sent = append(sent, unmet.read(payload, time.Now()))
		}
		must(t, send(t, openTarget(t, newLink(t, b.AMQPURL("queue="+name))), sent...).Err)
		got := take(t, openSource(t, newLink(t, b.AMQPURL("queue="+name))), len(sent))
		for i := range sent {
			if diff := messagegen.Diff(sent[i], got[i]); diff != "" {
				t.Errorf("message %d: %.500s", i, diff)
			}
		}
	})
}

func TestAnArtemisQueueIsNoTopic(t *testing.T) {
	t.Parallel()
	b, name := activemqpeer.SharedArtemis(t), activemqpeer.Name("q")
	b.Create(t, name)
	link := newLink(t, b.AMQPURL("topic="+name))
	wantError(t, second(tryTarget(t, link)), "write queue=")
	wantError(t, second(trySource(t, link)), "write queue=")
}
