package nats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferry/ferry/adapters"
)

// opening is what a sender starts from.
type opening struct {
	ledger
	// last is the stream's last sequence.
	last uint64
	// landed has the items that stragglers stored and the engine will offer again.
	landed map[adapters.Mark]bool
	// clock is the server's time at the moment synced.
	clock, synced time.Time
}

// evidence is what a stream shows above a ledger's floor.
type evidence struct {
	// found has the unanswered and the loose items that landed.
	found map[adapters.Mark]bool
	// newest has the sequence and the highest mark of each run.
	newest map[uint64]sighting
	// ours counts the link's messages.
	ours uint64
	// holes counts the messages that are gone and may have been the link's, and
	// lastHole is the highest place of one.
	holes, lastHole uint64
}

type sighting struct {
	sequence uint64
	mark     adapters.Mark
}

// prove finds out what became of the checkpoint's unanswered items.
func (t *target) prove(ctx context.Context, checkpoint adapters.Checkpoint) (adapters.Proof, opening, error) {
	old, err := decodeState[ledger](checkpoint.State)
	if err != nil {
		return adapters.Proof{}, opening{}, err
	}
	if t.exact && len(checkpoint.Unanswered) > 0 && old.Stream == t.config.Name && !t.created.IsZero() {
		// Fence before reading the proof, or a message could land just after it.
		if err = t.awaitDark(ctx); err == nil {
			err = t.awaitReplication(ctx, checkpoint.Unanswered[0])
		}
		if err != nil {
			return adapters.Proof{}, opening{}, err
		}
	}
	info, err := t.ensure(ctx)
	if err == nil {
		old, err = t.recognise(ctx, old, info.State.LastSeq, checkpoint.Last)
	}
	if err != nil {
		return adapters.Proof{}, opening{}, err
	}
	start := opening{last: info.State.LastSeq, landed: map[adapters.Mark]bool{}, clock: info.TimeStamp, synced: time.Now()}
	var proof adapters.Proof
	if proof.Doubt = t.discontinuity(old, start.last); proof.Doubt != "" {
		if old.Stream == t.config.Name {
			t.link.Warn(proof.Doubt + "; messages that Ferry delivered to it may be gone")
		}
		old = ledger{}
	}
	start.ledger = old
	start.Known = lastStamp(info.State)
	start.incarnation, start.Floor, start.Since, start.Window = t.incarnation(), start.last, info.TimeStamp, t.windowName(info)
	ours := uint64(len(checkpoint.Unanswered))
	if t.exact {
		seen, err := t.gather(ctx, old, start.last, checkpoint.Unanswered)
		if err != nil {
			return adapters.Proof{}, opening{}, err
		}
		// While the window has been open, it knows every id that has landed. Older
		// servers overlook an id if another header has its name in it.
		if old.Window != "" && old.Window == start.Window && !t.version.before(earlyChecks) &&
			start.clock.Sub(old.Since)+time.Since(start.synced) < info.Config.Duplicates/2 {
			seen.holes = 0
		}
		proof, ours = judge(seen, old, checkpoint.Unanswered, proof.Doubt), seen.ours
		start.noteLoose(seen, old, checkpoint.Unanswered)
	} else {
		proof.Doubt, start.Loose = "", nil
	}
	if start.last-old.Floor > ours && info.TimeStamp.Sub(info.State.LastTime) < start.lull() {
		start.Shared = time.Now()
	}
	proof.State = encodeState(start.ledger)
	return proof, start, nil
}

// discontinuity says why a ledger's floor means nothing in the stream as it is.
func (t *target) discontinuity(old ledger, last uint64) string {
	switch {
	case old.Stream != t.config.Name:
		return fmt.Sprintf("Ferry has no record of where stream %q stood when the messages were sent", t.config.Name)
	case !old.sameLife(t.incarnation()):
		return fmt.Sprintf("stream %q was deleted and created again", t.config.Name)
	case last < old.Floor:
		return fmt.Sprintf("stream %q has gone back from message %d to %d", t.config.Name, old.Floor, last)
	}
	return ""
}

