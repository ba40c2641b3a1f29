package adaptertest

import (
	"context"
	"slices"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/qos"
)

func (s *suite) addTargetFaults(caps adapters.TargetCaps) {
	best := caps.Best
	s.addFrom("SurvivesRandomCuts", best, qos.AtMostOnce, targetSurvivesRandomCuts)
	s.addFrom("SurvivesLostReplies", best, qos.AtMostOnce, targetSurvivesLostReplies)
	s.add("SendReturnsOnASilentLink", best, func(r *rig) { sendReturnsOnASilentLink(r, 1, 1) })
	// More than the sockets hold, so that a write blocks.
	s.add("LargeSendReturnsOnASilentLink", best, func(r *rig) { sendReturnsOnASilentLink(r, 64, 256<<10) })
	s.add("CheckFailsOnceTheConnectionHasEnded", best, checkFailsOnceTheConnectionHasEnded)
	if best != qos.ExactlyOnce {
		return
	}
	s.add("LandsOnceWhenStragglersPrecedeTheResend", best, func(r *rig) { landsOnceWithStragglers(r, func(*sender) {}) })
	s.add("LandsOnceWhenStragglersFollowTheResend", best, func(r *rig) { landsOnceWithStragglers(r, (*sender).sendAll) })
	s.add("LandsOnceAcrossCrashes", best, landsOnceAcrossCrashes)
	s.add("MarksShowInTheProof", best, func(r *rig) {
		s := newSender(r, r.link)
		s.send(batchSize)
		wantMarks(s.driver, func() { s.send(plenty) })
	})
}

func checkFailsOnceTheConnectionHasEnded(r *rig) {
	d := connected(r)
	r.proxy.Down()
	if watched, is := d.end.(adapters.Watched); is {
		ended := make(chan struct{})
		defer watched.AfterEnd(func() { close(ended) })()
		select {
		case <-ended:
		case <-r.ctx.Done():
			r.t.Fatal("AfterEnd has not told of the end")
		}
	}
	if r.briefly("Check", func(ctx context.Context) error { return r.role.check(ctx, d.end) }) == nil {
		r.t.Error("Check succeeded without a connection")
	}
}

func sendReturnsOnASilentLink(r *rig, count, size int) {
	s := newSender(r, r.link)
	m := &message.Message{Body: slices.Repeat([]byte("."), size)}
	if s.target().Screen(m) != nil {
		m.Body = m.Body[:1] // this endpoint takes only small ones
	}
	for range count {
		s.queueMessage(m)
	}
	r.proxy.Silence()
	_ = r.briefly("Send", func(ctx context.Context) error {
		report := s.target().Send(ctx, s.waiting)()
		if r.level < qos.AtMostOnce && (report.Err == nil || slices.ContainsFunc(report.Results, isFinal)) {
			r.t.Errorf("Send has an outcome without an answer: %+v", report)
		}
		return report.Err
	})
}

func targetSurvivesRandomCuts(r *rig) {
	s := newSender(r, r.link)
	cutAtRandom(s.driver, func() error {
		s.queue(max(0, overlap*batchSize-len(s.waiting)))
		return s.step(r.ctx)
	})
	s.send(1)
	readBack(r, s)
}

func targetSurvivesLostReplies(r *rig) {
	s := newSender(r, r.link)
	for range 2 { // the first time, the broker holds no mark yet
		r.proxy.HoldAnswers()
		s.sendUnheard()
		r.proxy.Cut()
		s.disconnect()
		s.send(batchSize)
	}
	readBack(r, s)
}

func landsOnceWithStragglers(r *rig, meanwhile func(*sender)) {
	s := newSender(r, r.link)
	s.send(batchSize)
	r.proxy.HoldRequests()
	s.sendUnheard()
	outrunStragglers(s.driver, func() { meanwhile(s) })
	s.send(batchSize)
	readBack(r, s)
}

func landsOnceAcrossCrashes(r *rig) {
	s := newSender(r, r.link)
	for range 2 {
		s.forgetful = true
		s.send(plenty)
		// The journal stores how far it may have sent before it sends.
		s.queue(batchSize)
		s.stored.Unanswered, s.waiting = append(s.stored.Unanswered, s.waiting...), nil
		s.crash()
		// And once more, before the proof is stored.
		before := *s.driver
		s.connect()
		s.stored, s.waiting = before.stored, nil
		s.crash()
		s.send(batchSize)
	}
	readBack(r, s)
}
