package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
)

// tenure is one holding of an assignment.
type tenure struct {
	epoch int64
	since time.Time
	// part is nil for an assignment with no broker, and until that is open.
	part *part
	// serving is set while the member's Work has it: from when it has started until it begins to stop.
	serving bool
}

func (m *Member) held() map[assignment.Name]*tenure {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.tenures)
}

// Holds says whether this member is at work on an assignment.
func (m *Member) Holds(name assignment.Name) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tenures[name] != nil
}

// Serves says whether this member can answer an operator about an assignment. Just after a claim, and
// just before a release, what the assignment holds would seem not to exist.
func (m *Member) Serves(name assignment.Name) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tenures[name] != nil && m.tenures[name].serving
}

func (m *Member) setServing(names map[assignment.Name]bool, serving bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range names {
		if t := m.tenures[name]; t != nil {
			t.serving = serving
		}
	}
}

func (m *Member) hasLost(v *view, name assignment.Name, t *tenure) bool {
	return m.lapsed(v) || v.asked.After(t.since) && v.assignments[name].Epoch != t.epoch || t.part != nil && t.part.keys.check() != nil
}

// worker is the goroutine that takes and gives up assignments.
type worker struct {
	*Member
	// done is the last view that called for nothing more.
	done *view
	// revision and edits are those that the terms were last read at.
	revision int64
	edits    map[string]int64
	terms    Terms
	// seenElsewhere has the assignments that this process has seen another member hold.
	seenElsewhere map[assignment.Name]bool
	disagreements []string
	swept         time.Time
}

