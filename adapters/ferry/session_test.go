package ferry

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/localend"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/queues/provider"
	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/qos"
)

// tryLock is a connect by another process, which knows of no earlier session.
func tryLock(t *testing.T, l adapters.Link) error {
	target, err := New(Options{}).OpenTarget(bounded(t), l)
	must(t, err)
	defer target.Close()
	_, err = target.Recover(bounded(t), adapters.Checkpoint{})
	return err
}

func TestATwinStandsByHoweverLongTheHolderIsIdle(t *testing.T) {
	t.Parallel()
	l := newLink(t, newFar(t).url("queue=orders"))
	holder := openTarget(t, New(Options{}), l)
	for range 6 { // each waits a second, and a silent holder has five
		if err := tryLock(t, l); !errors.Is(err, adapters.ErrLocked) {
			t.Fatalf("the twin got: %v", err)
		}
	}
	must(t, holder.Send(bounded(t), numbered(1, "a"))().Err)
}

func TestASilentHolderLosesTheLinkAndLandsNothingLater(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	line := testnet.NewProxy(t, f.address)
	holder := openTarget(t, New(Options{}), newLink(t, "ferry://"+line.Address+"?queue=orders"))
	line.Silence()
	late := holder.Send(bounded(t), numbered(1, "late"))
	await(t, "the lock", func() bool { return tryLock(t, newLink(t, f.url("queue=orders"))) == nil })
	line.Up()
	if report, got := late(), f.bodies(queues.Selection{From: orders}); report.Err == nil || got != nil {
		t.Errorf("%q arrived, and the report is %+v", got, report)
	}
}

func TestAReconnectEndsItsOwnSessionThoughTheCloseWentUnheard(t *testing.T) {
	t.Parallel()
	a, line := New(Options{}), testnet.NewProxy(t, newFar(t).address)
	l := newLink(t, "ferry://"+line.Address+"?queue=orders")
	first := openTarget(t, a, l)
	line.Silence()
	must(t, first.Close())
	line.HoldRequests()
	line.Up()
	openTarget(t, a, l)
}

func TestAFullQueuePushesBackAndLetsNothingPass(t *testing.T) {
	t.Parallel()
	f := newFar(t, withSettings(func(s *queues.Settings) { s.Quota.Messages, s.SendTimeout = 2, time.Millisecond }))
	target := openTarget(t, New(Options{}), newLink(t, f.url("queue=orders")))
	var outcomes []adapters.Outcome
	for _, wait := range []func() adapters.Report{target.Send(bounded(t), numbered(1, "a", "b", "c")), target.Send(bounded(t), numbered(4, "d"))} {
		report := wait()
		if !errors.Is(report.Err, adapters.ErrFull) {
			t.Errorf("want ErrFull, got: %v", report.Err)
		}
		for _, result := range report.Results {
			outcomes = append(outcomes, result.Outcome)
		}
	}
	if want := []adapters.Outcome{adapters.Accepted, adapters.Accepted, adapters.TryLater, adapters.TryLater}; !slices.Equal(outcomes, want) {
		t.Errorf("got %v, want %v", outcomes, want)
	}
}

func TestScreenAgreesWithTheFarBrokerToTheByte(t *testing.T) {
	t.Parallel()
	for _, limit := range []func(*queues.Settings){
		func(s *queues.Settings) { s.MaxMessageSize = 1000 },
		func(s *queues.Settings) { s.Quota.Bytes = 1000 },
	} {
		f := newFar(t, withSettings(limit))
		target := openTarget(t, New(Options{}), newLink(t, f.url("queue=orders")))
		for size := 900; size < 1100; size++ {
			m := &message.Message{Body: make([]byte, size)}
			if here, there := target.Screen(m), provider.Of(f.broker).Screen(orders, m); (here == nil) != (there == nil) {
				t.Fatalf("%d bytes: here %v, and there %v", size, here, there)
			}
		}
	}
}

func TestTheSelectorRunsAtTheSourceWhichKeepsTheRest(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	f.send(orders, message.Message{Type: "us", Body: []byte("us")}, message.Message{Type: "eu", Body: []byte("eu")})
	l := newLink(t, f.url("queue=orders"))
	l.Selector = "JMSType = 'eu'"
	delivery := receive(t, openSource(t, New(Options{}), l))
	must(t, delivery.Ack(bounded(t), adapters.Mark{Run: 7, Number: 1}))
	if got, left := bodiesOf(delivery.Messages), f.bodies(queues.Selection{From: orders}); !slices.Equal(got, []string{"eu"}) || !slices.Equal(left, []string{"us"}) {
		t.Errorf("%q came, and %q is left", got, left)
	}
}

