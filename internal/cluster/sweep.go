package cluster

import (
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/imported"
	"github.com/ferry/ferry/internal/journal"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/roster"
	"github.com/ferry/ferry/internal/store"
)

// sweep removes the posts of what is no longer defined, and holds nothing. One that has
// made dead letters stays, since it keeps their count.
func (w *worker) sweep(v *view) (changed bool, err error) {
	if time.Since(w.swept) < 5*w.beat() {
		return false, nil
	}
	w.swept = time.Now()
	gone := map[post.Name]bool{}
	for name := range w.held() {
		var done bool
		bridge, isBridge := name.Bridge()
		switch part, isPart := name.Part(); {
		case err != nil, v.ruleOf(name).defined:
		case isBridge && !w.db.HasLetters(bridge):
			done, err = w.database.Reshape([]string{string(name)}, nil, keysOfBridge(bridge), nil)
		case isPart && indexOf(part) <= 1:
			done, err = w.sweepParts(v.parts[wholeOf(part)])
		}
		if done {
			gone[name] = true
		}
	}
	if len(gone) == 0 {
		return false, err
	}
	return true, w.giveUp(gone, nil)
}

func keysOfBridge(name string) []store.Range {
	return []store.Range{roster.Record(name), journal.Rows(name), journal.Suspects(name)}
}

func (w *worker) sweepParts(parts []broker.Destination) (done bool, err error) {
	var empty, discard []store.Range
	for _, part := range parts {
		keys := partKeys{post: post.Of(part)}
		if _, err := w.ask(w.working, place{keys.post, part}, Request{Op: "idle"}); err != nil {
			return false, nil //nolint:nilerr // it is in use, or may be
		}
		// Timers remove idempotency keys, which are not among its own.
		empty = append(append(empty, contentsOf(part)...), keys.storedRange(store.Prefix("timer/")))
		empty, discard = append(empty, keysOfBridge(imported.Prefix+part.Name)...), append(discard, store.Prefix(keys.post.Key("")))
	}
	return w.database.Reshape(postsOf(parts), nil, empty, discard)
}