func (m *Member) keepWorking(settled func()) {
	defer settled()
	w := worker{Member: m, revision: -1, seenElsewhere: map[assignment.Name]bool{}}
	for complained := ""; m.working.Err() == nil; {
		busy, err := w.round()
		if busy && err == nil {
			continue
		}
		settled()
		wake := m.wake
		if err != nil {
			if w.done, wake = nil, nil; err.Error() != complained && m.Trouble() == nil {
				complained = err.Error()
				m.Log.Warn("taking up work has failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-m.working.Done():
		case <-wake:
		case <-time.After(m.beat()):
		}
	}
}

// round takes one step towards the placement, and says whether another may be needed.
func (w *worker) round() (busy bool, err error) {
	v, lost := w.view.Load(), map[assignment.Name]bool{}
	for name, t := range w.held() {
		if w.hasLost(v, name, t) {
			lost[name] = true
		}
	}
	if len(lost) > 0 {
		w.done = nil
		w.Log.Warn("stopping work that another member may have by now; its messages are safe", "work", listed(lost))
		return true, w.giveUp(lost, lost)
	}
	if err := w.Trouble(); err != nil {
		return false, err
	}
	for _, step := range []func(*view) (bool, error){w.revise, w.shape, w.shift, w.sweep} {
		if changed, err := step(v); err != nil {
			return false, err
		} else if changed {
			w.done = nil
			_, err := w.refresh()
			go w.tellAll()
			return true, err
		}
	}
	return false, nil
}

// revise reads the terms again if the config or a stored definition may have changed.
func (w *worker) revise(v *view) (changed bool, err error) {
	edits := map[string]int64{}
	for _, p := range v.members {
		edits[p.Token] = p.Edits
	}
	w.mu.Lock()
	revision := w.Member.revision
	w.mu.Unlock()
	if revision == w.revision && maps.Equal(edits, w.edits) {
		return false, nil
	}
	if w.terms, err = w.work.Terms(); err == nil {
		err = w.publish(w.terms)
	}
	if err == nil {
		w.revision, w.edits = revision, edits
	}
	return true, err
}

// shift gives up what belongs elsewhere, or else takes what belongs here.
func (w *worker) shift(v *view) (changed bool, err error) {
	if w.done != nil && v.sameAs(w.done) {
		return false, nil
	}
	w.warnOfDisagreements(v)
	held, leaving, coming := w.held(), map[assignment.Name]bool{}, []assignment.Name{}
	for name, member := range v.place() {
		holder := v.holder(name)
		switch elsewhere := holder != nil && holder.Name != w.Name; {
		case elsewhere:
			w.seenElsewhere[name] = true
		case member != w.Name && holder != nil:
			leaving[name] = true
		case member == w.Name && held[name] == nil:
			coming = append(coming, name)
		}
	}
	switch {
	case len(coming) > 0:
		return true, w.take(v, coming)
	case len(leaving) > 0:
		err = w.giveUp(leaving, nil)
		for name := range leaving {
			err = cmp.Or(err, w.database.Release(string(name)))
		}
		w.logMove("handed over", leaving)
		return true, err
	}
	w.done = v
	return false, nil
}

func (w *worker) take(v *view, names []assignment.Name) (err error) {
	taken := map[assignment.Name]bool{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		p := v.assignments[name]
		var claimed bool
		if claimed, err = w.database.Claim(p.Name, p.Epoch, w.pinFor(v, name)); claimed {
			taken[name], err = true, w.occupy(name, p.Epoch+1)
			delete(w.seenElsewhere, name)
		}
		if err = cmp.Or(err, w.working.Err()); err != nil {
			break
		}
	}
	w.logMove("taken up", taken)
	if err = cmp.Or(err, w.work.Assign(setOf(w.held()), nil)); err != nil {
		return errors.Join(err, w.giveUp(taken, taken))
	}
	w.setServing(taken, true)
	return nil
}

// pinFor keeps an assignment here after a migration or, on-failure, after a failover. A member
// that starts alone pins nothing, or work would not spread when the others join.
func (w *worker) pinFor(v *view, name assignment.Name) string {
	p, r := v.assignments[name], v.ruleOf(name)
	ordered := p.Pinned == w.Name && (w.seenElsewhere[name] || p.Holder == w.database.Token() || p.Member != w.Name)
	inherited := w.seenElsewhere[name] && !v.member(p.Member).willing() && r.Migration == assignment.OnFailure && r.family == name
	if ordered || inherited {
		return w.Name
	}
	return ""
}

// giveUp stops the bridges before the brokers that they may be using.
func (w *worker) giveUp(names, lost map[assignment.Name]bool) error {
	w.setServing(names, false)
	kept := setOf(w.held())
	maps.DeleteFunc(kept, func(name assignment.Name, _ bool) bool { return names[name] })
	var closing sync.WaitGroup
	for name := range lost {
		closing.Go(func() { w.vacate(name) })
	}
	err := w.work.Assign(kept, lost)
	for name := range names {
		closing.Go(func() { w.vacate(name) })
	}
	closing.Wait()
	return err
}

func (m *Member) logMove(what string, names map[assignment.Name]bool) {
	if text := listed(names); text != "" {
		m.Log.Info(what, "work", text)
	}
}

// listed leaves out the assignments that are nothing of a user's.
func listed(names map[assignment.Name]bool) string {
	const most = 20
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, isMember := name.Member(); !isMember && name != assignment.Coordinator {
			shown = append(shown, string(name))
		}
	}
	if len(shown) > most {
		shown = append(shown[:most], fmt.Sprintf("and %d more", len(shown)-most))
	}
	return strings.Join(shown, " ")
}

func setOf(held map[assignment.Name]*tenure) map[assignment.Name]bool {
	set := map[assignment.Name]bool{}
	for name := range held {
		set[name] = true
	}
	return set
}

func (m *Member) occupy(name assignment.Name, epoch int64) error {
	t := &tenure{epoch: epoch, since: time.Now()}
	m.mu.Lock()
	m.tenures[name] = t // first, so that what its broker holds is counted
	m.mu.Unlock()
	_, isPart := name.Part()
	if _, isMember := name.Member(); !isPart && !isMember {
		return nil
	}
	return m.openPart(name, t)
}

func (m *Member) vacate(name assignment.Name) {
	m.mu.Lock()
	t := m.tenures[name]
	delete(m.tenures, name)
	m.mu.Unlock()
	if t != nil && t.part != nil {
		t.part.close()
	}
}
