package instance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/client"
	"github.com/ferry/ferry/internal/queues"
)

// These hold package client to the same rules on one broker and on a cluster's.

// onTwo gives two instances that have the same broker, each with a listener of its own.
func onTwo(t *testing.T, lines []string, test func(r *rig, here, there *client.Listener)) {
	listen := func(r *rig) *client.Listener {
		limits := client.DefaultLimits()
		limits.Stall = 0
		l := client.NewListener(client.Options{Broker: r.broker, Users: r.users, Budget: r.budget, Readers: r.roster.Readers, Log: r.log}, limits)
		r.t.Cleanup(l.Close)
		return l
	}
	t.Parallel()
	t.Run("single", func(t *testing.T) {
		r := start(t, lines...)
		test(r, listen(r), listen(r))
	})
	t.Run("cluster", func(t *testing.T) {
		w := startCrew(t, append(lines, "defaults: {queues: {distribution: distributed}}")...)
		test(w.a, listen(w.a), listen(w.b))
	})
}

func (r *rig) connect(l *client.Listener, id string) *client.Connection {
	c, err := l.Connect(r.t.Context(), client.Login{From: "here", ClientID: id})
	r.must(err)
	r.t.Cleanup(c.Close)
	return c
}

// push gives each delivery of a subscription, until the connection or the test ends.
func (r *rig) push(c *client.Connection, o client.SubscribeOptions) (*client.Subscription, <-chan queues.Delivery) {
	s, err := c.Subscribe(o)
	r.must(err)
	deliveries := make(chan queues.Delivery, 1000)
	go func() {
		_ = s.Push(c.Context(), func(batch []queues.Delivery) error {
			for _, d := range batch {
				deliveries <- d
			}
			return nil
		})
	}()
	return s, deliveries
}

func (r *rig) next(deliveries <-chan queues.Delivery) (d queues.Delivery) {
	r.t.Helper()
	select {
	case d = <-deliveries:
	case <-time.After(time.Minute):
		r.t.Fatal("no message came")
	}
	return d
}

func TestAClientIDBelongsToOneConnection(t *testing.T) {
	onTwo(t, nil, func(r *rig, here, there *client.Listener) {
		first := r.connect(here, "till")
		_, err := there.Connect(r.t.Context(), client.Login{ClientID: "till"})
		r.contains(fmt.Sprint(err), `client-id "till" is already connected from here`)
		first.Close()
		r.connect(there, "till")
	})
}

func TestOnlyTheOldestExclusiveConsumerReceives(t *testing.T) {
	onTwo(t, []string{"queues: {q: {}}"}, func(r *rig, here, there *client.Listener) {
		exclusive := client.SubscribeOptions{From: queues.Queue("q"), Credit: 100, ConsumerOptions: queues.ConsumerOptions{Exclusive: true}}
		first := r.connect(here, "")
		_, active := r.push(first, exclusive)
		_, standby := r.push(r.connect(there, ""), exclusive)
		// With its unit of order, a message is not in the first of a cluster's parts.
		r.want(200, "ids", `POST /v1/queues/q/messages [{"body":"a","unit_of_order":"a"},{"body":"b","unit_of_order":"b"}]`)
		got := []string{string(r.next(active).Body), string(r.next(active).Body)}
		r.equal(fmt.Sprint(slices.Sorted(slices.Values(got)), len(standby)), "[a b] 0")
		first.Close()
		got = []string{string(r.next(standby).Body), string(r.next(standby).Body)}
		r.equal(fmt.Sprint(slices.Sorted(slices.Values(got))), "[a b]")
	})
}

