package engine

import (
	"fmt"
	"time"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/engine/journal"
	"github.com/ferry/ferry/internal/store/deadletter"
)

// filter divides entries into those to send, with the form in which they go, and
// those that end here.
func (h *handOver) filter(entries []*journal.Entry) (wanted []*journal.Entry, outgoing []adapters.Item, unwanted []journal.Verdict) {
	now, damaged := time.Now(), 0
	// The journal's messages stay as they are, in case they must be sent again.
	copies := make([]message.Message, len(entries))
	wanted, outgoing = entries[:0], make([]adapters.Item, 0, len(entries))
	for i, e := range entries {
		copies[i] = *e.Message
		if verdict, ends := h.screen(e, &copies[i], now); ends {
			unwanted = append(unwanted, verdict)
		} else {
			wanted, outgoing = append(wanted, e), append(outgoing, adapters.Item{Mark: e.Mark, Message: &copies[i]})
		}
		if e.Damaged {
			damaged++
		}
	}
	if damaged > 0 {
		h.lane.warn(h.journal, fmt.Sprintf("%d stored messages are damaged and cannot be read; they are dead letters with the reason damaged", damaged))
	}
	return wanted, outgoing, unwanted
}

// screen gives the verdict on an entry that ends here, or else readies m, its
// copy, for the target.
func (h *handOver) screen(e *journal.Entry, m *message.Message, now time.Time) (verdict journal.Verdict, ends bool) {
	config := &h.lane.config
	crossed, everCrossed := crossings(m.Hops)
	flaw, detail := adapters.TakeFlaw(m)
	unmatched := config.Unmatched == DeadLetter && !h.lane.selector.Matches(m)
	var unfit error
	if !e.Damaged && flaw == "" && !unmatched {
		unfit = h.reshapers.apply(e, m)
	}
	looped := !config.hasRoutes() && h.waypoint.depart(m) // each route ends the trail by itself
	switch {
	case e.Damaged:
		return dead(e, deadletter.Damaged, "its bytes have changed in the store"), true
	case flaw != "":
		return dead(e, deadletter.Reason(flaw), detail), true
	case looped:
		return journal.Verdict{Entry: e, Fate: journal.Looped}, true
	case unmatched:
		return dead(e, deadletter.Unmatched, unmatchedDetail), true
	case unfit != nil:
		return dead(e, deadletter.Transform, unfit.Error()), true
	case !config.hasRoutes() || anyWants(h.lane.branches, m):
	case config.Unmatched == Drop:
		return journal.Verdict{Entry: e, Fate: journal.Filtered}, true
	default:
		return dead(e, deadletter.Unmatched, unroutedDetail), true
	}
	// Only now, since expiry may send the message somewhere else.
	if verdict, expired := h.lane.expire(h.journal, e, m.Expires, now); expired {
		return verdict, true
	}
	switch {
	case crossed >= config.MaxHops:
		return dead(e, deadletter.MaxHops, fmt.Sprintf("it has crossed %d bridges; break the loop, or raise max_hops", crossed)), true
	case everCrossed >= maxCrossings:
		return dead(e, deadletter.MaxHops, fmt.Sprintf("it has crossed %d bridges unchanged; a broker or an application routes it back to a source", everCrossed)), true
	}
	if !m.Expires.After(now) && !config.keepsExpiry() {
		m.Expires = time.Time{} // it is forwarded all the same, so the target must not drop it
	}
	config.mapReplyTo(m)
	if err := h.target.Screen(m); err != nil {
		return dead(e, deadletter.Refused, err.Error()), true
	}
	return journal.Verdict{}, false
}

const unmatchedDetail = "the selector does not match it"

func (c *Config) mapReplyTo(m *message.Message) {
	if m.ReplyTo != "" && c.ReplyTo != "" {
		m.ReplyTo = c.ReplyTo
	}
}
