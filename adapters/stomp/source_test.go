package stomp

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/activemqpeer"
	"github.com/ferry/ferry/internal/wire/stomp"
	"github.com/ferry/ferry/qos"
)

func (r *rig) wantBodies(got, want []string) {
	r.t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			r.t.Fatalf("got %d bodies and want %d; from %d on they are %.10q and %.10q", len(got), len(want), i, got[i:min(i+5, len(got))], want[i:min(i+5, len(want))])
		}
	}
}

func (r *rig) drain(s adapters.Source) adapters.Delivery {
	r.t.Helper()
	d, err := s.Drain(r.ctx)
	r.must(err)
	if d.State != nil {
		r.state = d.State
	}
	return d
}

func (r *rig) backlog(s adapters.Source) int64 {
	r.t.Helper()
	n, err := s.Check(r.ctx)
	r.must(err)
	return n
}

func TestDrainsAndNewLimitsRedeliverNothing(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	r.Publish(t, "/queue/"+queue, numbers(300)...)
	s := r.source(r.link("queue=" + queue))
	var taken []message.Message
	for _, size := range []int{3, 3, 40, 7, 1, 20, 20, 9} {
		first, rest := r.receive(s, adapters.Limit{Messages: size, Bytes: 1 << 20}), r.drain(s)
		r.ack(first, rest)
		if n := len(first.Messages) + len(rest.Messages); n > size || r.backlog(s) == 0 {
			t.Fatalf("with a limit of %d it held %d, and has a backlog of %d", size, n, r.backlog(s))
		}
		taken = slices.Concat(taken, first.Messages, rest.Messages)
	}
	r.must(s.Close())
	left := r.ReadAll(t, queue)
	r.wantBodies(bodiesOf(taken), numbers(300-len(left)))
	if slices.ContainsFunc(taken, func(m message.Message) bool { return m.DeliveryCount != 1 }) ||
		slices.ContainsFunc(left, func(m activemqpeer.Message) bool { return m.Headers["redelivered"] != "" }) {
		t.Error("a message counts as redelivered")
	}
}

func TestBacklogAfterADrainShowsALateMessage(t *testing.T) {
	for _, kind := range []string{"queue", "topic"} {
		t.Run(kind, func(t *testing.T) {
			r, name := newRig(t), activemqpeer.Name(kind)
			s := r.source(r.link(kind + "=" + name))
			r.Publish(t, "/"+kind+"/"+name, "first")
			r.take(s, ample, 1)
			r.drain(s)
			before := r.backlog(s)
			r.Publish(t, "/"+kind+"/"+name, "late")
			if after := r.backlog(s); before != 0 || after != 1 {
				t.Errorf("the backlog is %d and then %d", before, after)
			}
		})
	}
}

func TestCutsInARowKeepOrderAndDeadLetterNothing(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	proxy := r.through(&link)
	r.Publish(t, "/queue/"+queue, numbers(200)...)
	var taken []message.Message
	// Each connection asks for less than the last held, and dies before an ack.
	for _, size := range []int{40, 20, 10, 5, 3, 2, 1, 1, 1, 1, 1, 1} {
		s := r.source(link)
		taken = append(taken, r.receive(s, adapters.Limit{Messages: size, Bytes: 1 << 20, Ahead: 2}).Messages...)
		proxy.Cut()
		r.must(s.Close())
	}
	taken = append(taken, r.take(r.source(link), adapters.Limit{Messages: 10, Bytes: 1 << 20}, 200-len(taken))...)
	r.wantBodies(bodiesOf(taken), numbers(200))
}

