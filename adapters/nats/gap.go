package nats

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// gapWarning reports that the messages after one sequence and through another
// were removed unread. None of them was stored before since.
func gapWarning(p place, info *jetstream.StreamInfo, after, through uint64, since time.Time) string {
	switch config := info.Config; {
	case !p.narrows(config):
		return fmt.Sprintf("a gap of %d messages: stream %q removed %d to %d before Ferry read them",
			through-after, config.Name, after+1, through)
	case config.Retention == jetstream.LimitsPolicy || limitsMayHaveStruck(info, after, since):
		return fmt.Sprintf("a gap of up to %d messages: stream %q removed %d to %d before Ferry read them, and any of them may have matched %q",
			through-after, config.Name, after+1, through, p.subject)
	}
	// Such a stream removes other subjects as their own consumers take them.
	return ""
}

// limitsMayHaveStruck is false where no limit can have removed a message that came after this one.
func limitsMayHaveStruck(info *jetstream.StreamInfo, after uint64, since time.Time) bool {
	config, state := info.Config, info.State
	tooMany := config.MaxMsgs > 0 && state.LastSeq-after > uint64(config.MaxMsgs)
	// What is gone has no size to ask for, so half full has to serve.
	tooLarge := config.MaxBytes > 0 && state.Bytes > uint64(config.MaxBytes)/2
	return config.Discard == jetstream.DiscardOld && (tooMany || tooLarge) || config.MaxAge > 0 && info.TimeStamp.Sub(since) > config.MaxAge
}

// reportGap warns of the part of a hole that the stream has made. Unless the stream thins
// itself out, a hole inside it is a message that was deleted on purpose.
func (r *reader) reportGap(info *jetstream.StreamInfo, after, through uint64) {
	r.mu.Lock()
	since := r.from.Newest.Time
	if inside := max(after, max(info.State.FirstSeq, 1)-1, r.history); inside < through && !r.narrow && thinsOut(info.Config) {
		r.thinned += through - inside
	}
	r.mu.Unlock()
	if first := info.State.FirstSeq; first > after+1 {
		if warning := gapWarning(r.on.place, info, after, min(through, first-1), since); warning != "" {
			r.on.link.Warn(warning)
		}
	}
}

// reportThinned gives one warning for all the holes in a delivery. It needs r.mu.
func (r *reader) reportThinned() {
	if r.thinned > 0 {
		r.on.link.Warn(fmt.Sprintf("a gap of %d messages: stream %q replaced them with newer ones, or they expired, before Ferry read them",
			r.thinned, r.on.config.Name))
		r.thinned = 0
	}
}

// skipToEnd moves the position to the end of a stream that holds nothing after seen for the
// filter. The removal of other subjects would look like a gap later, and a real one shows now.
func (r *reader) skipToEnd(seen uint64, info *jetstream.StreamInfo) {
	r.mu.Lock()
	unmoved, suspect := r.seen == seen, !r.narrow || r.pull.paused()
	r.mu.Unlock()
	if !unmoved {
		return
	}
	if suspect {
		r.reportGap(info, seen, info.State.LastSeq)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == seen {
		r.seen, r.pull.afterPause = info.State.LastSeq, false
		if last := lastStamp(info.State); last.Sequence != 0 {
			r.from.Newest = last
		}
	}
}
