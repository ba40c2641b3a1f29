package nats

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/ferry/ferry/adapters"
)

func (s *sender) record(j *job, index int, a answer) {
	result := adapters.Result{Outcome: a.outcome}
	switch {
	case a.outcome == adapters.Accepted && !a.duplicate:
		j.sequences[index] = a.sequence
	case a.outcome == adapters.Refused:
		// The engine must store the refusal before anything passes it.
		result.Reason, a.err = a.err.Error(), again{a.err}
	case a.overtaken && s.isLoose(j.items[index].Mark):
		// What overtook it may be its own straggler.
		result.Outcome = adapters.Unknown
	}
	j.report.Results[index] = result
	s.halt(a.err)
}

// finishJobs reports on the oldest jobs, as far as they have all their answers.
func (s *sender) finishJobs() {
	for len(s.unfinished) > 0 && s.unfinished[0].open == 0 {
		j := s.unfinished[0]
		s.unfinished[0], s.unfinished = nil, s.unfinished[1:]
		for i := range j.items {
			s.settle(j, i)
		}
		if twin, ok := errors.AsType[twinError](s.halted); ok {
			s.Floor = min(s.Floor, twin.sequence-1)
		}
		j.report.State = encodeState(s.ledger)
		j.release()
		close(j.done)
	}
}

// settle moves the ledger past one item, if all before it were taken.
func (s *sender) settle(j *job, index int) {
	mark, sequence := j.items[index].Mark, j.sequences[index]
	switch outcome := j.report.Results[index].Outcome; {
	case outcome == adapters.Unknown || outcome == adapters.TryLater:
		s.stuck, j.report.Err = true, s.halted
	case s.stuck && sequence != 0 && !s.disordered:
		s.disordered, s.Shared = true, time.Now()
		s.link.Warn(fmt.Sprintf("the order may be broken near message %d of stream %q, where another connection wrote among Ferry's messages; exactly-once prevents that, and so does atomic publish on the stream",
			sequence, s.config.Name))
	case !s.stuck:
		s.pass(mark)
		if len(s.landed) == 0 && sequence > s.Floor {
			s.Floor, s.Since = sequence, s.clock.Add(j.started.Sub(s.synced))
		}
	}
}

// pass forgets the stragglers of all items up to this one.
func (s *sender) pass(mark adapters.Mark) {
	if len(s.Loose) == 0 {
		return
	}
	delete(s.landed, mark)
	if maps.DeleteFunc(s.Loose, func(_, number uint64) bool { return number <= mark.Number }); len(s.Loose) == 0 {
		s.Reach = 0
		clear(s.landed)
	}
}