func (t *target) gather(ctx context.Context, old ledger, last uint64, unanswered []adapters.Item) (evidence, error) {
	wanted := make(map[adapters.Mark]bool, len(unanswered))
	for _, item := range unanswered {
		wanted[item.Mark] = true
	}
	from := old.Floor
	if old.Stream == "" || len(unanswered) == 0 && len(old.Loose) == 0 {
		from = max(from, t.tailStart(last))
	}
	seen := t.resumeSearch(from, last, unanswered)
	err := t.scan(ctx, seen.reached, last, func(e entry) {
		seen.passTo(e.sequence)
		mark, ours := t.prefix.mark(e.id)
		if !ours {
			return
		}
		if wanted[mark] || old.isLoose(mark) {
			seen.found[mark] = true
		}
		// A straggler is no sign of another store.
		if seen.ours++; wanted[mark] || !old.isLoose(mark) {
			seen.sight(e.sequence, mark)
		}
	})
	if err != nil {
		t.keepSearch(seen)
		return evidence{}, err
	}
	// Without a floor, the messages may be for subjects that are another stream's.
	if seen.passTo(last + 1); seen.holes == 0 || old.Stream == "" {
		return seen.evidence, nil
	}
	missing := slices.DeleteFunc(slices.Clone(unanswered), func(item adapters.Item) bool { return seen.found[item.Mark] })
	sequences, err := t.askWindow(ctx, missing)
	for i, sequence := range sequences {
		if sequence != 0 {
			seen.found[missing[i].Mark] = true
			seen.sight(sequence, missing[i].Mark)
		}
		if sequence > old.Floor && sequence <= last && seen.holes > 0 {
			seen.ours, seen.holes = seen.ours+1, seen.holes-1
		}
	}
	return seen.evidence, err
}

func (e *evidence) sight(sequence uint64, mark adapters.Mark) {
	before := e.newest[mark.Run]
	mark.Number = max(mark.Number, before.mark.Number)
	e.newest[mark.Run] = sighting{max(sequence, before.sequence), mark}
}

// judge gives the proof that the evidence bears out. broken says why the floor
// means nothing, if so.
func judge(seen evidence, old ledger, unanswered []adapters.Item, broken string) adapters.Proof {
	var proof adapters.Proof
	bySequence := func(a, b sighting) int { return cmp.Compare(a.sequence, b.sequence) }
	for _, s := range slices.SortedFunc(maps.Values(seen.newest), bySequence) {
		proof.Marks = append(proof.Marks, s.mark)
	}
	for i, item := range unanswered {
		outcome := adapters.TryLater
		// Each item before it took a place, so it cannot have landed lower, unless
		// some were sent before.
		lowest := old.Floor + 1 + uint64(i)
		switch {
		case seen.found[item.Mark]:
			outcome = adapters.Accepted
		case broken != "":
			outcome, proof.Doubt = adapters.Unknown, broken
		case seen.holes > 0 && (lowest <= seen.lastHole || len(old.Loose) > 0):
			outcome = adapters.Unknown
			proof.Doubt = fmt.Sprintf("stream %q no longer holds %d messages that may be these (consumed, purged or past its limits), and its duplicate window cannot tell",
				old.Stream, seen.holes)
		}
		proof.Outcomes = append(proof.Outcomes, outcome)
	}
	return proof
}

// noteLoose records what stragglers may still land, and what they have.
func (o *opening) noteLoose(seen evidence, old ledger, unanswered []adapters.Item) {
	o.landed, o.Loose = maps.Clone(seen.found), map[uint64]uint64{}
	maps.Copy(o.Loose, old.Loose)
	for _, item := range unanswered {
		delete(o.landed, item.Mark)
		if !seen.found[item.Mark] {
			o.Loose[item.Mark.Run] = max(o.Loose[item.Mark.Run], item.Mark.Number)
			o.Reach = max(o.Reach, o.last+uint64(len(unanswered)))
		}
	}
	if len(o.landed) > 0 {
		// The next proof must find them again.
		o.Floor, o.Since, o.Window = old.Floor, old.Since, old.Window
	}
}

// search is how far a recovery has read the stream, and what it has found.
type search struct {
	// question tells it from a search in another stream, or for other items.
	question string
	reached  uint64
	evidence
}

// searches keeps each link's search that was cut short. The next connection goes on
// with it, so that no stream is too long for the time that one recovery may take.
type searches struct {
	mu     sync.Mutex // guards byLink
	byLink map[string]*search
}

// resumeSearch gives the search that was cut short, or a new one that starts after from.
func (t *target) resumeSearch(from, last uint64, unanswered []adapters.Item) *search {
	marks := make([]adapters.Mark, len(unanswered))
	for i, item := range unanswered {
		marks[i] = item.Mark
	}
	question := fmt.Sprint(t.config.Name, t.created.UnixNano(), from, marks)
	t.searches.mu.Lock()
	defer t.searches.mu.Unlock()
	kept := t.searches.byLink[t.link.Name]
	if delete(t.searches.byLink, t.link.Name); kept != nil && kept.question == question && kept.reached <= last {
		return kept
	}
	return &search{question, from, evidence{found: map[adapters.Mark]bool{}, newest: map[uint64]sighting{}}}
}

func (t *target) keepSearch(s *search) {
	t.searches.mu.Lock()
	defer t.searches.mu.Unlock()
	t.searches.byLink[t.link.Name] = s
}

// passTo notes the messages that are gone between the last one read and this one.
func (s *search) passTo(sequence uint64) {
	if sequence > s.reached+1 {
		s.holes, s.lastHole = s.holes+sequence-s.reached-1, sequence-1
	}
	s.reached = sequence
}
