package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// Doubt is what an InDoubt bridge needs an operator to decide.
type Doubt struct {
	// Why says what cannot be known.
	Why string
	// Messages may or may not have arrived.
	Messages []*message.Message
	// Stranger is set if another store has used the bridge's name: a second
	// Ferry, or this one before its data was restored. Either decision then also
	// takes the bridge over for this store.
	Stranger bool
	// Target is where the messages were sent, which after a change is not the bridge's target.
	Target string
	// Marks are those of the Messages, and Pending counts all that the journal holds.
	Marks   []adapters.Mark
	Pending int64
}

// ErrNoDoubt answers Resolve on a bridge that is not InDoubt.
var ErrNoDoubt = errors.New("nothing is in doubt")

// describeDoubt gives what is in doubt, or nil.
func (l *lane) describeDoubt() *Doubt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.describe(cmp.Or(l.doubt, l.storedDoubt()))
}

// describe needs l.mu.
func (l *lane) describe(h *doubtError) *Doubt {
	if h == nil {
		return nil
	}
	doubt := &Doubt{Why: h.why, Stranger: h.stranger, Target: cmp.Or(h.target, l.config.Target.String())}
	for _, e := range h.entries {
		doubt.Messages, doubt.Marks = append(doubt.Messages, e.Message), append(doubt.Marks, e.Mark)
	}
	if l.journal != nil {
		doubt.Pending = l.journal.Summary().Books.Pending
	}
	return doubt
}

// resolve says how many messages it has settled.
func (l *lane) resolve(decision Decision, approve func(*Doubt) error) (settled int, err error) {
	if decision != Resend && decision != Skip {
		return 0, fmt.Errorf("%q is no decision; use resend or skip", decision)
	}
	l.update(func() {
		if l.storedDoubt() != nil {
			err = notRunningError{}
			return
		}
		if l.doubt == nil {
			err = ErrNoDoubt
			return
		}
		if err = approve(l.describe(l.doubt)); err != nil {
			return
		}
		if err = l.decide(l.journal, l.doubt, decision); err == nil {
			l.source.takeOver, l.target.takeOver = l.doubt.stranger, l.doubt.stranger
			settled, l.doubt = len(l.doubt.entries), nil
		}
	})
	return settled, err
}

// doubtError is a doubt, as the error with which a recovery fails.
type doubtError struct {
	why      string
	entries  []*journal.Entry
	stranger bool
	// target is the URL that the entries were sent to.
	target string
}

func (h *doubtError) Error() string {
	if h.stranger {
		return "a data folder was restored or copied, or another Ferry runs this bridge under the same name: " + h.why
	}
	return fmt.Sprintf("%d messages may or may not have arrived: %s", len(h.entries), h.why)
}

// raiseDoubt needs l.mu. A stranger stops both hops, and whatever in_doubt says only
// an operator ends that: two Ferries would otherwise take turns.
func (l *lane) raiseDoubt(h *doubtError) {
	if before := l.doubt; before != nil {
		h.entries, h.stranger = append(h.entries, before.entries...), h.stranger || before.stranger
		h.target = cmp.Or(h.target, before.target)
	}
	l.doubt = h
	if h.stranger {
		l.source.stopSession()
		l.target.stopSession()
	} else {
		l.mayTake = true
	}
}

func (l *lane) decide(j *journal.Journal, h *doubtError, decision Decision) error {
	verdict, outcome := journal.Verdict{Fate: journal.Resend, MayRepeat: true}, "sent again, so some may arrive twice"
	if decision == Skip {
		verdict, outcome = dead(nil, deadletter.InDoubt, h.why), "made dead letters, so some may never arrive"
	}
	// Warn first, so that no crash can leave the decision made and untold.
	if h.stranger {
		l.warn(j, "this store took the bridge over, although "+h.why)
	}
	if len(h.entries) > 0 {
		l.warn(j, fmt.Sprintf("%d messages were in doubt (%s) and are %s", len(h.entries), h.why, outcome))
	}
	return l.settle(j, allAlike(h.entries, verdict), nil)
}

// storedDoubt is the doubt that a stopped bridge had when it last ran, or nil. It needs l.mu.
func (l *lane) storedDoubt() *doubtError {
	if !l.phase.hasStopped() {
		return nil
	}
	summary, _ := journal.Peek(l.engine.db, l.config.Name) // Status reports damage
	if summary.Doubt.Why == "" {
		return nil
	}
	entries, _ := journal.PeekUnanswered(l.engine.db, l.config.Name)
	return &doubtError{why: summary.Doubt.Why, stranger: summary.Doubt.Stranger, entries: entries, target: summary.Target}
}

// notRunningError answers Resolve for a stored doubt, which the next recovery may yet settle by itself.
type notRunningError struct{}

func (notRunningError) Error() string {
	return "start it first; it then asks its brokers again, and waits for a decision if the doubt stands"
}

func (notRunningError) Unwrap() error { return ErrNoDoubt }
