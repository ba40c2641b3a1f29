package amqp10

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/qos"
)

func TestTheBrokerSelectsAndKeepsTheRest(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name := activemqpeer.Name("q")
		queue, link := b.AMQP(t, "queue", name), newLink(t, b.AMQPURL("queue="+name))
		queue.Publish([]string{"a"}, map[string]string{"region": "us"})
		queue.Publish([]string{"b", "c"}, map[string]string{"region": "eu"})
		link.Selector = "region = 'eu'"
		s := openSource(t, link)
		if got := bodiesOf(take(t, s, 2)); !s.Caps().Selects || !slices.Equal(got, []string{"b", "c"}) {
			t.Errorf("took %q", got)
		}
		must(t, s.Close())
		if rest := queue.Take(); !slices.Equal(rest, []string{"a"}) {
			t.Errorf("left %q", rest)
		}
		link.Selector = "json.region = 'eu'"
		if _, err := trySource(t, link); !errors.As(err, new(adapters.UnfitError)) || !strings.Contains(err.Error(), "change the selector") {
			t.Errorf("a selector that the broker refuses gives: %v", err)
		}
	})
}

func TestManyUnmatchedMessagesHideNoneThatMatches(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name := activemqpeer.Name("q")
		queue, link := b.AMQP(t, "queue", name), newLink(t, b.AMQPURL("queue="+name))
		link.Selector = "region = 'eu'"
		s := openSource(t, link)
		for _, body := range []string{"a", "b"} {
			queue.Publish(make([]string, 1500), map[string]string{"region": "us"})
			queue.Publish([]string{body}, map[string]string{"region": "eu"})
			if n, err := s.Check(soon(t)); n != 1 || err != nil {
				t.Fatalf("%d wait: %v", n, err)
			}
			if got := take(t, s, 1); string(got[0].Body) != body {
				t.Errorf("took %q", got[0].Body)
			}
		}
	})
}

func TestANewSelectorDoesNotEmptyADurableSubscription(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name := activemqpeer.Name("t")
		link := newLink(t, b.AMQPURL("topic="+name))
		link.Selector = "region = 'eu'"
		must(t, openSource(t, link).Close())
		b.AMQP(t, "topic", name).Publish([]string{"kept"}, map[string]string{"region": "eu"})
		link.Selector = "region IS NOT NULL"
		if got := take(t, openSource(t, link), 1); string(got[0].Body) != "kept" {
			t.Errorf("took %q", got[0].Body)
		}
	})
}

func TestASubscriptionThatIsNotDurableLeavesNothingBehind(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name := activemqpeer.Name("t")
		topic, link := b.AMQP(t, "topic", name), newLink(t, b.AMQPURL("topic="+name))
		link.Durable = false
		for _, body := range []string{"first", "second"} {
			topic.Publish([]string{"unheard"}, nil)
			s := openSource(t, link)
			if topic.Publish([]string{body}, nil); string(take(t, s, 1)[0].Body) != body {
				t.Errorf("%s was not the first to come", body)
			}
			must(t, s.Close())
		}
	})
}

// Artemis gives up on a message after ten deliveries.
func TestManyEndedConnectionsCostNoMessageAndNoMarker(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name, proxy := activemqpeer.Name("q"), testnet.NewProxy(t, b.AMQPAddress)
		link := newLink(t, b.AMQPURL("queue="+name))
		link.Endpoint.Hosts = []string{proxy.Address}
		b.AMQP(t, "queue", name).Publish([]string{"a", "b"}, nil)
		s := openSource(t, link)
		take(t, s, 2)
		b.AMQP(t, "queue", name).Publish([]string{"c"}, nil)
		must(t, s.Close())
		for _, end := range []func(){proxy.Cut, func() {}} {
			for range 12 {
				s = openSource(t, link)
				if n, err := s.Check(soon(t)); n != 1 || err != nil {
					t.Fatalf("%d wait: %v", n, err)
				}
				end()
				must(t, s.Close())
			}
		}
		s, err := New(Options{}).OpenSource(soon(t), link)
		must(t, err)
		defer s.Close()
		proof, err := s.Recover(soon(t), adapters.Checkpoint{Level: s.Caps().Best})
		if err != nil || !slices.Equal(proof.Marks, []adapters.Mark{{Run: 7, Number: 2}}) {
			t.Errorf("the proof is %+v: %v", proof, err)
		}
	})
}

func TestMessagesThatGrowAtOnceDoNotFillMemory(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		const count, size = 120, 1 << 20
		name := activemqpeer.Name("q")
		queue, s := b.AMQP(t, "queue", name), openSource(t, newLink(t, b.AMQPURL("queue="+name)))
		queue.Publish([]string{"small"}, nil)
		take(t, s, 1)
		brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := s.Receive(brief, ample) // which gives credit for thousands
		must(t, err)
		bodies := make([]string, count)
		for i := range bodies {
			bodies[i] = strconv.Itoa(i) + strings.Repeat(".", size)
		}
		queue.Publish(bodies, nil)
		held, err := s.Drain(soon(t))
		if must(t, err); len(held.Messages) == 0 || len(held.Messages) > count/2 {
			t.Fatalf("it held %d of %d", len(held.Messages), count)
		}
		must(t, held.Ack(soon(t), adapters.Mark{Run: 7, Number: 1}))
		if got := slices.Concat(held.Messages, take(t, s, count-len(held.Messages))); !slices.Equal(bodiesOf(got), bodies) {
			t.Error("they did not all come, in order")
		}
	})
}

