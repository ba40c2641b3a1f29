package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/qos"
)

// recover makes firm the prepared batches that the source proves it gave up. The
// others become suspects, so a source never leaves a bridge in doubt.
func (t *take) recover(ctx context.Context) error {
	end, prepared, err := t.journal.Source()
	if err != nil {
		return err
	}
	reach, _ := t.journal.Reach()
	isNew := end.URL == ""
	proof, end, err := t.lane.prove(ctx, t.journal, question{
		hop: &t.lane.source, isSource: true, end: end, reach: reach,
		level: t.level, unanswered: prepared, recover: t.source.Recover,
	})
	if err != nil {
		return err
	}
	if err := t.journal.Remember(proof.Undoable > 0); err != nil {
		return err
	}
	firm := 0
	for ; firm < len(prepared); firm++ {
		// After a change of level there is no proof, and a repeat is the lesser harm.
		proven := firm < len(proof.Outcomes) && proof.Outcomes[firm] == adapters.Accepted
		if !proven && t.level != qos.DuplicateOkay {
			break
		}
		t.journal.Confirm()
	}
	if err := t.journal.ExpectEchoes(proof.Undoable, proof.Crashed); err != nil {
		return err
	}
	if isNew && !t.caps.Destructive && !t.lane.config.isRoute() {
		for _, former := range t.lane.engine.formerReaders(end.URL) {
			t.lane.warn(t.journal, fmt.Sprintf("bridge %s read this source and is no longer defined; this one is a new subscription, "+
				"which reads a log from its start and does not get what waits for %[1]s", former))
		}
	}
	end.Subscription = t.lane.config.subscriptionKey(t.lane.engine.db.Name())
	return t.journal.ResumeSource(end, t.caps.Atomic && firm < len(proof.Outcomes) && proof.Outcomes[firm] == adapters.TryLater)
}

// recover settles every entry that was sent and not answered, or fails with a doubtError.
func (h *handOver) recover(ctx context.Context) error {
	end, entries, sentAt := h.journal.Target()
	// After a change of level, the weaker of the two decides.
	if level := max(sentAt, h.level); level != qos.ExactlyOnce && len(entries) > 0 {
		verdicts := make([]journal.Verdict, len(entries))
		for i, e := range entries {
			verdicts[i], _ = h.withoutProof(e, level)
		}
		if err := h.lane.settle(h.journal, verdicts, nil); err != nil {
			return err
		}
		entries = nil
	}
	sentAs, err := h.lane.config.reshapersOf(h.journal)
	if err != nil {
		return err
	}
	_, reach := h.journal.Reach()
	sentTo := end.URL
	proof, end, err := h.lane.prove(ctx, h.journal, question{
		hop: &h.lane.target, end: end, reach: reach,
		level: h.level, unanswered: sentAs.asSent(entries), recover: h.target.Recover,
	})
	if stranger, ok := errors.AsType[*doubtError](err); ok {
		stranger.entries, stranger.target = entries, sentTo
	}
	if err != nil {
		return err
	}

	var verdicts []journal.Verdict
	var doubtful []*journal.Entry
	for i, e := range entries {
		switch verdict, decided := h.withoutProof(e, qos.ExactlyOnce); {
		case i < len(proof.Outcomes) && proof.Outcomes[i] == adapters.Accepted:
			verdicts = append(verdicts, journal.Verdict{Entry: e, Fate: journal.Forwarded})
		case i < len(proof.Outcomes) && proof.Outcomes[i] == adapters.TryLater:
			verdicts = append(verdicts, journal.Verdict{Entry: e, Fate: journal.Resend, MayRepeat: h.lane.config.hasRoutes()}) // some routes may have it
		case decided:
			verdicts = append(verdicts, verdict)
		default:
			doubtful = append(doubtful, e)
		}
	}
	// The new state goes with the verdicts, unless a restart must be asked the
	// same question again.
	if len(doubtful) > 0 {
		proof.State = nil
	}
	if err := h.lane.settle(h.journal, verdicts, proof.State); err != nil {
		return err
	}
	if len(doubtful) > 0 {
		doubt := &doubtError{entries: doubtful, target: sentTo, why: cmp.Or(proof.Doubt, "the target cannot tell whether they arrived")}
		if h.lane.config.InDoubt == Hold {
			return doubt
		}
		if err := h.lane.decide(h.journal, doubt, h.lane.config.InDoubt); err != nil {
			return err
		}
	}
	return h.journal.ResumeTarget(end)
}

