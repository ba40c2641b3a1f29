package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/rabbitpeer"
	"github.com/ferry/ferry/qos"
)

func TestCreateMakesAQueueOfTheTypeAskedFor(t *testing.T) {
	onEachQueueType(t, func(r *rig, kind string) {
		queue := rabbitpeer.Name("made")
		r.use("queue=" + queue + "&create=true&queue_type=" + kind)
		r.mustSend(r.target(), r.items(1)...)
		r.DeclareQueue(r.T, queue, kind, nil) // which fails unless it is the same
		r.wantCount(r.bodiesIn(queue), 1)
	})
}

func TestCreateLeavesAnExistingQueueAsItIs(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.Queue(r.T, rabbitpeer.Quorum, amqp.Table{"x-max-length": int64(9)})
		r.Publish(r.T, "", queue, numbered(0))
		r.use("queue=" + queue + "&create=true")
		r.wantCount(bodiesOf(r.take(r.source(), 1)), 1)
	})
}

func TestCreateMakesAnExchangeAndTheSubscriptionGetsAll(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		for _, kind := range []string{"topic", "fanout", "headers"} {
			exchange := rabbitpeer.Name("made")
			r.use("exchange=" + exchange + "&create=true&queue_type=quorum&exchange_type=" + kind)
			s := r.source()
			r.Do(r.T, func(ch *amqp.Channel) error {
				return ch.ExchangeDeclare(exchange, kind, true, false, false, false, nil)
			})
			r.DeclareQueue(r.T, r.link.Subscription, rabbitpeer.Quorum, amqp.Table{deliveryLimitArg: subscriptionDeliveryLimit})
			r.Publish(r.T, exchange, "any.key", numbered(0))
			r.want(r.take(s, 1)[0].Subject, "any.key")
			r.must(s.Close())
		}
	})
}

func TestChangedRoutingKeyReplacesTheBindingAndKeepsTheBacklog(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		exchange := r.Exchange(r.T, "topic")
		r.use("exchange=" + exchange + "&routing_key=old")
		r.must(r.source().Close())
		r.Publish(r.T, exchange, "old", numbered(0))

		r.use("exchange=" + exchange + "&routing_key=new")
		s := r.source()
		r.Publish(r.T, exchange, "old", numbered(98))
		r.Publish(r.T, exchange, "new", numbered(1))
		r.wantCount(bodiesOf(r.take(s, 2)), 2)
		r.want(fmt.Sprint(r.warnings), "[]")
	})
}

func TestTheWarningOfAnEarlierSubscriptionLastsAsLongAsItsQueue(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.use("exchange=" + r.Exchange(r.T, "fanout"))
		r.must(r.source().Close())
		old := r.link.Subscription
		r.link.Subscription += ".new"
		for _, deletes := range []bool{false, true} {
			var lasting testpeer.Warnings
			r.link.Lasting = lasting.While
			s := r.source()
			if r.want(fmt.Sprint(lasting.Has(old)), "true"); deletes {
				r.DeleteQueue(r.T, old)
			}
			_, err := s.Check(r.ctx)
			r.must(err)
			r.want(fmt.Sprint(lasting.Has(old)), fmt.Sprint(!deletes))
			r.must(s.Close())
		}
		r.link.Lasting = nil
		r.source()
		r.want(fmt.Sprint(r.warnings), "[]")
	})
}

func TestTheWarningOfAnotherConsumerEndsWithIt(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		queue := r.useQueue(rabbitpeer.Quorum, nil)
		var lasting testpeer.Warnings
		r.link.Lasting = lasting.While
		var s adapters.Source
		r.Do(r.T, func(ch *amqp.Channel) error {
			if _, err := ch.Consume(queue, "other", false, false, false, false, nil); err != nil {
				return err
			}
			s = r.source()
			r.want(fmt.Sprint(lasting.Has("another consumer")), "true")
			return ch.Cancel("other", false)
		})
		r.eventually("the warning ends", func() bool {
			brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
			defer cancel()
			_, err := s.Receive(brief, roomy)
			r.must(err)
			_, err = s.Check(r.ctx)
			r.must(err)
			return !lasting.Has("another consumer")
		})
	})
}

func TestDeletedSubscriptionIsReportedAsAGap(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.use("exchange=" + r.Exchange(r.T, "fanout"))
		s := r.source()
		r.DeleteQueue(r.T, r.link.Subscription)
		_, err := s.Receive(r.ctx, roomy)
		wantError(r, err, r.link.Subscription)
		r.must(s.Close())
		r.source()
		if !r.warned("is missed") {
			r.Errorf("the warnings are %q", r.warnings)
		}
	})
}

