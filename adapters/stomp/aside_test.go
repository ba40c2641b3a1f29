package stomp

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
)

// oddAmongTexts gives n texts, with this message before each.
func oddAmongTexts(odd activemqpeer.JMS, n int) (letters []activemqpeer.JMS) {
	for _, text := range numbers(n) {
		letters = append(letters, odd, activemqpeer.JMS{Kind: "text", Text: text, NonPersistent: odd.NonPersistent})
	}
	return letters
}

func (r *rig) wantKinds(queue, selector, kind string, n int) {
	r.t.Helper()
	for _, l := range r.ReceiveJMS(r.t, queue, selector, n) {
		if l.Kind != kind || l.Text != "whole" {
			r.t.Fatalf("want a whole %s in %s, got %+v", kind, queue, l)
		}
	}
}

func TestWhatANackWouldDestroyStaysOnTheBrokerAndHoldsNothingUp(t *testing.T) {
	// More than a page, and than the prefetch.
	const n = 250
	small := adapters.Limit{Messages: 10, Bytes: 1 << 20, Ahead: 1}
	passing, kept := activemqpeer.JMS{Kind: "stream", Text: "whole", NonPersistent: true}, activemqpeer.JMS{Kind: "stream", Text: "whole"}
	for name, c := range map[string]struct {
		prefix, selector string
		odd              activemqpeer.JMS
	}{
		"not persistent":           {"q", "", passing},
		"with a selector":          {"q", "JMSPriority = 0", passing},
		"in the dead-letter queue": {deadLetterQueue, "", kept},
	} {
		t.Run(name, func(t *testing.T) {
			r, queue := newRig(t), activemqpeer.Name(c.prefix)
			link := r.link("queue=" + queue)
			link.Selector = c.selector
			sent := r.SendJMS(t, queue, oddAmongTexts(c.odd, n)...)
			s := r.source(link)
			got := r.take(s, small, n/2)
			r.must(s.Close())
			s = r.source(link)
			r.wantBodies(bodiesOf(append(got, r.takeAll(s, small)...)), numbers(n))
			if r.must(s.Close()); r.Count(t, queue) != n || !strings.Contains(r.warned(), sent[0].ID+`" stays where it is`) {
				t.Errorf("the broker keeps %d, and the warnings are %.500q", r.Count(t, queue), r.warned())
			}
			r.wantKinds(queue, "", "stream", n)
		})
	}
}

func TestADeadLetterStaysInAQueueOfAnyName(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("own")
	r.SendJMS(t, queue, activemqpeer.JMS{Kind: "stream", Text: "whole"})
	for _, name := range []string{queue, "failed." + queue} {
		s := r.source(r.link("queue=" + name))
		r.takeAll(s, ample)
		r.must(s.Close())
	}
	r.wantKinds("failed."+queue, "", "stream", 1)
}

func TestASubscriptionKeepsAMapThatIsNotPersistent(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("t")
	link := r.link("topic=" + topic)
	s := r.source(link)
	r.SendJMS(t, "topic://"+topic, oddAmongTexts(activemqpeer.JMS{Kind: "map", Map: map[string]string{"a": "Integer:1"}, NonPersistent: true}, 20)...)
	r.wantBodies(bodiesOf(r.takeAll(s, single)), numbers(20))
	r.Publish(t, "/topic/"+topic, numbers(20)...)
	r.wantBodies(bodiesOf(r.takeAll(s, ample)), numbers(20))
	r.must(s.Close())

	link.Endpoint = parse(t, r.URL("maps=true&topic="+topic))
	maps := r.takeAll(r.source(link), ample)
	if len(maps) != 20 || slices.ContainsFunc(maps, func(m message.Message) bool { return m.BodyKind != message.MapBody }) {
		t.Errorf("with maps=true it gives %q", bodiesOf(maps))
	}
}

func TestAPassingSubscriptionMakesADeadLetterOfWhatItCannotCarry(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("t")
	link := r.link("topic=" + topic)
	link.Durable = false
	s := r.source(link)
	sent := r.SendJMS(t, "topic://"+topic, oddAmongTexts(activemqpeer.JMS{Kind: "stream", Text: "s"}, 1)...)
	got := r.take(s, ample, 2)
	if flaw, _ := adapters.TakeFlaw(&got[0]); flaw != adapters.Unreadable || got[0].ID != sent[0].ID || string(got[1].Body) != "0" {
		t.Errorf("the flaw is %q, of %+v", flaw, got)
	}
}

func TestAnObjectThatTheBrokerCannotConvertHoldsNothingUp(t *testing.T) {
	for name, c := range map[string]struct {
		kind          string
		nonPersistent bool
	}{"queue": {"queue", false}, "queue, not persistent": {"queue", true}, "topic": {"topic", false}} {
		t.Run(name, func(t *testing.T) {
			r, from, to := newRig(t), activemqpeer.Name("from"), activemqpeer.Name("to")
			link := r.link(c.kind + "=" + from)
			r.must(r.source(link).Close())
			var letters []activemqpeer.JMS
			for i, text := range numbers(30) {
				if i%14 == 1 {
					letters = append(letters, activemqpeer.JMS{Kind: "parcel", Text: "whole", CorrelationID: from, NonPersistent: c.nonPersistent})
				}
				letters = append(letters, activemqpeer.JMS{Kind: "map", Map: map[string]string{"n": "String:" + text}, NonPersistent: c.nonPersistent})
			}
			r.SendJMS(t, c.kind+"://"+from, letters...)
			r.awaitEnd(r.bridge("maps=true&"+c.kind+"="+from, "maps=true&queue="+to, func(c *engine.Config) {
				c.UntilEmpty, c.Subscription = true, link.Subscription
			}))
			var got []string
			for _, l := range r.ReceiveJMS(t, to, "", r.Count(t, to)) {
				got = append(got, strings.TrimPrefix(l.Map["n"], "String:"))
			}
			r.wantBodies(got, numbers(30))
			if c.nonPersistent {
				r.wantKinds(from, "", "parcel", 3)
			} else {
				r.wantKinds(deadLetterQueue, "JMSCorrelationID = '"+from+"'", "parcel", 3)
			}
		})
	}
}

