package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func roomFor(count int64) amqp.Table {
	return amqp.Table{"x-max-length": count, "x-overflow": "reject-publish"}
}

func inside(t adapters.Target) *target { return t.(*target) }

// useQueueUnder is useQueue with a policy, which Ferry cannot see, in place of arguments.
func (r *rig) useQueueUnder(kind, policy string) string {
	queue := r.useQueue(kind, nil)
	r.SetPolicy(r.T, "^"+queue+"$", policy)
	return queue
}

// sendUnheard sends and forgets the answer, as a crash would, and recovers.
func (r *rig) sendUnheard(t adapters.Target, items []adapters.Item) (adapters.Target, string) {
	r.Helper()
	t.Send(r.ctx, items)()
	r.must(t.Close())
	r.checkpoint.Unanswered = items
	t, proof := recovered(r, r.adapter.OpenTarget)
	if got := spell(proof.Outcomes); (proof.Doubt != "") != (got == "" || strings.Contains(got, "?")) {
		r.Errorf("the outcomes are %s, and the doubt is %q", got, proof.Doubt)
	}
	return t, spell(proof.Outcomes)
}

func (r *rig) want(got, want string) {
	r.Helper()
	if got != want {
		r.Fatalf("got %s, want %s", got, want)
	}
}

func TestFullQueueLosesNothingAndKeepsOrder(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		const count = 20
		for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay} {
			queue := r.useQueue(kind, roomFor(5))
			r.link.Endpoint.Params["rejects_when_full"] = "true"
			r.checkpoint, r.sent = adapters.Checkpoint{Level: level}, 0
			var arrived []string
			for waiting := r.items(count); len(waiting) > 0; {
				target := r.target()
				got, report := r.send(target, waiting...)
				if strings.Trim(strings.TrimLeft(got, "A"), "L") != "" || strings.Contains(got, "L") != errors.Is(report.Err, errFull) {
					r.Fatalf("outcomes %s: %v", got, report.Err)
				}
				waiting = waiting[strings.Count(got, "A"):]
				arrived = append(arrived, r.bodiesIn(queue)...)
				if len(waiting) > 0 { // there is room now, but these must not overtake
					got, _ = r.send(target, waiting[len(waiting)-1])
					r.want(got, "L")
				}
				r.must(target.Close())
			}
			r.wantCount(append(arrived, r.bodiesIn(queue)...), count)
		}
	})
}

func TestAfterOneRefusalOnlyOneMessageCanBeInDoubt(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueueUnder(rabbitpeer.Classic, `{"max-length": 3, "overflow": "reject-publish"}`)
		target, items := r.target(), r.items(9)
		got, _ := r.send(target, items...)
		r.want(got, "AAALLLLLL")
		r.must(target.Close())

		// The witness names the last of them, though none has been sent again.
		r.must(r.target().Close())
		r.checkpoint.Unanswered = items[3:]
		target, proof := recovered(r, r.adapter.OpenTarget)
		r.want(spell(proof.Outcomes), "LLLLLL")

		r.wantCount(r.bodiesIn(queue), 3)
		_, got = r.sendUnheard(target, items[3:])
		r.want(got, "AAA?LL")
		r.want(fmt.Sprint(r.bodiesIn(queue)), "[4 5 6]")
	})
}

func TestRefusalThatBreaksOrderIsReported(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueueUnder(rabbitpeer.Classic, `{"max-length-bytes": 100, "overflow": "reject-publish"}`)
		large := r.item(&message.Message{Body: make([]byte, 200)})
		got, _ := r.send(r.target(), large, r.items(1)[0])
		r.want(got, "LA")
		if !r.warned("order is broken") {
			r.Errorf("the warnings are %q", r.warnings)
		}
	})
}

func TestPacedSendStopsBeforeItsDeadlineWithNothingUnknown(t *testing.T) {
	// A deadline that has passed by the first answer, and a context that lives on.
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		r.link.Endpoint.Params["rejects_when_full"] = "true"
		report := r.target().Send(pastDeadline{r.ctx}, r.items(3))()
		want := []adapters.Result{{Outcome: adapters.Accepted}, {Outcome: adapters.TryLater}, {Outcome: adapters.TryLater}}
		if !slices.Equal(report.Results, want) || !errors.Is(report.Err, adapters.ErrSplit) {
			r.Errorf("%+v", report)
		}
	})
}

type pastDeadline struct{ context.Context }

func (pastDeadline) Deadline() (time.Time, bool) { return time.Unix(1e9, 0), true }

