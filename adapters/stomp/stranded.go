package stomp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// If a connection ends just as ActiveMQ hands it a message, the broker can fail in mid-page
// and forget to deliver the rest of that page until it is restarted. Only a browser sees
// those messages. So each connection first notes the order of the queue's first messages.
// If one of them is overtaken, it gives a browser's copy in that one's place, and the ledger
// drops the original when it comes at last.
//
// A message that another consumer holds is overtaken too. It is told by its stamp.

const (
	// linePages covers a page that waits, and the stranded pages of two breaks behind it. Before
	// them may be a whole prefetch that was never written, and so is not marked as redelivered.
	linePages = 600
	// lineBytes keeps a survey of large messages from holding the bridge up.
	lineBytes = 64 << 20
)

// queued is a message that was in the queue when the connection began.
type queued struct {
	id       string
	priority uint8
	size     int
	// untouched is set if nobody but Ferry's browser had been sent it.
	untouched bool
}

// line is what a connection expects.
type line struct {
	// due is set until the survey has filled it. Nothing is delivered before that.
	due bool
	// waiting have not come yet, and are in the queue's order.
	waiting []queued
	// surveyed is a time on the broker's clock, since when a stamp shows that another consumer has a message.
	surveyed int64
	// served is set once the broker has delivered, and so has not paused the queue or chosen another consumer.
	served bool
	// overdue is set if the broker has had every chance to deliver those that wait.
	overdue bool
	// reported is set once the operator has been told of stranded messages.
	reported bool
}

func (l *line) index(id string) int {
	return slices.IndexFunc(l.waiting, func(q queued) bool { return q.id == id })
}

// planSurvey notes the broker's time, which is stored before the survey stamps anything. So
// the stamps of one that was cut short are known for Ferry's own. A missing right leaves the
// line empty, and the lookout then reports what is stranded.
func (s *source) planSurvey(ctx context.Context) error {
	now, err := s.inspector.now(ctx)
	if says(err, notAuthorized) {
		clear(s.ledger.untouched)
		return nil
	}
	if err == nil {
		s.line.due, s.ledger.surveying = true, cmp.Or(s.ledger.surveying, uint64(now))
	}
	return err
}

// survey fills the line.
func (s *source) survey() {
	var found line
	s.startErrand(func(ctx context.Context) (err error) {
		defer s.inspector.close()
		found, err = s.readLine(ctx)
		return err
	}, func() {
		s.line = found
		clear(s.ledger.untouched)
		for _, q := range found.waiting {
			if q.untouched {
				s.ledger.untouched[hashID(q.id)] = true
			}
		}
	})
}

func (s *source) readLine(ctx context.Context) (l line, err error) {
	// The untouched come first, since browsing stamps them.
	fresh, err := s.readFirst(ctx, fmt.Sprintf("(%s OR %s >= %d)", jms.Untouched, jms.SentAt, s.ledger.surveying))
	known := maps.Clone(s.ledger.untouched)
	for _, q := range fresh {
		known[hashID(q.id)] = true
	}
	if err != nil || len(known) == 0 {
		return l, err
	}
	if l.waiting, err = s.readFirst(ctx, "JMSRedelivered = FALSE"); err != nil {
		return l, err
	}
	for i, q := range l.waiting {
		l.waiting[i].untouched = known[hashID(q.id)]
	}
	l.surveyed, err = s.inspector.now(ctx)
	return l, err
}

// readFirst gives the first messages that meet a condition, apart from those that were copied.
// On a slow link it gives as many as there is time for. The stranded are among the first.
func (s *source) readFirst(ctx context.Context, condition string) (first []queued, err error) {
	defer s.inspector.close() // which stops what the browser has asked for ahead
	bounded, cancel := context.WithTimeout(ctx, max(s.link.Timeout, minSilence)/3)
	defer cancel()
	size := 0
	err = s.inspector.scan(bounded, both(s.place.selector, condition), func(f *stomp.Frame) bool {
		if id := messageID(f); !s.ledger.wasCopied(id) {
			first, size = append(first, queued{id: strings.Clone(id), priority: priorityOf(f), size: frameSize(f)}), size+frameSize(f)
		}
		return len(first) < s.ledger.prefetch+linePages && size < lineBytes
	})
	if bounded.Err() != nil {
		err = ctx.Err()
	}
	return first, err
}

func priorityOf(f *stomp.Frame) uint8 {
	priority, _ := strconv.ParseUint(f.Get("priority"), 10, 8) // the lowest, if a property has taken the header
	return uint8(priority)
}

// overtakenBy gives those in the line that should have come before f. One of a higher priority may go first.
func (s *source) overtakenBy(f *stomp.Frame) (overtaken []queued) {
	waiting, id := s.line.waiting, messageID(f)
	if at := s.line.index(id); at >= 0 {
		waiting = waiting[:at]
	} else if isRedelivered(f) || s.ledger.wasCopied(id) {
		return nil
	}
	for _, q := range waiting {
		if q.priority >= priorityOf(f) {
			overtaken = append(overtaken, q)
		}
	}
	return overtaken
}

// leaveLine takes a message off the line, since it has come or is no longer expected.
func (s *source) leaveLine(id string) {
	delete(s.ledger.untouched, hashID(id))
	if at := s.line.index(id); at == 0 {
		s.line.waiting = s.line.waiting[1:]
	} else if at > 0 {
		s.line.waiting = slices.Delete(s.line.waiting, at, at+1)
	}
}

// isCopy is true of a message that came from a browser, and so has nothing to acknowledge.
func isCopy(f *stomp.Frame) bool { return f.Get("ack") == "" }

// fetch puts copies of the first of these at the head of the inbox. Those that it cannot copy leave the line.
func (s *source) fetch(stranded []queued, mostBytes int) {
	var list idList
	for _, q := range slices.Clone(stranded) {
		if !q.untouched {
			s.leaveLine(q.id)
		} else if mostBytes <= 0 || !list.add(q.id) {
			break
		}
		mostBytes -= q.size
	}
	var copies []*stomp.Frame
	s.startErrand(func(ctx context.Context) error {
		if len(list.ids) == 0 {
			return nil
		}
		selector := list.selector()
		if !s.place.exclusive() {
			selector = both(selector, fmt.Sprint(jms.SentAt, " < ", s.line.surveyed))
		}
		return s.inspector.browse(ctx, selector, func(f *stomp.Frame) bool {
			copies = append(copies, withAck(f, ""))
			return true
		})
	}, func() {
		for _, id := range list.ids {
			if !slices.ContainsFunc(copies, func(f *stomp.Frame) bool { return messageID(f) == id }) {
				s.leaveLine(id)
			}
		}
		// One that was only late may have been given meanwhile.
		copies = slices.DeleteFunc(copies, func(f *stomp.Frame) bool { return s.line.index(messageID(f)) < 0 })
		s.conn.update(func() { s.conn.inbox.addFirst(copies) })
	})
}

// withAck replaces f's ack header.
func withAck(f *stomp.Frame, ack string) *stomp.Frame {
	f.Headers = slices.DeleteFunc(f.Headers, func(h stomp.Header) bool { return h.Name == "ack" })
	f.Add("ack", ack)
	return f
}

func (s *source) reportStranded(id string) {
	if !s.line.reported {
		s.line.reported = true
		s.link.Warn(fmt.Sprintf("%s: ActiveMQ has stranded message %.200q, and perhaps hundreds behind it; Ferry forwards copies of them in order, "+
			"and drops the originals when they come after ActiveMQ's next restart; let nobody else take them", s.place, id))
	}
}