// wantUnfit takes messages, and connects again after any other error, until the source is refused.
func (r *rig) wantUnfit(link adapters.Link, words string) {
	r.t.Helper()
	a := New(Options{})
	r.eventually("the source is refused", func() bool {
		s, err := a.OpenSource(r.ctx, link)
		r.must(err)
		defer s.Close()
		_, err = s.Recover(r.ctx, adapters.Checkpoint{})
		for err == nil {
			var d adapters.Delivery
			if d, err = r.await(s, ample); err == nil {
				r.wantBodies(bodiesOf(d.Messages), nil)
				err = d.Ack(r.ctx, adapters.Mark{})
			}
		}
		return errors.As(err, new(adapters.UnfitError)) && strings.Contains(err.Error(), words)
	})
}

func TestASourceFailsByNameOnceWhatStaysFillsTheLargestPrefetch(t *testing.T) {
	t.Parallel()
	r := rigOn(t, activemqpeer.Own(t))
	// These pass for maps without their bodies, and are sent much faster.
	r.PublishMany(t, "/queue/q", maxPrefetch, func(int) activemqpeer.Message {
		return activemqpeer.Message{Text: true, Headers: map[string]string{transformation: "unknown", "persistent": "false"}}
	})
	r.wantUnfit(r.link("queue=q"), "32767 messages wait")
	if kept := r.Count(t, "q"); kept != maxPrefetch {
		t.Errorf("the broker keeps %d", kept)
	}
}

func TestASubscriptionFailsByNameAtAnObjectThatANackWouldDestroy(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("t")
	link := r.link("maps=true&topic=" + topic)
	r.must(r.source(link).Close())
	sent := r.SendJMS(t, "topic://"+topic, oddAmongTexts(activemqpeer.JMS{Kind: "parcel", Text: "whole", NonPersistent: true}, 1)...)
	r.wantUnfit(link, sent[0].ID)

	link.Endpoint = parse(t, r.URL("topic="+topic))
	r.wantBodies(bodiesOf(r.takeAll(r.source(link), ample)), numbers(1))
	if !strings.Contains(r.warned(), sent[0].ID+`" stays where it is`) {
		t.Errorf("the warnings are %q", r.warned())
	}
}

func TestMapsAreRefusedWithoutXStream(t *testing.T) {
	t.Parallel()
	r := rigOn(t, activemqpeer.Shared6(t))
	link := r.link("maps=true&queue=q")
	_, asSource := New(Options{}).OpenSource(r.ctx, link)
	_, asTarget := New(Options{}).OpenTarget(r.ctx, link)
	for _, err := range []error{asSource, asTarget} {
		if !errors.As(err, new(adapters.UnfitError)) || !strings.Contains(err.Error(), "needs XStream") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOddMessagesFromJavaHoldNothingUp(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r *rig) {
		const quoted = "a log:\x00\nMESSAGE\nsubscription:1\n\nhello\x00\nERROR\n"
		queue, many := activemqpeer.Name("q"), map[string]string{}
		for i := range 20_000 {
			many["p"+strconv.Itoa(i)] = "String:x"
		}
		text := func(body string, properties map[string]string) activemqpeer.JMS {
			return activemqpeer.JMS{Kind: "text", Text: body, Properties: properties, CorrelationID: queue}
		}
		sent := r.SendJMS(t, queue,
			text("many", many), text("a\x00b\x00\nc", nil),
			text("longer", map[string]string{"content-length": "String:2"}), text("shorter", map[string]string{"content-length": "String:20"}),
			text("whole", map[string]string{"three\n\nlines": "String:x"}),
			text("whole", map[string]string{"huge": "String:" + strings.Repeat("x", frameLimits.HeaderBytes)}), text(quoted, nil),
			text("last", map[string]string{"content-length": "String:5000"}))
		got := r.takeAll(r.source(r.link("queue="+queue)), ample)
		r.wantBodies(bodiesOf(got), []string{"many", "a\x00b\x00\nc", "longer", "shorter", quoted, "last"})
		if len(got[0].Properties) != len(many) || !strings.Contains(r.warned(), sent[4].ID) || !strings.Contains(r.warned(), sent[5].ID) {
			t.Errorf("the first has %d properties, and the warnings are %q", len(got[0].Properties), r.warned())
		}
		r.wantKinds(deadLetterQueue, "JMSCorrelationID = '"+queue+"'", "text", 2)
	})
}

func TestAHugeMessageGoesWholeToTheDeadLetterQueue(t *testing.T) {
	t.Parallel()
	r := rigOn(t, activemqpeer.Own(t))
	r.SendJMS(t, "q", activemqpeer.JMS{Kind: "zeros", Text: strconv.Itoa(frameLimits.Body + 1)}, activemqpeer.JMS{Kind: "text", Text: "behind"})
	r.wantBodies(bodiesOf(r.takeAll(r.source(r.link("queue=q")), ample)), []string{"behind"})
	if r.Count(t, deadLetterQueue) != 1 || !strings.Contains(r.warned(), "its body is longer than") {
		t.Errorf("there are %d dead letters, and the warnings %q", r.Count(t, deadLetterQueue), r.warned())
	}
}
