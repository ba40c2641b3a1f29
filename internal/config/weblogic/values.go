package weblogic

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/base/spelling"
	"github.com/ferry/ferry/qos"
)

// The most that Ferry's config takes.
const (
	maxBatch       = 10_000
	maxMessageSize = 256 << 20
	maxFlowSteps   = 1000
	maxMultiplier  = 100
	maxPriority    = 9
	maxDuration    = 100 * 365 * 24 * time.Hour
)

// integer is false if e is absent. A fault never quotes the value, which may be a
// password in the wrong place.
func (r *report) integer(e *element) (int64, bool) {
	if e == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(e.text, 10, 64)
	if err != nil {
		r.faults.add(e, "is not a whole number of at most 64 bits; write digits only, with no unit")
	}
	return n, err == nil
}

// limit is false also for WebLogic's ways to say "none".
func (r *report) limit(e *element) (int64, bool) {
	n, ok := r.integer(e)
	return n, ok && n >= 0 && n != math.MaxInt64
}

// within gives the nearest value that Ferry takes.
func (r *report) within(e *element, n, least, most int64) int64 {
	nearest := min(max(n, least), most)
	if nearest != n {
		r.note(e, "%d is outside what Ferry takes here, so it becomes %d", n, nearest)
	}
	return nearest
}

// count gives e's number, or the nearest that Ferry takes. It is false if e is absent.
func (r *report) count(e *element, least, most int64) (int64, bool) {
	n, ok := r.integer(e)
	if !ok {
		return 0, false
	}
	return r.within(e, n, least, most), true
}

func (r *report) setCount(k *keys, path string, e *element, least, most int64) {
	if n, given := r.count(e, least, most); given {
		k.set(path, number(n))
	}
}

// setSpan writes a number of units, of which Ferry needs at least least. It gives
// the duration, or zero if e is absent.
func (r *report) setSpan(k *keys, path string, e *element, unit time.Duration, least int64) time.Duration {
	n, given := r.count(e, least, int64(maxDuration/unit))
	if given {
		k.set(path, duration(time.Duration(n)*unit))
	}
	return time.Duration(n) * unit
}

// setOptionalSpan writes milliseconds that may be "none", and says whether it wrote any.
func (r *report) setOptionalSpan(k *keys, path string, e *element) bool {
	_, given := r.limit(e)
	if given {
		r.setSpan(k, path, e, time.Millisecond, 0)
	}
	return given
}

func (r *report) flag(e *element, otherwise bool) bool {
	if e == nil {
		return otherwise
	}
	switch strings.ToLower(e.text) {
	case "true", "1":
		return true
	case "false", "0":
		return false
	}
	r.faults.add(e, "is neither true nor false; write one of them")
	return otherwise
}

// choice is false if e is absent, or reported as none of the choices.
func choice[V any](r *report, e *element, choices map[string]V) (none V, _ bool) {
	if e == nil {
		return none, false
	}
	for name, v := range choices {
		if spelling.Fold(name) == spelling.Fold(e.text) {
			return v, true
		}
	}
	r.note(e, "the value is none of %s, so WebLogic's default holds", strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	return none, false
}

var levels = map[string]qos.Level{
	"Exactly-once": qos.ExactlyOnce, "Duplicate-okay": qos.DuplicateOkay, "At-least-once": qos.DuplicateOkay, "At-most-once": qos.AtMostOnce,
}

// follow gives the element that a reference names, and reports one that leads nowhere.
func (r *report) follow(reference *element, among index) *element {
	if reference == nil {
		return nil
	}
	found := among[reference.text]
	if found == nil {
		r.note(reference, "%.80q is not defined, so nothing of it is carried over", reference.text)
	}
	return found.use()
}

// delays writes the first and the longest delay between retries. Ferry needs them in that order.
func (r *report) delays(into *keys, firstKey string, first, longest *element, unit, usualFirst, usualLongest time.Duration) {
	least := cmp.Or(r.setSpan(into, firstKey, first, unit, 1), usualFirst)
	units, given := r.count(longest, 1, int64(maxDuration/unit))
	most := cmp.Or(time.Duration(units)*unit, usualLongest)
	if most < least {
		r.note(cmp.Or(longest, first), "the longest delay is below the first, so it becomes %s too", least)
		most, given = least, true
	}
	if group, _, _ := strings.Cut(firstKey, "."); given {
		into.set(group+".max", duration(most))
	}
}