func TestAPrefetchThatDeliveredNothingIsCoveredAfterACut(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	proxy := r.through(&link)
	r.Publish(t, "/queue/"+queue, numbers(200)...)
	s := r.source(link)
	_, err := r.await(s, adapters.Limit{Messages: 50, Bytes: 1 << 20, Ahead: 2}) // as if it had never arrived
	r.must(err)
	proxy.Cut()
	r.must(s.Close())

	smaller := adapters.Limit{Messages: 10, Bytes: 1 << 20}
	s = r.source(link)
	taken := r.receive(s, smaller).Messages
	proxy.Cut()
	r.must(s.Close())
	taken = append(taken, r.take(r.source(link), smaller, 200-len(taken))...)
	r.wantBodies(bodiesOf(taken), numbers(200))
}

func TestLargeMessagesAfterSmallOnesStayWithinTheByteLimit(t *testing.T) {
	for _, kind := range []string{"queue", "topic"} {
		t.Run(kind, func(t *testing.T) {
			r, name := newRig(t), activemqpeer.Name(kind)
			s := r.source(r.link(kind + "=" + name))
			limit := adapters.Limit{Messages: 1000, Bytes: 256 << 10, Ahead: 1}
			r.Publish(t, "/"+kind+"/"+name, "small")
			r.take(s, limit, 1)
			bodies := numbers(200)
			for i := range bodies {
				bodies[i] += strings.Repeat(".", 64<<10)
			}
			r.Publish(t, "/"+kind+"/"+name, bodies...)
			var taken []message.Message
			for len(taken) < len(bodies) {
				first, rest := r.receive(s, limit), r.drain(s)
				if len(rest.Messages) > 9 {
					t.Fatalf("it held %d messages of 64 KiB", len(rest.Messages))
				}
				r.ack(first, rest)
				taken = slices.Concat(taken, first.Messages, rest.Messages)
			}
			r.wantBodies(bodiesOf(taken), bodies)
			if kind == "queue" {
				r.Publish(t, "/queue/"+name, bodies[:20]...)
				r.take(s, limit, 20)
				if prefetch := s.(*source).prefetch; prefetch > 16 {
					t.Errorf("the prefetch is still %d", prefetch)
				}
			}
		})
	}
}

func TestStateForgetsTheIDsOfAnEarlierConnection(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	r.Publish(t, "/queue/"+queue, numbers(100)...)
	s := r.source(link)
	r.take(s, ample, 100)
	r.must(s.Close())
	r.Publish(t, "/queue/"+queue, numbers(overtakers)...)
	s = r.source(link)
	r.take(s, ample, overtakers)
	r.Publish(t, "/queue/"+queue, "last")
	if r.take(s, ample, 1); len(r.state) != stateHead+sightingSize {
		t.Errorf("the State has %d bytes for one message in flight", len(r.state))
	}
}

func TestTheStateOfTheFirstReleaseIsTakenOver(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	r.Publish(t, "/queue/"+queue, numbers(3)...)
	// It had stored two messages, and was killed before their ack.
	c, err := New(Options{}).(*adapter).connect(r.ctx, r.link("queue="+queue), r.Address, "")
	r.must(err)
	id := c.newSubscriptionID()
	c.update(func() { c.inbox.reset(id) })
	r.must(c.post(stomp.New("SUBSCRIBE", "id", id, "destination", "/queue/"+queue, "ack", "client")))
	r.must(c.await(r.ctx, func() bool { return len(c.inbox.frames) == 3 }))
	r.state = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte{1}, xxhash.Sum64String("/queue/"+queue)), 3000)
	for _, f := range c.takeInbox()[:2] {
		r.state = append(binary.BigEndian.AppendUint64(r.state, xxhash.Sum64String(f.Get("message-id"))+3*xxhash.Sum64(f.Body)), 4, 0)
	}
	c.close()
	r.wantBodies(bodiesOf(r.takeAll(r.source(r.link("queue="+queue)), ample)), []string{"2"})
}