func TestASourceExchangeThatWasGoneIsReportedAsAGap(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		exchange := r.Exchange(r.T, "fanout")
		r.use("exchange=" + exchange)
		r.must(r.source().Close())
		r.Do(r.T, func(ch *amqp.Channel) error { return ch.ExchangeDelete(exchange, false, false) })
		_, err := r.adapter.OpenSource(r.ctx, r.link)
		wantError(r, err, "does not exist")
		r.Do(r.T, func(ch *amqp.Channel) error {
			return ch.ExchangeDeclare(exchange, "fanout", true, false, false, false, nil)
		})
		r.must(r.source().Close())
		s := r.source()
		if len(r.warnings) != 1 || !r.warned("is missed") {
			r.Errorf("the warnings are %q", r.warnings)
		}
		r.Publish(r.T, exchange, "", numbered(0))
		r.wantCount(bodiesOf(r.take(s, 1)), 1)
	})
}

func TestSubscriptionThatIsNotDurableEndsWithItsConnection(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		exchange := r.Exchange(r.T, "fanout")
		r.use("exchange=" + exchange)
		r.link.Durable, r.checkpoint.Level = false, qos.AtMostOnce
		s := r.source()
		r.want(s.Caps().Best.String(), "at-most-once")
		r.Publish(r.T, exchange, "", numbered(0))
		r.wantCount(bodiesOf(r.take(s, 1)), 1)

		twin, err := r.adapter.OpenSource(r.ctx, r.link)
		r.must(err)
		defer twin.Close()
		if _, err := twin.Recover(r.ctx, r.checkpoint); !errors.Is(err, adapters.ErrLocked) {
			r.Errorf("a second Recover: %v", err)
		}
		r.must(s.Close())
		r.eventually("the queue is gone", func() bool { return !r.HasQueue(r.T, r.link.Subscription) })
	})
}

func TestForgetDeletesASubscriptionButNoQueueThatOnlySharesItsName(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.use("exchange=" + r.Exchange(r.T, "fanout") + "&rejects_when_full=false")
		r.link.Subscription = r.Queue(r.T, rabbitpeer.Classic, nil)
		r.must(r.target().Close())
		r.must(r.adapter.Forget(r.ctx, r.link))
		if !r.HasQueue(r.T, r.link.Subscription) {
			r.Error("forgetting a target deleted an application's queue")
		}

		r.link.Subscription, r.checkpoint = rabbitpeer.Name("chosen"), adapters.Checkpoint{Level: qos.DuplicateOkay}
		r.must(r.source().Close())
		r.must(r.adapter.Forget(r.ctx, r.link))
		if r.HasQueue(r.T, r.link.Subscription) {
			r.Error("the subscription is still there")
		}
	})
}

func TestPlaceIsTheSameHoweverSpeltAndDiffersBetweenBrokers(t *testing.T) {
	t.Parallel()
	name := rabbitpeer.Name("place")
	seen := map[string]bool{}
	for _, v := range rabbitpeer.Versions {
		r := newRig(t, v)
		r.checkpoint.Level = qos.DuplicateOkay
		for _, kind := range []string{"queue", "exchange"} {
			r.use(kind + "=" + name + "&create=true")
			where := r.source().Caps().Place
			r.checkpoint.State = nil
			r.proxied()
			if again := r.target().Caps().Place; again != where || where.ID == "" || seen[where.ID] || where.BySubject != (kind == "exchange") {
				t.Errorf("%s on %s is %+v as a source and %+v as a target", kind, v, where, again)
			}
			seen[where.ID] = true
		}
	}
}

func TestVhostsWithTheSameDefinitionsAreDifferentPlaces(t *testing.T) {
	onEachBroker(t, func(r *rig) {
		r.checkpoint.Level = qos.DuplicateOkay
		r.use("exchange=events&create=true")
		var places [2]adapters.Place
		for i := range places {
			vhost := rabbitpeer.Name("vhost")
			r.Ctl(r.T, "eval", fmt.Sprintf(`V = <<%q>>, rabbit_vhost:add(V, <<"test">>),
				rabbit_auth_backend_internal:set_permissions(<<"guest">>, V, <<".*">>, <<".*">>, <<".*">>, <<"test">>).`, vhost))
			conn, err := amqp.Dial("amqp://" + r.Address + "/" + vhost)
			r.must(err)
			ch, err := conn.Channel()
			r.must(err)
			_, err = ch.QueueDeclare(identityQueue, true, false, false, false, amqp.Table{"x-queue-type": "classic", "x-max-length": int64(4711)})
			r.must(errors.Join(err, conn.Close()))
			r.link.Endpoint.Path, r.checkpoint.State = vhost, nil
			places[i] = r.source().Caps().Place
		}
		if places[0].ID == "" || places[0] == places[1] {
			r.Errorf("the places are %+v", places)
		}
	})
}
