package engine

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/qos"
)

// phase is where a lane is in its life.
type phase int

const (
	running phase = iota
	// finishing takes until a source in the same store is empty.
	finishing
	// emptying takes no more, and stops once its journal is empty.
	emptying
	// confirming is emptying, with a question for the source about batches that a crash has left.
	confirming
	stopped
	// drained has stopped after emptying.
	drained
)

func (p phase) empties() bool    { return p == emptying || p == confirming }
func (p phase) hasStopped() bool { return p == stopped || p == drained }

// atRest is the phase that follows p at a stop.
func (p phase) atRest() phase {
	if p.empties() || p == drained {
		return drained
	}
	return stopped
}

// state is all that a lane's condition follows from.
type state struct {
	phase phase
	// journal is nil while the lane is stopped or the store fails.
	journal    *journal.Journal
	storeFault error
	// noRoom says why the source is left alone, if the store is the cause.
	noRoom         error
	source, target hop
	sourceCaps     adapters.SourceCaps
	targetCaps     adapters.TargetCaps
	agreement      qos.Agreement
	// mayTake keeps the source alone until the target has been tried, and while
	// another instance has the target. Only a first subscription does not wait for it.
	mayTake bool
	// targetSeen keeps a lane without a buffer from taking anything for a target that may be mistyped.
	targetSeen bool
	// rewinding keeps the source alone while its position is set back.
	rewinding bool
	doubt     *doubtError
	backlog   int64
	// counted is set once the source's present session has given the backlog.
	counted bool
}

func (s *state) isFinishing() bool             { return s.phase == finishing }
func (s *state) targetTried() bool             { return s.mayTake }
func (s *state) hasSeenTarget() bool           { return s.targetSeen }
func (s *state) targetWorks() bool             { return s.target.up && s.target.trouble == nil }
func (s *state) openJournal() *journal.Journal { return s.journal }