func TestAMessageThatCannotBeReadIsSetAsideWhole(t *testing.T) {
	t.Parallel()
	b, name := activemqpeer.SharedArtemis(t), activemqpeer.Name("q")
	var deep any = "core"
	for range 40 {
		deep = []any{deep}
	}
	b.AMQP(t, "queue", name).Send(&goamqp.Message{Value: deep}, &goamqp.Message{Value: "next"})
	got := take(t, openSource(t, newLink(t, b.AMQPURL("queue="+name))), 2)
	if flaw, _ := adapters.TakeFlaw(&got[0]); flaw != adapters.Unreadable || !strings.Contains(string(got[0].Body), "core") || string(got[1].Body) != "next" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatOpenWireClientsSendIsRead(t *testing.T) {
	t.Parallel()
	b, from, to := activemqpeer.Shared6(t), activemqpeer.Name("q"), activemqpeer.Name("q")
	letters := []activemqpeer.JMS{
		{Kind: "text", Text: "größe 😀"}, {Kind: "bytes", Bytes: []byte("bytes")}, {Kind: "map", Map: map[string]string{"n": "Integer:3"}},
		{Kind: "stream", Text: "s"}, {Kind: "object", Text: "o"},
	}
	for i := range letters {
		letters[i].Priority, letters[i].ReplyTo, letters[i].Properties = 4, "queue://replies", map[string]string{"count": "Integer:3"}
	}
	sent := b.SendJMS(t, from, letters...)
	taken := take(t, openSource(t, newLink(t, b.AMQPURL("queue="+from))), len(sent))
	if m := taken[0]; m.ID != sent[0].ID || m.ReplyTo != "/queue/replies" || m.BodyKind != message.TextBody {
		t.Errorf("%+v was read as %+v", sent[0], m)
	}
	link := newLink(t, b.AMQPURL("queue="+to))
	link.Endpoint.Hosts = []string{b.ConvertingAddress}
	must(t, send(t, openTarget(t, link), taken...).Err)
	for i, got := range b.ReceiveJMS(t, to, "", len(sent)) {
		want := sent[i]
		if got.Kind != want.Kind || got.Text != want.Text || string(got.Bytes) != string(want.Bytes) || got.Map["n"] != want.Map["n"] ||
			got.ID != want.ID || got.ReplyTo != want.ReplyTo || got.Properties["count"] != "Integer:3" {
			t.Errorf("%+v arrived as %+v", want, got)
		}
	}
}

func TestCheckFindsAMessageThatIsLargerThanTheWindow(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name, body := activemqpeer.Name("q"), strings.Repeat("x", 2*window*maxFrame)
		b.AMQP(t, "queue", name).Publish([]string{body}, nil)
		s := openSource(t, newLink(t, b.AMQPURL("queue="+name)))
		if n, err := s.Check(soon(t)); n != 1 || err != nil {
			t.Fatalf("%d wait: %v", n, err)
		}
		if string(take(t, s, 1)[0].Body) != body {
			t.Error("it has changed")
		}
	})
}

func TestAMessageThatActiveMQKeepsBackIsCountedAndReported(t *testing.T) {
	t.Parallel()
	b, name := activemqpeer.Shared6(t), activemqpeer.Name("q")
	b.AMQP(t, "queue", name).Publish([]string{"held"}, nil)
	link, warning := newLink(t, b.AMQPURL("queue="+name)), ""
	link.Warn = func(text string) { warning = text }
	for _, s := range []adapters.Source{openSource(t, newLink(t, b.AMQPURL("queue="+name))), openSource(t, link)} {
		for range strandedLooks {
			if n, err := s.Check(soon(t)); n != 1 || err != nil {
				t.Fatalf("%d wait: %v", n, err)
			}
		}
	}
	if !strings.Contains(warning, "does not send") {
		t.Errorf("the warning is %q", warning)
	}
}

// Artemis drops the acks that come while it closes their link, and would commit all the same.
func TestNoCommitGoesBeforeTheBrokerHasConfirmedItsAcks(t *testing.T) {
	eachJMSBroker(t, func(t *testing.T, b *activemqpeer.Broker) {
		name, proxy := activemqpeer.Name("q"), testnet.NewProxy(t, b.AMQPAddress)
		queue, link := b.AMQP(t, "queue", name), newLink(t, b.AMQPURL("queue="+name))
		link.Endpoint.Hosts = []string{proxy.Address}
		queue.Publish([]string{"a"}, nil)
		s, err := New(Options{}).OpenSource(soon(t), link)
		must(t, err)
		must(t, second(opened(t, s, qos.DuplicateOkay)))
		d, err := s.Receive(soon(t), ample)
		must(t, err)
		proxy.HoldAnswers()
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, d.Ack(brief, adapters.Mark{}), "no answer")
		proxy.Cut()
		if got := take(t, openSource(t, newLink(t, b.AMQPURL("queue="+name))), 1); string(got[0].Body) != "a" {
			t.Errorf("took %q", got[0].Body)
		}
	})
}
