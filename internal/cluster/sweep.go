package cluster

import (
	"time"

	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/roster"
	"github.com/ferry/ferry/internal/store"
)

// sweep removes the posts of what has been deleted. One that has made dead letters stays,
// since it keeps their count. So do the parts of a distributed destination, which could
// only go together.
func (w *worker) sweep(v *view) (changed bool, err error) {
	if time.Since(w.swept) < 5*w.beat() {
		return false, nil
	}
	w.swept = time.Now()
	gone := map[post.Name]bool{}
	for name, t := range w.held() {
		var empty, discard []store.Range
		bridge, isBridge := name.Bridge()
		part, isPart := name.Part()
		switch {
		case v.ruleOf(name).defined, !isBridge && !isPart:
			continue
		case isPart && (indexOf(part) > 0 || len(t.part.Statuses()) > 0 || w.db.HasLetters(string(name))):
			continue
		case isPart:
			// Its timers remove idempotency keys.
			for _, prefix := range []string{"destination/", "queue/", "timer/"} {
				empty = append(empty, t.part.keys.storedRange(store.Prefix(prefix)))
			}
			bridge, discard = imported.Prefix+part.Name, []store.Range{store.Prefix(name.Key(""))}
		}
		if w.db.HasLetters(bridge) {
			continue
		}
		empty = append(empty, roster.Record(bridge), journal.Rows(bridge), journal.Suspects(bridge))
		var done bool
		if done, err = w.database.Reshape([]string{string(name)}, nil, empty, discard); err != nil {
			break
		} else if done {
			gone[name] = true
		}
	}
	if len(gone) == 0 {
		return false, err
	}
	return true, w.giveUp(gone, nil)
}
