package cluster

import (
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/schema"
)

// sweep removes the assignments of what is no longer defined, and holds nothing. One that has
// made dead letters stays, since it keeps their count.
func (w *worker) sweep(v *view) (changed bool, err error) {
	period := 5 * w.beat()
	if time.Since(w.swept) < period {
		return false, nil
	}
	w.swept = time.Now()
	gone := map[assignment.Name]bool{}
	for name, t := range w.held() {
		var done bool
		bridge, isBridge := name.Bridge()
		switch part, isPart := name.Part(); {
		case err != nil, v.ruleOf(name).defined:
		case isBridge && !w.db.HasLetters(bridge):
			done, err = w.database.Reshape([]string{string(name)}, nil, keysOfBridge(bridge), nil)
		case isPart && time.Since(t.since) < period: // the send that has made it may still be on its way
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
	keys := []store.Range{store.Only(schema.Roster + name), store.Prefix(schema.Row + name + "/"), store.Only(schema.Suspects + name)}
	if schema.Reserved(name) != "" {
		return keys
	}
	return append(keys, store.Prefix(schema.Roster+name+schema.Route), store.Prefix(schema.Row+name+schema.Route))
}

func (w *worker) sweepParts(parts []queues.Destination) (done bool, err error) {
	var empty, discard []store.Range
	for _, part := range parts {
		keys := partKeys{assignment: assignment.Of(part)}
		if idle, _ := ask(w.working, w.Member, place{keys.assignment, part}, idleCall{}); !idle { // or may not be
			return false, nil
		}
		// Timers remove idempotency keys, which are not among its own.
		empty = append(append(empty, contentsOf(part)...), keys.storedRange(store.Prefix(schema.Timer)))
		empty, discard = append(empty, keysOfBridge(schema.Imported+part.Name)...), append(discard, store.Prefix(keys.assignment.Key("")))
	}
	return w.database.Reshape(assignmentsOf(parts), nil, empty, discard)
}
