package bridge

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/deadletter"
	"github.com/ferry/ferry/internal/effect"
	"github.com/ferry/ferry/internal/journal"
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
}

// ErrNoDoubt answers Resolve on a bridge that is not InDoubt.
var ErrNoDoubt = errors.New("nothing is in doubt")

// Doubt gives what is in doubt, or nil. A stopped bridge keeps its doubt, to be settled once it runs.
func (b *Bridge) Doubt() *Doubt {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := cmp.Or(b.hold, b.storedHold())
	if h == nil {
		return nil
	}
	doubt := &Doubt{Why: h.why, Stranger: h.stranger, Target: cmp.Or(h.target, b.config.Target.String())}
	for _, e := range h.entries {
		doubt.Messages = append(doubt.Messages, e.Message)
	}
	return doubt
}

// Resolve settles what is in doubt, by Resend or Skip, and lets the bridge go on.
func (b *Bridge) Resolve(decision Decision) error {
	_, err := b.resolve(decision, new(effect.Gate))
	return err
}

// resolve says how many messages it has settled.
func (b *Bridge) resolve(decision Decision, gate *effect.Gate) (settled int, err error) {
	if decision != Resend && decision != Skip {
		return 0, fmt.Errorf("%q is no decision; use resend or skip", decision)
	}
	b.update(func() {
		if b.storedHold() != nil {
			err = notRunningError{}
			return
		}
		if b.hold == nil {
			err = ErrNoDoubt
			return
		}
		if err = gate.Pass(b.hold.finding(decision, b.journal)); err != nil {
			return
		}
		if err = b.decide(b.journal, b.hold, decision); err == nil {
			b.source.takeOver, b.target.takeOver = b.hold.stranger, b.hold.stranger
			settled, b.hold = len(b.hold.entries), nil
		}
	})
	return settled, err
}

func (h *hold) finding(decision Decision, j *journal.Journal) (f effect.Finding) {
	marks := make([]adapters.Mark, len(h.entries))
	for i, e := range h.entries {
		marks[i] = e.Mark
	}
	f.Count, f.State = int64(len(marks)), fmt.Sprint(h.stranger, marks)
	if !h.stranger {
		return f
	}
	f.Warn("This store takes the bridge over. Stop any other Ferry that runs it first.")
	again := j.Summary().Books.Pending
	if decision == Skip {
		again -= f.Count
	}
	if again > 0 {
		f.Warn("The journal's backlog (%d) is sent. If this store was restored or copied, those messages may arrive twice.", again)
	}
	f.Warn("A source that is a log is read on from this store's position, so what has been forwarded since may arrive twice.")
	return f
}

// hold is a doubt, as the error with which a recovery fails.
type hold struct {
	why      string
	entries  []*journal.Entry
	stranger bool
	// target is the URL that the entries were sent to.
	target string
}

func (h *hold) Error() string {
	if h.stranger {
		return "a data folder was restored or copied, or another Ferry runs this bridge under the same name: " + h.why
	}
	return fmt.Sprintf("%d messages may or may not have arrived: %s", len(h.entries), h.why)
}

// holdFor needs b.mu. A stranger stops both hops, and whatever in_doubt says only
// an operator ends that: two Ferries would otherwise take turns.
func (b *Bridge) holdFor(h *hold) {
	if before := b.hold; before != nil {
		h.entries, h.stranger = append(h.entries, before.entries...), h.stranger || before.stranger
		h.target = cmp.Or(h.target, before.target)
	}
	b.hold = h
	if h.stranger {
		b.source.stopSession()
		b.target.stopSession()
	} else {
		b.mayTake = true
	}
}

func (b *Bridge) decide(j *journal.Journal, h *hold, decision Decision) error {
	verdict, outcome := journal.Verdict{Fate: journal.Resend}, "sent again, so some may arrive twice"
	if decision == Skip {
		verdict, outcome = dead(nil, deadletter.InDoubt, h.why), "made dead letters, so some may never arrive"
	}
	// Warn first, so that no crash can leave the decision made and untold.
	if h.stranger {
		b.warn(j, "this store took the bridge over, although "+h.why)
	}
	if len(h.entries) > 0 {
		b.warn(j, fmt.Sprintf("%d messages were in doubt (%s) and are %s", len(h.entries), h.why, outcome))
	}
	return j.Settle(allAlike(h.entries, verdict), nil)
}