func TestRepeatBehindUrgentMessagesIsDropped(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("ranked")
	link := r.link("queue=" + queue)
	r.Publish(t, "/queue/"+queue, "plain")
	s := r.source(link)
	r.receive(s, ample)
	r.must(s.Close())
	r.PublishMany(t, "/queue/"+queue, 2*overtakers, func(i int) activemqpeer.Message {
		return activemqpeer.Message{Body: strconv.Itoa(i), Headers: map[string]string{"priority": "9"}}
	})
	r.Publish(t, "/queue/"+queue, "last")
	got := r.take(r.source(link), adapters.Limit{Messages: 100, Bytes: 1 << 20}, 2*overtakers+1)
	r.wantBodies(bodiesOf(got), append(numbers(2*overtakers), "last"))
}

func TestBrokerCrashRepeatsAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := rigOn(t, activemqpeer.Own(t))
	limit := adapters.Limit{Messages: 100, Bytes: 1 << 20, Ahead: 2}
	links := map[string]adapters.Link{"/queue/in": r.link("queue=in"), "/topic/in": r.link("topic=in")}
	taken, states, places := map[string][]message.Message{}, map[string][]byte{}, map[string]adapters.Place{}
	for name, link := range links {
		s := r.source(link)
		r.Publish(t, name, numbers(1000)...)
		taken[name] = append(r.take(s, limit, 500), r.receive(s, limit).Messages...)
		states[name], places[name] = r.state, s.Caps().Place
	}
	out := r.link("queue=out")
	r.send(r.target(out, qos.ExactlyOnce), message.Message{Body: []byte("sent")})

	r.Crash(t)
	for name, link := range links {
		r.state = states[name]
		s := r.source(link)
		r.wantBodies(bodiesOf(append(taken[name], r.take(s, limit, 1000-len(taken[name]))...)), numbers(1000))
		if got, other := s.Caps().Place, rigOn(t, activemqpeer.Shared(t)); got != places[name] || got == other.source(other.link("queue=in")).Caps().Place {
			t.Errorf("the place was %v and is %v; it must last, and differ from that on a broker of the same name", places[name], got)
		}
	}
	_, proof := r.prove(out, adapters.Checkpoint{Unanswered: []adapters.Item{{Mark: r.mark}}})
	if !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.Accepted}) || r.Count(t, "out") != 1 {
		t.Errorf("the proof is %+v", proof)
	}
}

func (r *rig) publishByRegion(destination string, n int) {
	r.PublishMany(r.t, destination, n, func(i int) activemqpeer.Message {
		return activemqpeer.Message{Body: strconv.Itoa(i), Headers: map[string]string{"region": []string{"eu", "us"}[i%2], "n": strconv.Itoa(i)}}
	})
}

func TestSelectorLeavesTheRestForOtherConsumers(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	link.Selector = "region = 'eu'\n AND n > 1"
	r.publishByRegion("/queue/"+queue, 8)
	s := r.source(link)
	r.wantBodies(bodiesOf(r.take(s, ample, 3)), []string{"2", "4", "6"})
	if r.drain(s); r.backlog(s) != 0 {
		t.Error("unmatched messages count as a backlog")
	}
	r.wantBodies(r.Bodies(t, queue), []string{"0", "1", "3", "5", "7"})
	if caps := s.Caps(); !caps.Selects || !strings.Contains(strings.Join(caps.Limits, "\n"), "unmatched messages") {
		t.Errorf("the caps are %+v", caps)
	}
}

func TestSelectorGetsPastManyUnmatchedMessages(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r *rig) {
		for _, queue := range []string{activemqpeer.Name("q"), activemqpeer.Name("capped")} {
			link := r.link("queue=" + queue)
			link.Selector, r.state = "wanted = 'true'", nil
			publish := func() {
				r.PublishMany(t, "/queue/"+queue, 3000, func(i int) activemqpeer.Message {
					return activemqpeer.Message{Body: strconv.Itoa(i), Headers: map[string]string{"wanted": strconv.FormatBool(i%1000 == 999)}}
				})
			}
			want := []string{"999", "1999", "2999"}
			publish()
			s := r.source(link)
			r.wantBodies(bodiesOf(r.takeAll(s, ample)), want) // as --until-empty does
			publish()
			r.wantBodies(bodiesOf(r.take(s, ample, len(want))), want) // with no Check
			r.eventually("only the unmatched are left", func() bool { return r.Count(t, queue) == 2*(3000-len(want)) })
		}
	})
}

