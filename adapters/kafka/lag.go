package kafka

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// ownerPrefix begins the note on each offset that a source commits. The
	// journal's identity follows.
	ownerPrefix = "ferry store "
	reportEvery = time.Second
	// renewEvery keeps offsets far inside their retention, 7 days by default.
	renewEvery = time.Hour
	// lastWord is how long Close waits for the last report.
	lastWord = 700 * time.Millisecond
)

// stranger says in words if another store has committed to the link's group.
func (c *cluster) stranger(ctx context.Context, journal string) (string, error) {
	notes, err := c.notes(ctx, c.link.Subscription, c.layout.Load().partitions(), false)
	for _, note := range notes {
		if owner, ferrys := strings.CutPrefix(note, ownerPrefix); ferrys && owner != journal && err == nil {
			return fmt.Sprintf("another store has read topic %q as the group %q", c.topic, c.link.Subscription), nil
		}
	}
	return "", err
}

// lagReport commits acknowledged positions to the link's group, where lag tools
// look. Ferry never resumes from them.
type lagReport struct {
	*cluster
	note   string
	latest atomic.Pointer[[]int64]
	// told is what the group holds. All of it was committed at toldAt, or since.
	told              []int64
	toldAt            time.Time
	stopping, stopped chan struct{}
}

func newLagReport(c *cluster, journal string, next []int64) *lagReport {
	l := &lagReport{cluster: c, note: ownerPrefix + journal, stopping: make(chan struct{}), stopped: make(chan struct{})}
	l.latest.Store(&next)
	return l
}

func (l *lagReport) commit(ctx context.Context) error {
	next, renews := *l.latest.Load(), time.Since(l.toldAt) >= renewEvery
	// A topic without an id may have been re-created with fewer partitions, and a group refuses the others.
	next = next[:min(len(next), len(l.layout.Load().leaders))]
	var due []int32
	for p, offset := range next {
		if renews || p >= len(l.told) || offset != l.told[p] {
			due = append(due, int32(p))
		}
	}
	if err := l.commitOffsets(ctx, l.link.Subscription, l.note, due, func(p int32) int64 { return next[p] }); err != nil {
		return err
	}
	if l.told = next; renews {
		l.toldAt = time.Now()
	}
	return nil
}

func (l *lagReport) run() {
	defer close(l.stopped)
	var endWarning func()
	for last := false; !last; {
		select {
		case <-time.After(reportEvery):
		case <-l.stopping:
			last = true
		}
		// Other failures are the link's, which Receive and Check report.
		switch err := l.commit(l.life); {
		case err == nil && endWarning != nil:
			endWarning()
			endWarning = nil
		case codeOf(err) != 0 && remedyFor(err) == giveUp && endWarning == nil:
			endWarning = l.link.WarnWhile("lag tools cannot see this bridge's position: " + l.explain(err).Error())
		}
	}
}

func (l *lagReport) stop() {
	close(l.stopping)
	select {
	case <-l.stopped:
	case <-time.After(lastWord):
	}
}
