package stomp

import (
	"context"
	"time"

	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// ActiveMQ loads no more of a queue once a page of it (200 messages) waits for a consumer,
// so a selector stalls behind that many unmatched ones. A browser makes it load more. So a
// source that has nothing to take browses the messages that nobody has been sent, and knows
// that it is at the queue's end when there are none.

// pageEvery is the pause between looks at a queue's end.
const pageEvery = time.Second

// pages is true of a source that must browse to make its queue go on.
func (s *source) pages() bool { return s.inspector != nil && s.place.selector != "" }

// turnPage has ActiveMQ load more, and says whether the queue may go on.
func (s *source) turnPage(ctx context.Context) (more bool, err error) {
	shown := 0
	err = s.inspector.browse(ctx, jms.Untouched, func(*stomp.Frame) bool {
		shown++
		return shown < 2*window
	})
	return shown > 0, err
}

// pageWhenIdle starts on the next page if that is due. Otherwise it says how long to wait, or gives zero.
func (s *source) pageWhenIdle() time.Duration {
	var hungry bool
	if !s.pages() || s.errand != nil {
		return 0
	}
	if s.conn.update(func() { hungry = len(s.conn.inbox.frames) == 0 && !s.full() }); !hungry || s.resizing {
		return pageEvery
	}
	if wait := time.Until(s.pagedAt.Add(pageEvery)); wait > 0 {
		return wait
	}
	var more bool
	s.startErrand(func(ctx context.Context) (err error) {
		more, err = s.turnPage(ctx)
		return err
	}, func() {
		if !more {
			s.pagedAt = time.Now()
		}
	})
	return 0
}

// pageToEnd is false if it has reached the queue's end within a few pages.
func (s *source) pageToEnd(ctx context.Context) (more bool, err error) {
	const pages = 3
	for range pages {
		if more, err = s.turnPage(ctx); !more || err != nil {
			return false, err
		}
	}
	s.pagedAt = time.Time{}
	return true, nil
}