func TestWitnessOutlivesAMessageThatExpires(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		items := append(r.items(2), r.item(&message.Message{Expires: time.Now()}))
		target, got := r.sendUnheard(r.target(), items)
		r.want(got, "AAA")
		r.must(target.Close())

		// These never left, but the witness would look the same if they had.
		r.checkpoint.Unanswered = slices.Concat(r.items(1), []adapters.Item{r.item(&message.Message{Expires: time.Now()})}, r.items(1))
		_, proof := recovered(r, r.adapter.OpenTarget)
		r.want(spell(proof.Outcomes), "??L")
	})
}

func TestDeletedWitnessStopsSendingAndLeavesDoubt(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		target := r.target()
		r.mustSend(target, r.items(2)...)
		witness := inside(target).lock.queue
		r.DeleteQueue(r.T, witness)
		r.eventually("Check fails", func() bool { return target.Check(r.ctx) != nil })
		items := r.items(2)
		got, report := r.send(target, items...)
		r.want(got, "LL")
		wantError(r, report.Err, witness, "deleted")
		_, got = r.sendUnheard(target, items)
		r.want(got, "")
	})
}

// Emptying the canary stands in for a restart here. The e2e tests have real ones.
func TestARestartLeavesWhatWasNotConfirmedInDoubtUntilTheNextSend(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.useQueue(rabbitpeer.Classic, nil)
		target := r.target()
		r.mustSend(target, r.items(1)...)
		items := r.items(2)
		r.Read(r.T, inside(target).canary.queue, 1)
		target, got := r.sendUnheard(target, items)
		r.want(got, "")

		r.must(target.Close())
		r.checkpoint.Unanswered = items
		target, proof := recovered(r, r.adapter.OpenTarget)
		if !strings.Contains(proof.Doubt, "has restarted") {
			r.Fatalf("a second look gave %+v", proof)
		}
		_, got = r.sendUnheard(target, r.items(2))
		r.want(got, "AA")
	})
}

func TestDeletedQueueCostsNoMessageEvenAtMostOnce(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.checkpoint.Level = qos.AtMostOnce
		queue := r.useQueue(rabbitpeer.Classic, nil)
		target := r.target()
		r.DeleteQueue(r.T, queue)
		got, report := r.send(target, r.items(3)...)
		r.want(got, "LLL")
		wantError(r, report.Err, queue, "does not exist")
	})
}

func TestForbiddenPublishCostsNoMessageEvenAtMostOnce(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.checkpoint.Level = qos.AtMostOnce
		queue, user := r.useQueue(rabbitpeer.Classic, nil), rabbitpeer.Name("reader")
		r.AddUser(r.T, user, "secret", ".*", "^$", ".*")
		r.link.Endpoint.Login = adapters.Login{User: user, Password: adapters.SecretText("secret")}
		target := r.target()
		first, second := target.Send(r.ctx, r.items(2)), target.Send(r.ctx, r.items(2))
		for _, report := range []adapters.Report{first(), second()} {
			wantError(r, report.Err, queue, "permissions")
			r.want(spell([]adapters.Outcome{report.Results[0].Outcome, report.Results[1].Outcome}), "LL")
		}
	})
}

func TestOversizedBodyIsRefusedAndWhatFollowsWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t, rabbitpeer.V4)
	queue := r.useQueue(rabbitpeer.Classic, nil)
	target := r.target()
	first := target.Send(r.ctx, append([]adapters.Item{r.item(&hugeBody)}, r.items(2)...))
	second := target.Send(r.ctx, r.items(2))
	report := first()
	if !errors.Is(report.Err, adapters.ErrSplit) {
		t.Errorf("the bridge would sit out a reconnect delay: %v", report.Err)
	}
	results := slices.Concat(report.Results, second().Results)
	if results[0].Outcome != adapters.Refused || !strings.Contains(results[0].Reason, "larger than") ||
		slices.ContainsFunc(results[1:], func(r adapters.Result) bool { return r.Outcome != adapters.TryLater }) {
		t.Errorf("%+v", results)
	}
	r.wantCount(r.bodiesIn(queue), 0)
}

// No message that Ferry writes draws such an objection from these brokers, so the
// error here is a stand-in.
func TestObjectionThatNamesNoMessageSplitsTheBatch(t *testing.T) {
	for _, c := range []struct {
		items, inFlight int
		refused         bool
	}{{2, 1, false}, {1, 2, false}, {1, 1, true}} {
		s := &sending{target: &target{inFlight: c.inFlight}, alone: true, items: make([]adapters.Item, c.items), results: make([]adapters.Result, c.items)}
		s.blame(&refusal{code: objection, text: "PRECONDITION_FAILED - no"})
		if (s.results[0].Outcome == adapters.Refused) != c.refused || !errors.Is(s.err, adapters.ErrSplit) {
			t.Errorf("%+v: %+v, %v", c, s.results, s.err)
		}
	}
}

