package queues

import (
	"slices"
	"time"

	"github.com/ferry/ferry/internal/base/await"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/wire/selector"
)

// view is what a queue's consumers with one selector have yet to look at. A row
// is looked at once, and again only when something about it changes.
type view struct {
	// selector is nil for every message.
	selector *selector.Selector
	unseen   spans
	// waiting are the consumers that found nothing, longest waiting first.
	waiting   []*Consumer
	consumers int
	idleSince time.Time
}

// idleViews are kept without a consumer, for clients that make one for each receive.
const idleViews = 256

func (q *queue) openView(text string, s *selector.Selector) *view {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.views[text] == nil {
		q.views[text] = &view{selector: s, unseen: spans{everywhere}}
	}
	q.views[text].consumers++
	return q.views[text]
}

func (q *queue) closeView(v *view) {
	const idleText = 4 << 20 // selectors can be long
	q.mu.Lock()
	defer q.mu.Unlock()
	v.consumers--
	v.idleSince = time.Now()
	idle, text, oldest := 0, 0, ""
	for name, other := range q.views {
		if other.consumers > 0 {
			continue
		}
		if idle == 0 || other.idleSince.Before(q.views[oldest].idleSince) {
			oldest = name
		}
		idle, text = idle+1, text+len(name)
	}
	if idle > idleViews || text > idleText {
		delete(q.views, oldest)
	}
}

// arrived shows the views each band's new rows.
func (q *queue) arrived(bandEnds [bands]uint64, rows []store.Put) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for band, end := range bandEnds {
		if end > q.bandEnds[band] {
			// From the last end on, so that arrivals make one span.
			arrivals := span{positionOf(band, q.bandEnds[band]), positionOf(band, end)}
			q.show(arrivals)
			q.keepFresh(arrivals, rows)
			q.bandEnds[band] = end
		}
	}
	q.nudge()
}

// The methods below need q.mu.

// show has every view look at these rows again.
func (q *queue) show(s span) {
	for _, v := range q.views {
		v.unseen.add(s)
	}
}

// nudge wakes, for each view with something to look at, the consumer that has
// waited longest. That one nudges the next when it has taken its share.
func (q *queue) nudge() {
	if q.destination.halted.Load() {
		return
	}
	for _, v := range q.views {
		if len(v.unseen) > 0 && len(v.waiting) > 0 {
			await.Signal(v.waiting[0].wake)
		}
	}
}

func (v *view) stopWaiting(c *Consumer) {
	if i := slices.Index(v.waiting, c); i >= 0 {
		v.waiting = slices.Delete(v.waiting, i, i+1)
	}
}

func (v *view) wakeAll() {
	for _, c := range v.waiting {
		await.Signal(c.wake)
	}
}