func TestASelectorThatTheBrokerRefusesIsNamed(t *testing.T) {
	r := newRig(t)
	link := r.link("queue=" + activemqpeer.Name("q"))
	link.Selector = "region = 'eu'\n AND AND"
	s, err := New(Options{}).OpenSource(r.ctx, link)
	r.must(err)
	defer s.Close()
	_, err = s.Recover(r.ctx, adapters.Checkpoint{})
	if err == nil || !strings.Contains(err.Error(), strconv.Quote(link.Selector)) || !strings.Contains(err.Error(), "set unmatched") {
		t.Errorf("got %v", err)
	}
}

func TestAVirtualTopicAddsNoProperty(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("VirtualTopic")
	s := r.source(r.link("queue=Consumer.ferry." + topic))
	r.Publish(t, "/topic/"+topic, "hello")
	if m := r.take(s, ample, 1)[0]; len(m.Properties) > 0 {
		t.Errorf("got the properties %v", m.Properties)
	}
}

func TestDurableSubscriptionKeepsItsMessagesThroughANewSelectorOrTopic(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("t")
	link := r.link("topic=" + topic)
	link.Selector = "region = 'eu'"
	r.must(r.source(link).Close())
	r.publishByRegion("/topic/"+topic, 4)
	moved := link
	moved.Endpoint = parse(t, r.URL("topic="+topic+".other"))
	r.must(r.source(moved).Close())
	link.Selector = "region = 'us'"
	s := r.source(link)
	if r.wantBodies(bodiesOf(r.take(s, ample, 4)), numbers(4)); s.Caps().Selects {
		t.Error("the source claims to select")
	}
}

func TestDurableSubscriptionKeepsOrderWhenItsLimitGrows(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("t")
	s := r.source(r.link("topic=" + topic))
	r.Publish(t, "/topic/"+topic, numbers(500)...)
	got := r.take(s, adapters.Limit{Messages: 2, Bytes: 1 << 20}, 10)
	r.wantBodies(bodiesOf(append(got, r.take(s, ample, 500-len(got))...)), numbers(500))
}

func TestPassingSubscriptionSelectsAndLeavesNothingBehind(t *testing.T) {
	r, topic := newRig(t), activemqpeer.Name("t")
	link := r.link("topic=" + topic)
	link.Durable, link.Selector = false, "region = 'us'"
	s := r.source(link)
	r.publishByRegion("/topic/"+topic, 2*passingPrefetch+200)
	got := r.take(s, ample, passingPrefetch+100)
	if last := string(got[len(got)-1].Body); last != strconv.Itoa(2*passingPrefetch+199) || s.Caps().Best != qos.AtMostOnce || len(r.Kept(t, link.Name)) > 0 {
		t.Errorf("the last is %s, the level %s, and the broker keeps %q", last, s.Caps().Best, r.Kept(t, link.Name))
	}
}

func TestHeartBeatsKeepAnIdleLinkAndEndASilentOne(t *testing.T) {
	r, queue := newRig(t), activemqpeer.Name("q")
	link := r.link("queue=" + queue)
	link.Timeout = 6 * time.Second
	direct := link
	proxy := r.through(&link)
	s := r.source(link)
	idle, cancel := context.WithTimeout(r.ctx, link.Timeout+time.Second)
	defer cancel()
	for idle.Err() == nil {
		d, err := s.Receive(idle, ample)
		if r.must(err); d.Ack != nil {
			r.ack(d) // the notice of a prefetch
		}
	}
	r.backlog(s)

	proxy.Silence()
	if _, err := s.Receive(r.ctx, ample); err == nil || !strings.Contains(err.Error(), "silent for 6s") {
		t.Errorf("on a silent link: %v", err)
	}
	r.source(direct) // the broker has given up too, and freed the lock
}