func TestPropertiesThatScreenPassesFitInAFrame(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		queue := r.useQueue(kind, nil)
		target := r.target()
		sized := func(n int) *message.Message {
			return &message.Message{Properties: message.Map{{Name: "note", Value: message.Bytes(make([]byte, n))}}}
		}
		most := frameSize
		for target.Screen(sized(most)) != nil {
			most--
		}
		wantError(r, target.Screen(sized(most+1)), "properties take", "body")
		r.mustSend(target, r.item(sized(most)))
		if got := r.Read(r.T, queue, 1)[0].Headers["note"].([]byte); len(got) != most || most < 126<<10 {
			r.Errorf("%d of %d bytes arrived", len(got), most)
		}
	})
}

func TestUnroutableMessagesAreRefusedAndTheRestArrives(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		exchange, queue := r.Exchange(r.T, "topic"), r.Queue(r.T, rabbitpeer.Classic, nil)
		r.Bind(r.T, queue, exchange, "orders.*")
		r.use("exchange=" + exchange + "&rejects_when_full=false")
		for _, level := range []qos.Level{qos.ExactlyOnce, qos.DuplicateOkay} {
			r.checkpoint.Level = level
			target := r.target()
			for range 2 {
				var items []adapters.Item
				for _, subject := range slices.Repeat([]string{"orders.eu", "invoices", "orders.us"}, 50) {
					items = append(items, r.item(&message.Message{Subject: subject}))
				}
				got, report := r.send(target, items...)
				r.want(got, strings.Repeat("ARA", 50))
				wantError(r, errors.New(report.Results[1].Reason), exchange, `"invoices"`)
				r.want(fmt.Sprint(report.Err, len(r.ReadAll(r.T, queue))), "<nil> 100")
			}
			r.must(target.Close())
		}
	})
}

func TestRoutingKeyOfTheEndpointWinsOverTheSubject(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		exchange, queue := r.Exchange(r.T, "direct"), r.Queue(r.T, rabbitpeer.Classic, nil)
		r.Bind(r.T, queue, exchange, "fixed")
		r.use("exchange=" + exchange + "&routing_key=fixed")
		r.checkpoint.Level = qos.DuplicateOkay
		r.mustSend(r.target(), r.item(&message.Message{Subject: "other"}))
		r.want(r.Read(r.T, queue, 1)[0].RoutingKey, "fixed")
	})
}

func TestFullQueueBehindAnExchangeLeavesTheBatchInDoubt(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		exchange := r.Exchange(r.T, "fanout")
		r.Bind(r.T, r.Queue(r.T, rabbitpeer.Classic, roomFor(1)), exchange, "")
		r.use("exchange=" + exchange + "&rejects_when_full=false&queue_type=classic")
		target, items := r.target(), r.items(3)
		got, report := r.send(target, items...)
		r.want(got, "???")
		wantError(r, report.Err, "rejects_when_full=false")
		_, got = r.sendUnheard(target, items)
		r.want(got, "???")
	})
}

// It raises an alarm on the broker, so it does not run beside other tests.
func TestAlarmIsNamedAndRefusesNothing(t *testing.T) {
	sideBySide(t, rabbitpeer.Versions, func(t *testing.T, v rabbitpeer.Version) {
		r := newRig(t, v)
		queue := r.useQueue(rabbitpeer.Classic, nil)
		blocked := r.target()
		r.Ctl(t, "eval", "rabbit_alarm:set_alarm({{resource_limit, memory, node()}, []}), rabbit_alarm:get_alarms().")
		items := r.items(3)
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		wait := blocked.Send(ctx, items)
		r.eventually("the broker says so", func() bool { return blocked.(*target).conn.alarm.Load() != nil })
		cancel()
		report := wait()
		r.Ctl(t, "eval", "rabbit_alarm:clear_alarm({resource_limit, memory, node()}).")
		wantError(t, report.Err, "low on memory", "alarm")
		if slices.ContainsFunc(report.Results, func(r adapters.Result) bool { return r.Outcome == adapters.Refused }) {
			t.Errorf("%+v", report)
		}

		r.must(blocked.Close())
		r.checkpoint.Unanswered = items
		target, proof := recovered(r, r.adapter.OpenTarget)
		r.mustSend(target, items[strings.Count(spell(proof.Outcomes), "A"):]...)
		r.wantCount(r.bodiesIn(queue), len(items))
	})
}
