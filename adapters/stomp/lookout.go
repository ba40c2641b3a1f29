package stomp

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferry/ferry/internal/wire/stomp"
)

// lookout watches a queue for a message that does not come, and of which Ferry may give no
// copy: another consumer holds it, or it is stranded and someone has browsed it.
type lookout struct {
	looks     int
	seenEmpty bool
	// suspect is the id of the queue's first message, if that had not come at the last look.
	suspect string
	// reported is the last suspect of which the operator was told.
	reported string
	// endWarning is nil unless that one is still waiting.
	endWarning func()
}

// noteFirst ends the warning, unless its message is still the first that waits.
func (l *lookout) noteFirst(first *stomp.Frame) {
	if l.endWarning != nil && (first == nil || messageID(first) != l.reported) {
		l.endWarning()
		l.endWarning = nil
	}
}

// firstWaiting gives the queue's first message that Ferry has neither copied nor left there, or nil.
func (s *source) firstWaiting(ctx context.Context) (*stomp.Frame, error) {
	isDone := func(f *stomp.Frame) bool { return s.left[messageID(f)] || s.ledger.wasCopied(messageID(f)) }
	first, err := s.conn.peek(ctx, s.place.destination(), s.place.selector)
	if first == nil || s.inspector == nil || !isDone(first) {
		return first, err
	}
	first = nil
	err = s.inspector.scan(ctx, s.place.selector, func(f *stomp.Frame) bool {
		if !isDone(f) {
			first = f
		}
		return first == nil
	})
	if says(err, notAuthorized) {
		return nil, nil
	}
	return first, err
}

// lookForStranded says whether a message waits, and warns if the same one waited at the
// last look. The inbox must be empty, and the subscription have room: ActiveMQ then
// sends it all that it can before it answers a browser.
func (s *source) lookForStranded(ctx context.Context) (waits bool, err error) {
	c, l := s.conn, &s.lookout
	if len(s.line.waiting) > 0 {
		// This browser shows nothing, and so stamps nothing.
		_, err := c.peek(ctx, s.place.destination(), "FALSE")
		c.update(func() { waits = len(c.inbox.frames) > 0 })
		if s.line.overdue = s.line.served && !waits; s.line.served || waits || err != nil {
			return true, err
		}
	}
	if l.seenEmpty {
		return false, nil
	}
	// A browser makes ActiveMQ dead-letter what has expired, even if Ferry has forwarded it.
	if slices.ContainsFunc(s.unconfirmed, func(b *batch) bool { return b.expiring }) {
		return false, nil
	}
	l.looks++
	first, err := s.firstWaiting(ctx)
	c.update(func() { waits = len(c.inbox.frames) > 0 })
	if waits || err != nil {
		return waits, err
	}
	if l.noteFirst(first); first == nil {
		l.seenEmpty, s.line.waiting = true, nil
		return false, nil
	}
	id := messageID(first)
	if slices.ContainsFunc(s.unconfirmed, func(b *batch) bool { return slices.Contains(b.ids, id) }) {
		return false, nil
	}
	// One look can be early: behind unmatched messages, a new one is sent a moment later.
	if id == l.suspect && id != l.reported {
		l.reported = id
		s.link.Warn(fmt.Sprintf("%s: ActiveMQ held a message back, so later ones may have overtaken it", s.place))
		l.endWarning = s.link.WarnWhile(fmt.Sprintf("%s: ActiveMQ has not delivered its first message, %.200q, and perhaps hundreds behind it, so later ones overtake them; "+
			`if its log says "Failed to page in more queue messages", restart ActiveMQ, which loses those that are not persistent; `+
			"if not, another connection holds the message",
			s.place, id))
	}
	l.suspect = id
	return true, nil
}
