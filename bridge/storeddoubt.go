package bridge

import "github.com/ferry/ferry/internal/journal"

// storedHold is the doubt that a stopped bridge had when it last ran, or nil. It needs b.mu.
func (b *Bridge) storedHold() *hold {
	if !b.stopped {
		return nil
	}
	summary, _ := journal.Peek(b.engine.db, b.config.Name) // Status reports damage
	if summary.Doubt.Why == "" {
		return nil
	}
	entries, _ := journal.PeekUnanswered(b.engine.db, b.config.Name)
	return &hold{why: summary.Doubt.Why, stranger: summary.Doubt.Stranger, entries: entries, target: summary.Target}
}

// notRunningError answers Resolve for a stored doubt, which the next recovery may yet settle by itself.
type notRunningError struct{}

func (notRunningError) Error() string {
	return "start it first; it then asks its brokers again, and waits for a decision if the doubt stands"
}

func (notRunningError) Unwrap() error { return ErrNoDoubt }
