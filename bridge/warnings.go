package bridge

import (
	"slices"
	"time"

	"github.com/ferry/ferry/internal/journal"
)

// A warning about a past event is stored, and stays. One about a lasting cause is only in
// memory, since each connection finds the cause again for as long as there is one.

func (b *Bridge) warn(j *journal.Journal, text string) {
	b.log.Warn(text)
	_ = j.Warn(text) // a failed journal ends the hops, which report it
}

// lasting is a warning whose cause held when it was last looked at.
type lasting struct {
	Warning
	// connect is the latest of its side's connects that has given it.
	connect int
}

// maxLasting bounds one side's lasting warnings; the oldest makes way.
const maxLasting = 10

func (b *Bridge) warnWhile(s *side, text string) (end func()) {
	same := func(w lasting) bool { return w.Text == text }
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(s.warnings, same); i >= 0 {
		s.warnings[i].connect = s.connects
	} else {
		b.log.Warn(text)
		s.warnings = append(s.warnings[max(0, len(s.warnings)+1-maxLasting):], lasting{Warning{At: time.Now().UTC(), Text: text, Lasting: true}, s.connects})
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.endWarnings(s, same)
	}
}

// endWarnings needs b.mu.
func (b *Bridge) endWarnings(s *side, ended func(lasting) bool) {
	for _, w := range s.warnings {
		if ended(w) {
			b.log.Info("a warning has ended", "warning", w.Text)
		}
	}
	s.warnings = slices.DeleteFunc(s.warnings, ended)
}

// lastingWarnings gives none of a stopped bridge, which would not see their causes go. It needs b.mu.
func (b *Bridge) lastingWarnings() (all []Warning) {
	if b.stopped {
		return nil
	}
	for _, w := range slices.Concat(b.source.warnings, b.target.warnings) {
		all = append(all, w.Warning)
	}
	return all
}