func TestCapsAreThoseOfTheFarSidesOwnBridges(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	own := localend.New(provider.Of(f.broker))
	for query, name := range map[string]string{"queue=orders": "queue:orders", "topic=prices": "topic:prices"} {
		want, err := own.DescribeSource(newLink(t, name))
		must(t, err)
		got := openSource(t, New(Options{}), newLink(t, f.url(query))).Caps()
		if got.Name, got.Means = want.Name, want.Means; got.Place != want.Place || got.Best != want.Best ||
			got.TwoPhase != want.TwoPhase || got.Atomic != want.Atomic || got.Destructive != want.Destructive || got.Selects != want.Selects {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if place := openTarget(t, New(Options{}), newLink(t, f.url(query))).Caps().Place; place != want.Place {
			t.Errorf("as a target it is %+v, and as a source %+v", place, want.Place)
		}
	}
}

func TestTimeRemainingSurvivesClocksThatDiffer(t *testing.T) {
	t.Parallel()
	const left = 90 * time.Second // of a ttl of 2m, after a wait of 30s
	for _, ahead := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		f, a, began := newFar(t), New(Options{}).(*adapter), time.Now()
		a.now = func() time.Time { return time.Now().Add(ahead) }
		wantLeft := func(way string, got time.Duration) {
			if (got - left).Abs() > time.Since(began)+time.Millisecond {
				t.Errorf("%s with the caller's clock %s ahead, %s are left", way, ahead, got)
			}
		}
		items := numbered(1, "now", "later")
		items[0].Message.Expires, items[1].Message.DeliverAt = a.now().Add(left), a.now().Add(left)
		l := newLink(t, f.url("queue=orders"))
		must(t, openTarget(t, a, l).Send(bounded(t), items)().Err)
		for _, m := range f.messages(queues.Selection{From: orders}) {
			if string(m.Body) == "now" {
				wantLeft("pushed", time.Until(m.Expires))
			} else {
				wantLeft("delayed", time.Until(m.DeliverAt))
			}
		}
		wantLeft("pulled", receive(t, openSource(t, a, l)).Messages[0].Expires.Sub(a.now()))
	}
}

func TestNothingOvertakesWhatADeadProcessHeldBelowExactlyOnce(t *testing.T) {
	t.Parallel()
	f := newFar(t)
	f.publish(orders, "first", "second")
	take := func(url string) string {
		source, err := New(Options{}).OpenSource(bounded(t), newLink(t, url))
		must(t, err)
		t.Cleanup(func() { _ = source.Close() })
		_, err = source.Recover(bounded(t), adapters.Checkpoint{Level: qos.DuplicateOkay, Journal: "the same"})
		must(t, err)
		delivery, err := source.Receive(bounded(t), adapters.Limit{Messages: 1, Bytes: 1 << 20})
		must(t, err)
		return string(delivery.Messages[0].Body)
	}
	line := testnet.NewProxy(t, f.address)
	take("ferry://" + line.Address + "?queue=orders")
	line.Silence()
	if got := take(f.url("queue=orders")); got != "first" {
		t.Errorf("after the restart it began with %q", got)
	}
}

func TestAMessageTooLargeToPullHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := newFar(t, withSettings(func(s *queues.Settings) { s.MaxMessageSize, s.ErrorQueue = 100<<20, "errors" }))
	f.send(orders, message.Message{ID: "huge", Body: make([]byte, 65<<20)}, message.Message{Body: []byte("next")})
	source := openSource(t, New(Options{}), newLink(t, f.url("queue=orders")))
	d, err := source.Receive(bounded(t), adapters.Limit{Messages: 10, Bytes: 64 << 20})
	must(t, err)
	if got, aside := bodiesOf(d.Messages), f.messages(queues.Selection{From: queues.Queue("errors")}); !slices.Equal(got, []string{"next"}) || len(aside) != 1 || len(aside[0].Body) != 65<<20 {
		t.Errorf("%d messages came, and %d were set aside", len(got), len(aside))
	}
}
