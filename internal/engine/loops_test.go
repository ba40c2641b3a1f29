package engine_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/store/memstore"
	"github.com/ferry/ferry/qos"
)

// ring joins n brokers in a circle, with one Ferry for each bridge.
func ring(w *world, n int, logs bool) (brokers []*broker, ferries []*process) {
	for i := range n {
		b := newBroker()
		b.isLog, b.place.ID = logs, strconv.Itoa(i)
		brokers = append(brokers, b)
	}
	for i := range n {
		site := *w
		site.config.QoS = qos.DuplicateOkay
		site.source, site.target, site.disk = brokers[i], brokers[(i+1)%n], memstore.NewDisk()
		ferries = append(ferries, site.start())
	}
	return brokers, ferries
}

func TestAMessageIsSeenOnceAtEachTopicOfARing(t *testing.T) {
	for _, n := range []int{2, 3} {
		inWorld(t, func(t *testing.T, w *world) {
			brokers, ferries := ring(w, n, true)
			brokers[0].publish(message.Message{Body: []byte("a")})
			settle()
			// A reply with the request's headers copied is a new message.
			var reply message.Message
			brokers[1].set(func() { reply = brokers[1].messages[0] })
			reply.Body = []byte("b")
			brokers[1].publish(reply)
			settle()
			for i, b := range brokers {
				if got := b.bodies(); !slices.Equal(got, []string{"a", "b"}) {
					t.Errorf("topic %d of %d has %v", i, n, got)
				}
			}
			ferries[0].wantBooks(engine.Books{Received: 2, Forwarded: 1, Looped: 1})
		})
	}
}

func TestALoopOfQueuesEndsInADeadLetter(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.config.MaxHops = 5
		brokers, ferries := ring(w, 2, false)
		brokers[0].publish(message.Message{Body: []byte("a")})
		settle()
		ferries[0].wantBooks(engine.Books{Received: 3, Forwarded: 3})
		ferries[1].wantDead("max-hops a")
	})
}

func TestABridgeToItselfDoesNotStart(t *testing.T) {
	for _, test := range []struct {
		from, to string
		want     engine.State
	}{{"a", "a", engine.Failed}, {"", "a", engine.Failed}, {"a.>", "", engine.Failed}, {"a", "b", engine.Forwarding}} {
		inWorld(t, func(t *testing.T, w *world) {
			w.source.place = adapters.Place{ID: "stream", BySubject: true, Subject: test.from}
			w.target.place = adapters.Place{ID: "stream", BySubject: true, Subject: test.to}
			w.source.publish(message.Message{Subject: "a"})
			p := w.start()
			settle()
			if s := p.Status(); s.State != test.want || (s.Forwarded == 1) != (test.want == engine.Forwarding) {
				t.Errorf("from %q to %q: %s, %d forwarded", test.from, test.to, s.State, s.Forwarded)
			}
		})
	}
}

func TestReplyToIsReplacedWhereThereIsOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.ReplyTo = "/queue/replies"
		w.source.publish(message.Message{ReplyTo: "_INBOX.7"}, message.Message{})
		p := w.start()
		settle()
		p.kill()
		if got := w.target.messages; got[0].ReplyTo != "/queue/replies" || got[1].ReplyTo != "" {
			t.Errorf("reply to %q and %q", got[0].ReplyTo, got[1].ReplyTo)
		}
	})
}

func TestALoopThatABrokerClosesEndsInADeadLetter(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.source.place.ID, w.target.place.ID = "queue", "exchange"
		w.publish("a")
		p := w.start()
		for routed := 0; ; routed++ {
			time.Sleep(time.Second)
			var arrived []message.Message
			w.target.set(func() { arrived = w.target.messages[routed:] })
			if len(arrived) == 0 || routed > 200 {
				break
			}
			w.source.publish(arrived...)
		}
		p.wantBooks(engine.Books{Received: 101, Forwarded: 100, DeadLettered: 1})
	})
}
