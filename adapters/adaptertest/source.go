package adaptertest

import (
	"context"
	"fmt"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

func (s *suite) addSourceTests(caps adapters.SourceCaps) {
	best := caps.Best
	s.addFrom("GivesEverythingInOrder", best, qos.AtMostOnce, givesEverythingInOrder)
	s.add("DescribesItsKind", best, describesItsKind)
	s.add("OpeningDisturbsNoRunningLink", best, openingDisturbsNoSource)
	s.add("KeepsToTheByteLimit", best, keepsToTheByteLimit)
	s.add("QuietReceiveLeavesItUsable", best, quietReceiveLeavesItUsable)
	s.add("DrainKeepsOrder", best, drainKeepsOrder)
	s.add("CheckTellsTheBacklog", best, checkTellsTheBacklog)
	s.add("ForgetRemovesTheBookkeeping", best, func(r *rig) {
		k := newTaker(r)
		k.takeAll()
		forget(k.driver)
		r.mustOpen(r.link)
	})
	if !s.alwaysExists {
		s.add("ReceiveNamesARemovedEndpoint", best, func(r *rig) { receiveNamesARemovedEndpoint(r, caps) })
	}
	// A source that can do better than at-most-once keeps messages for later.
	if best < qos.AtMostOnce {
		s.addFrom("CloseGivesBackWhatIsUnacknowledged", best, qos.DuplicateOkay, closeGivesBack)
		s.add("OpeningConsumesNothing", best, openingConsumesNothing)
		s.add("AsksForNothingAhead", best, func(r *rig) { holdsNoMoreThan(r, 0) })
		s.add("HoldsNoMoreThanAhead", best, func(r *rig) { holdsNoMoreThan(r, 2) })
	}
}

func givesEverythingInOrder(r *rig) {
	k := newTaker(r)
	k.publish(plenty)
	k.finishTaking()
	if r.warned.Load() {
		r.t.Error("the source warned, though nothing went wrong")
	}
}

func describesItsKind(r *rig) {
	described, err := r.adapter.DescribeSource(r.link)
	r.must("DescribeSource", err)
	opened := r.mustOpen(r.link).(adapters.Source).Caps()
	// Only the broker may know that taking removes, as with a work-queue stream.
	if described.Best == opened.Best && described.TwoPhase != opened.TwoPhase || described.Destructive && !opened.Destructive {
		r.t.Errorf("described as %+v, and opened as %+v", described, opened)
	}
}

func openingDisturbsNoSource(r *rig) {
	k := newTaker(r)
	k.hold()
	r.close(r.mustOpen(r.link))
	r.mustOpen(r.link)
	k.publish(plenty)
	k.takeAll()
}

func openingConsumesNothing(r *rig) {
	k := newTaker(r)
	k.disconnect()
	k.publish(plenty)
	r.close(r.mustOpen(r.link))
	r.mustOpen(r.link)
	k.takeAll()
}

func keepsToTheByteLimit(r *rig) {
	k := newTaker(r)
	k.limit.Messages, k.limit.Bytes = 100, 1000
	k.give(plenty)
	for i := range k.given {
		k.given[i] += strings.Repeat(".", 300)
	}
	k.given[0] += strings.Repeat(".", 20*k.limit.Bytes)
	k.given[plenty/2] += strings.Repeat(".", 20*k.limit.Bytes)
	r.hook(func() { r.Publish(k.given) })
	k.takeAll()
}

func holdsNoMoreThan(r *rig, ahead int) {
	k := newTaker(r)
	k.limit.Ahead = ahead
	k.publish(plenty)
	first := k.next()
	k.keep(first)
	if held := len(first.Messages) + drain(k); held > (1+ahead)*batchSize {
		r.t.Errorf("the source held %d messages, past %+v", held, k.limit)
	}
	r.must("Ack", k.ackAll(r.ctx))
	k.takeAll()
}

// drain stores what Drain gives, and counts it.
func drain(k *taker) int {
	k.t.Helper()
	ctx, cancel := context.WithCancel(k.ctx)
	defer cancel()
	delivery, err := k.source().Drain(ctx)
	k.must("Drain", err)
	k.keep(delivery)
	return len(delivery.Messages)
}

func quietReceiveLeavesItUsable(r *rig) {
	k := newTaker(r)
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	receiveNothing := func(ctx context.Context) error {
		delivery, err := k.receive(ctx)
		if len(delivery.Messages) > 0 {
			return fmt.Errorf("it gave %q", delivery.Messages[0].Body)
		}
		k.keep(delivery)
		return err
	}
	for range 2 {
		r.must("Receive with an ended context", receiveNothing(ended))
		r.must("Receive from an empty source", r.briefly("Receive", receiveNothing))
		k.publish(batchSize)
		k.takeAll()
	}
}

func drainKeepsOrder(r *rig) {
	k := newTaker(r)
	k.publish(plenty)
	k.keep(k.next())
	drain(k)
	r.must("Ack", k.ackAll(r.ctx))
	_, err := k.source().Check(r.ctx)
	r.must("Check", err)
	if n := drain(k); n > 0 && r.level < qos.AtMostOnce {
		r.t.Errorf("the broker delivered %d more messages after a Drain", n)
	}
	if len(k.arrived) < plenty {
		k.keep(k.next())
	} else {
		r.must("Receive", r.briefly("Receive", func(ctx context.Context) error {
			delivery, err := k.receive(ctx)
			k.keep(delivery)
			return err
		}))
	}
	k.takeAll()
}

func checkTellsTheBacklog(r *rig) {
	k := newTaker(r)
	wantBacklog := func(want int) {
		r.t.Helper()
		r.eventually(func() string {
			want -= drain(k)
			backlog, err := k.source().Check(r.ctx)
			r.must("Check", err)
			if backlog == 0 && want > 0 && r.level < qos.AtMostOnce {
				r.t.Fatalf("after a Drain the backlog is 0, though %d messages wait", want)
			}
			if backlog < int64(min(want, 1)) || backlog > int64(want) {
				return fmt.Sprintf("the backlog is %d, and %d messages wait", backlog, want)
			}
			return ""
		})
	}
	k.publish(plenty)
	first := k.next()
	k.keep(first)
	wantBacklog(plenty - len(first.Messages))
	r.must("Ack", k.ackAll(r.ctx))
	for k.missing() != "" {
		_, err := k.step(true)
		r.must("Receive", err)
	}
	wantBacklog(0)
	k.judge()
}

func receiveNamesARemovedEndpoint(r *rig, caps adapters.SourceCaps) {
	k := newTaker(r)
	k.takeAll()
	r.hook(r.Remove)
	var err error
	for err == nil {
		// A topic may go without a word to its subscribers. Then only the Check
		// that follows a quiet Receive can tell.
		if _, err = k.step(caps.Destructive); err == nil && !caps.Destructive {
			err = k.check()
		}
	}
	r.wantNamed("Receive", err)
}

func closeGivesBack(r *rig) {
	k := newTaker(r)
	k.takeAll()
	k.publish(plenty)
	k.next()
	k.disconnect()
	// Without a lock, a new connection may overtake what the old one gives back.
	k.troubled = r.level != qos.ExactlyOnce
	k.takeAll()
}