func TestCreditComesBackWithEachOutcome(t *testing.T) {
	onTwo(t, []string{"queues: {q: {}}"}, func(r *rig, _, there *client.Listener) {
		c := r.connect(there, "")
		s, deliveries := r.push(c, client.SubscribeOptions{From: queues.Queue("q"), Credit: 1})
		r.want(200, "ids", `POST /v1/queues/q/messages [{"body":"1","unit_of_order":"u"},{"body":"2","unit_of_order":"u"}]`)
		settle := func(want string, outcome client.Outcome, t *client.Transaction) {
			d := r.next(deliveries)
			r.equal(fmt.Sprint(string(d.Body), " ", d.DeliveryCount), want)
			r.want(200, `"in_flight":1,`, "GET /v1/queues/q")
			_, err := s.Settle(r.t.Context(), outcome, []queues.Delivery{d}, t)
			r.must(err)
		}
		settle("1 1", client.Released, nil)
		t := c.Begin()
		settle("1 2", client.Accepted, t)
		t.Rollback()
		settle("1 3", client.Accepted, nil)
		r.equal(string(r.next(deliveries).Body), "2")
	})
}

func TestATemporaryQueueTakesAnyonesAnswersUntilItsConnectionEnds(t *testing.T) {
	onTwo(t, nil, func(r *rig, here, there *client.Listener) {
		owner, other := r.connect(here, ""), r.connect(there, "")
		replies, err := owner.Temporary("replies")
		r.must(err)
		_, deliveries := r.push(owner, client.SubscribeOptions{From: replies, Mode: queues.DupsOK, Credit: 1})
		answer := queues.Transaction{Sends: []queues.Send{{To: replies, Message: message.Message{Body: []byte("yes")}}}}
		_, err = other.Submit(r.t.Context(), answer)
		r.must(err)
		r.equal(string(r.next(deliveries).Body), "yes")
		_, err = other.Subscribe(client.SubscribeOptions{From: replies})
		r.contains(fmt.Sprint(err), "only the client that made it")
		owner.Close()
		if _, err = other.Submit(r.t.Context(), answer); !errors.Is(err, queues.ErrNotFound) {
			r.t.Errorf("a send after the end: %v", err)
		}
	})
}

func TestNoProtocolReadsABridgesSubscription(t *testing.T) {
	r := start(t, "bridges: {b: {source: 'topic:t', target: 'queue:out', subscription: mine, started: false}}")
	r.want(409, "is that of bridge b", "POST /v1/topics/t/receive?subscription=mine")
}

func TestAClientThatDoesNotReadGivesWayToOneThatDoes(t *testing.T) {
	onTwo(t, []string{"memory: 1MiB", "queues: {deaf: {}, q: {}}"}, func(r *rig, here, _ *client.Listener) {
		large := strings.Repeat("x", 2<<20)
		r.send("queues/deaf", large)
		r.send("queues/q", large)
		deaf, stuck := r.connect(here, ""), make(chan struct{})
		s, err := deaf.Subscribe(client.SubscribeOptions{From: queues.Queue("deaf"), Credit: 1})
		r.must(err)
		go func() {
			_ = s.Push(deaf.Context(), func([]queues.Delivery) error {
				defer deaf.Writing()()
				close(stuck)
				<-deaf.Context().Done()
				return io.ErrClosedPipe
			})
		}()
		<-stuck
		_, deliveries := r.push(r.connect(here, ""), client.SubscribeOptions{From: queues.Queue("q"), Credit: 1})
		r.equal(fmt.Sprint(len(r.next(deliveries).Body), context.Cause(deaf.Context())), fmt.Sprint(len(large), client.ErrStalled))
		deaf.Close()
		r.want(200, `"messages":1,`, "GET /v1/queues/deaf")
	})
}

func TestSubscribersShareOneCopyOfALargeBody(t *testing.T) {
	r := start(t, "topics: {t: {}}")
	l := client.NewListener(client.Options{Broker: r.broker, Users: r.users, Budget: r.budget}, client.DefaultLimits())
	defer l.Close()
	bodies, release := make(chan *byte), make(chan struct{})
	defer close(release)
	for range 20 {
		s, err := r.connect(l, "").Subscribe(client.SubscribeOptions{From: queues.Topic("t"), Credit: 1})
		r.must(err)
		go func() {
			_ = s.Push(t.Context(), func(batch []queues.Delivery) error { bodies <- &batch[0].Body[0]; <-release; return nil })
		}()
	}
	r.send("topics/t", strings.Repeat("x", 1<<20))
	for first, i := <-bodies, 1; i < 20; i++ {
		if <-bodies != first {
			t.Error("a subscriber has a copy of its own")
		}
	}
}
