package adaptertest

import (
	"context"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

func (s *suite) addTargetTests(caps adapters.TargetCaps) {
	best := caps.Best
	s.addFrom("TakesEverythingInOrder", best, qos.AtMostOnce, takesEverythingInOrder)
	s.addFrom("RefusalLeavesNeighboursAlone", best, max(best, qos.DuplicateOkay), refusalLeavesNeighboursAlone)
	s.add("OpeningDisturbsNoRunningLink", best, openingDisturbsNoTarget)
	s.add("TwoLinksShareIt", best, twoLinksShareIt)
	s.add("TakesNoLockBelowExactlyOnce", max(best, qos.DuplicateOkay), takesNoLockBelowExactlyOnce)
	s.add("ForgetLeavesTheMessages", best, func(r *rig) {
		s := newSender(r, r.link)
		s.send(batchSize)
		forget(s.driver)
		readBack(r, s)
	})
	if !s.alwaysExists && best < qos.AtMostOnce {
		s.addFrom("RemovedEndpointAcceptsNothing", best, qos.DuplicateOkay, removedEndpointAcceptsNothing)
	}
}

func takesEverythingInOrder(r *rig) {
	s := newSender(r, r.link)
	s.send(plenty)
	r.must("Check", s.target().Check(r.ctx))
	s.send(1)
	s.disconnect()
	s.send(plenty)
	readBack(r, s)
	if r.warned.Load() {
		r.t.Error("the target warned, though nothing went wrong")
	}
}

func refusalLeavesNeighboursAlone(r *rig) {
	s := newSender(r, r.link)
	s.troubled = true
	for i := range r.Untakable {
		s.batch = batchSize
		s.queue(2)
		s.queueMessage(&r.Untakable[i])
		s.send(2 * batchSize)
		if !slices.Contains(s.refused, &r.Untakable[i]) {
			r.t.Errorf("untakable message %d was not refused", i)
		}
	}
	s.disconnect()
	s.send(1)
	if len(s.excused) > 0 && !r.MayDoubt {
		r.t.Errorf("a refusal cost its neighbours %v", s.excused)
	}
	readBack(r, s)
}

func openingDisturbsNoTarget(r *rig) {
	s := newSender(r, r.link)
	s.send(batchSize)
	r.close(r.mustOpen(r.link))
	r.mustOpen(r.link)
	s.send(plenty)
	readBack(r, s)
}

func twoLinksShareIt(r *rig) {
	a, b := newSender(r, r.link), newSender(r, r.newLink())
	a.prefix, b.prefix = "a", "b"
	// An end may learn of another writer only by failing once.
	a.troubled, b.troubled = true, true
	for range 2 {
		a.send(batchSize + 1)
		b.send(batchSize + 1)
	}
	if r.level == qos.ExactlyOnce {
		// The numbers are the same, so each proof must go by its own link's marks.
		r.proxy.HoldAnswers()
		a.sendUnheard()
		a.crash()
		b.disconnect()
		b.send(plenty)
		a.send(batchSize)
	}
	a.unordered, b.unordered = r.warned.Load(), r.warned.Load()
	readBack(r, a, b)
}

func takesNoLockBelowExactlyOnce(r *rig) {
	a, b := newSender(r, r.link), newDriver(r, r.link)
	a.send(batchSize)
	r.must("a second Recover", b.tryConnect())
	a.send(batchSize)
	if names := r.bookkeeping(); len(names) > 0 || len(b.proof.Marks) > 0 {
		r.t.Errorf("at %s the link keeps %q and the marks %v", r.level, names, b.proof.Marks)
	}
	readBack(r, a)
}

func removedEndpointAcceptsNothing(r *rig) {
	s := newSender(r, r.link)
	s.send(1)
	r.hook(r.Remove)
	s.queue(batchSize)
	// A broker may give no answer at all, which is as good.
	ctx, cancel := context.WithTimeout(r.ctx, 20*moment)
	defer cancel()
	report := s.target().Send(ctx, s.waiting)()
	if report.Err == nil || slices.ContainsFunc(report.Results, isFinal) {
		r.t.Errorf("messages for a removed endpoint must wait, with an error: %+v", report)
	}
}

func isFinal(result adapters.Result) bool {
	return result.Outcome == adapters.Accepted || result.Outcome == adapters.Refused
}
