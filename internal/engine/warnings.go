package engine

import (
	"slices"
	"time"

	"github.com/ferry/ferry/internal/engine/journal"
)

// A warning about a past event is stored, and stays. One about a lasting cause is only in
// memory, since each connection finds the cause again for as long as there is one.

func (l *lane) warn(j *journal.Journal, text string) {
	l.log.Warn(text)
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

func (l *lane) warnWhile(s *hop, text string) (end func()) {
	same := func(w lasting) bool { return w.Text == text }
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(s.warnings, same); i >= 0 {
		s.warnings[i].connect = s.connects
	} else {
		l.log.Warn(text)
		s.warnings = append(s.warnings[max(0, len(s.warnings)+1-maxLasting):], lasting{Warning{At: time.Now().UTC(), Text: text, Lasting: true}, s.connects})
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.endWarnings(s, same)
	}
}

// endWarnings needs l.mu.
func (l *lane) endWarnings(s *hop, ended func(lasting) bool) {
	for _, w := range s.warnings {
		if ended(w) {
			l.log.Info("a warning has ended", "warning", w.Text)
		}
	}
	s.warnings = slices.DeleteFunc(s.warnings, ended)
}

// lastingWarnings gives none of a stopped bridge, which would not see their causes go. It needs l.mu.
func (l *lane) lastingWarnings() (all []Warning) {
	if l.phase.hasStopped() {
		return nil
	}
	for _, w := range slices.Concat(l.source.warnings, l.target.warnings) {
		all = append(all, w.Warning)
	}
	return all
}