// withoutProof is what a level makes of an entry that may or may not have arrived.
// Exactly-once cannot decide.
func (h *handOver) withoutProof(e *journal.Entry, level qos.Level) (verdict journal.Verdict, decided bool) {
	if e.Message.Transient {
		level = max(level, h.lane.config.transientQoS())
	}
	if level == qos.AtMostOnce {
		return journal.Verdict{Entry: e, Fate: journal.Unconfirmed}, true
	}
	return journal.Verdict{Entry: e, Fate: journal.Resend, MayRepeat: true}, level == qos.DuplicateOkay
}

func allAlike(entries []*journal.Entry, verdict journal.Verdict) []journal.Verdict {
	verdicts := make([]journal.Verdict, len(entries))
	for i, e := range entries {
		verdict.Entry = e
		verdicts[i] = verdict
	}
	return verdicts
}

// question is what a recovery asks of one end.
type question struct {
	hop *hop
	// isSource is set if its marks are those of acks, which do not wait for entries to be sent.
	isSource bool
	end      journal.End
	// reach is the highest number that this journal can have told the end.
	reach      uint64
	level      qos.Level
	unanswered []adapters.Item
	recover    func(context.Context, adapters.Checkpoint) (adapters.Proof, error)
}

// expects says whether a mark shows that its broker is the one last used.
func (q question) expects(mark adapters.Mark) bool {
	return mark.Number > q.end.MovedAt && (mark == q.end.Last ||
		slices.ContainsFunc(q.unanswered, func(item adapters.Item) bool { return item.Mark == mark }))
}

// prove gets an end's proof, and what the journal is to know of the end once the
// proof is acted on. It fails with a doubtError if another store has used the link.
func (l *lane) prove(ctx context.Context, j *journal.Journal, q question) (proof adapters.Proof, end journal.End, err error) {
	numbered, _ := j.Reach()
	l.mu.Lock()
	takeOver := q.hop.takeOver
	// A new store in place of a lost one has nothing that it could repeat, unless
	// its source is a log, which it would read again.
	harmless := numbered == 0 && !q.hop.metTwin && (l.sourceCaps.TwoPhase || l.sourceCaps.Destructive)
	l.mu.Unlock()

	end = q.end
	url := q.hop.endpoint.String()
	moved := end.URL != "" && end.URL != url && !onlyAddsOrRemovesRoutes(end.URL, url)
	if !sameKind(end.URL, url) {
		end = journal.End{}
	}
	err = l.config.timed(ctx, func(ctx context.Context) (err error) {
		proof, err = q.recover(ctx, adapters.Checkpoint{
			Level: q.level, Journal: j.ID(), Last: end.Last, Unanswered: q.unanswered, State: end.State, TakeOver: takeOver,
		})
		return err
	})
	if err != nil {
		return proof, end, err
	}
	if proof.Stranger != "" {
		return proof, end, &doubtError{stranger: true, why: proof.Stranger}
	}
	if moved && !slices.ContainsFunc(proof.Marks, q.expects) {
		// That this broker has no trace of them says nothing of the last one.
		proof.Outcomes, proof.Doubt = nil, "they were sent to "+q.end.URL
		end.MovedAt = q.reach
	}

	known := end
	end.URL, end.Last, end.Doubt = url, adapters.Mark{}, journal.Doubt{}
	for _, mark := range proof.Marks {
		end.Last = mark
		issued, err := j.Issued(mark)
		switch {
		case err != nil:
			return proof, end, err
		case mark == adapters.Origin(), mark == known.Adopted, mark == known.Last:
			continue
		case issued && mark.Number <= q.reach && (q.isSource || proof.Routed || !j.WaitsThrough(mark.Number)):
			continue
		case takeOver:
		case harmless && !j.Related(mark):
			l.warn(j, "another store used this bridge's "+q.hop.name+" before; any messages left in that store are not forwarded from this one")
		default:
			return proof, end, &doubtError{stranger: true, why: fmt.Sprintf(
				"the %s has a proof (message %d) that this store never issued", q.hop.name, mark.Number)}
		}
		end.Adopted = mark
	}
	if proof.State != nil {
		end.State = proof.State
	}
	return proof, end, nil
}

// sameKind says whether two URLs are for one kind of broker, with or without TLS.
func sameKind(a, b string) bool {
	kind := func(url string) string {
		scheme, _, _ := strings.Cut(url, ":")
		return strings.TrimSuffix(scheme, "s")
	}
	return kind(a) == kind(b)
}
