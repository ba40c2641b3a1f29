package stomp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/wire/jms"
	"github.com/ferry/ferry/internal/wire/stomp"
)

// window is the prefetch of an inspector's browser.
const window = 100

// inspector browses a source's queue on a connection of its own. So what it reads holds up
// no ack, and a message at which the broker hangs up costs no delivery. One goroutine at a
// time may use it.
type inspector struct {
	dial  func(context.Context) (*connection, error)
	queue string
	conn  *connection
}

func (i *inspector) connect(ctx context.Context) (err error) {
	if i.conn == nil || i.conn.failure() != nil {
		i.close()
		i.conn, err = i.dial(ctx)
	}
	return err
}

// close has nothing to wait for, since a browser holds nothing.
func (i *inspector) close() {
	if i.conn != nil {
		i.conn.fail(errClosed)
		i.conn.workers.Wait()
		i.conn = nil
	}
}

// now gives a time on the broker's clock that is later than every stamp so far.
func (i *inspector) now(ctx context.Context) (int64, error) {
	if err := i.connect(ctx); err != nil {
		return 0, err
	}
	time.Sleep(2 * time.Millisecond)
	clock := emptyQueue + "." + rand.Text()
	if err := i.conn.call(ctx, stomp.New("SEND", "destination", clock)); err != nil {
		return 0, err
	}
	stamped, err := i.conn.peek(ctx, clock, "")
	if stamped == nil {
		return 0, fmt.Errorf("reading the broker's clock: %w", cmp.Or(err, errors.New("a message sent to do so did not come back")))
	}
	return strconv.ParseInt(stamped.Get("timestamp"), 10, 64)
}

// browse shows visit the matching messages in order, until that gives false. headers go into the SUBSCRIBE.
func (i *inspector) browse(ctx context.Context, selector string, visit func(*stomp.Frame) bool, headers ...string) error {
	if err := i.connect(ctx); err != nil {
		return err
	}
	c, id := i.conn, i.conn.newSubscriptionID()
	defer c.watch(ctx)()
	c.update(func() { c.inbox.reset(id) })
	defer c.update(func() { c.inbox.reset("") })
	err := c.post(stomp.New("SUBSCRIBE", append(headers, "id", id, "destination", i.queue, "selector", cmp.Or(selector, "TRUE"),
		"browser", "true", "ack", "client", prefetchSize, strconv.Itoa(window))...))
	for err == nil {
		if err = c.await(ctx, func() bool { return len(c.inbox.frames) > 0 }); err != nil {
			break
		}
		frames := c.takeInbox()
		last := ackFrame(frames[len(frames)-1])
		for _, f := range frames {
			if f.EndsBrowsing() || !visit(f) {
				return c.post(stomp.New("UNSUBSCRIBE", "id", id))
			}
		}
		err = c.post(last)
	}
	return err
}

// scan is browse past the broker's maxBrowsePageSize. Each further browser selects what
// the earlier ones have not stamped.
func (i *inspector) scan(ctx context.Context, selector string, visit func(*stomp.Frame) bool) error {
	began, err := i.now(ctx)
	shown, page := map[string]int{}, selector
	for number, goesOn := 1, true; goesOn && err == nil; number++ {
		goesOn = false
		err = i.browse(ctx, page, func(f *stomp.Frame) bool {
			if on := shown[messageID(f)]; on != 0 && on != number {
				return true
			}
			shown[messageID(f)], goesOn = number, visit(f)
			return goesOn
		})
		page = both(selector, fmt.Sprint(jms.SentAt, " < ", began))
	}
	return err
}

// both joins a selector, which may be empty, and a condition.
func both(selector, condition string) string {
	if selector == "" {
		return condition
	}
	return "(" + selector + "\n) AND " + condition
}

// idList is a selector for messages by their ids.
type idList struct {
	ids  []string
	size int
}

// add appends an id, or gives false if the selector has no room for it. It always has for one.
func (l *idList) add(id string) bool {
	if l.size += (stomp.Header{Value: id}).Size() + len("''"); l.size > maxLine/2 && len(l.ids) > 0 {
		return false
	}
	l.ids = append(l.ids, id)
	return true
}

func (l *idList) selector() string {
	quoted := make([]string, len(l.ids))
	for i, id := range l.ids {
		// A longer one is no JMSMessageID, but a property that has taken the header.
		quoted[i] = "'" + strings.ReplaceAll(fmt.Sprintf("%.1000s", id), "'", "''") + "'"
	}
	return "JMSMessageID IN (" + strings.Join(quoted, ",") + ")"
}

// errand is the inspector's work in the background, which outlasts a Receive.
type errand struct {
	// done and err need conn.mu.
	done bool
	err  error
	// finish takes the result in, on the source's own goroutine.
	finish func()
}

// startErrand runs work in the background. No other errand may be under way.
func (s *source) startErrand(work func(context.Context) error, finish func()) {
	e := &errand{finish: finish}
	s.errand = e
	s.conn.workers.Go(func() {
		ctx, cancel := context.WithTimeout(s.conn.life, max(s.link.Timeout, minSilence))
		defer cancel()
		err := work(ctx)
		s.conn.update(func() { e.done, e.err = true, err })
	})
}

// errandDone needs conn.mu.
func (s *source) errandDone() bool { return s.errand != nil && s.errand.done }

// finishErrand takes in the errand's result, if it is done.
func (s *source) finishErrand() error {
	if s.errand == nil {
		return nil
	}
	e, done := s.errand, false
	if s.conn.update(func() { done = e.done }); !done {
		return nil
	}
	if s.errand, s.blocked = nil, false; e.err != nil {
		return fmt.Errorf("browsing the queue: %w", e.err)
	}
	e.finish()
	return nil
}

// awaitErrand finishes any errand, so that the inspector is free.
func (s *source) awaitErrand(ctx context.Context) error {
	if err := s.conn.await(ctx, func() bool { return s.errand == nil || s.errand.done }); err != nil {
		return err
	}
	return s.finishErrand()
}
