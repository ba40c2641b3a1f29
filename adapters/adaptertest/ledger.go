package adaptertest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ferry/ferry/qos"
)

// ledger compares the bodies that went in with those that came out.
type ledger struct {
	prefix         string
	given, arrived []string
	// excused were in doubt and skipped, so they may be missing.
	excused map[string]bool
	// unordered is set where the end has warned of a break in order.
	unordered bool
}

// give makes n new bodies.
func (l *ledger) give(n int) []string {
	for range n {
		l.given = append(l.given, l.prefix+strconv.Itoa(len(l.given)+1))
	}
	return slices.Clone(l.given[len(l.given)-n:])
}

// missing gives the first body that is lost so far, or "".
func (l *ledger) missing() string {
	for _, body := range l.given {
		if !l.excused[body] && !slices.Contains(l.arrived, body) {
			return body
		}
	}
	return ""
}

// fault says how the level was broken, or gives "".
func (l *ledger) fault(level qos.Level) string {
	latest := -1
	for i, body := range l.arrived {
		place := slices.Index(l.given, body)
		switch {
		case place < 0:
			return fmt.Sprintf("%.20q arrived and should not have", body)
		case level != qos.DuplicateOkay && slices.Contains(l.arrived[:i], body):
			return fmt.Sprintf("%.20q arrived twice", body)
		case level == qos.ExactlyOnce && place < latest && !l.unordered:
			return fmt.Sprintf("%.20q arrived after %.20q", body, l.given[latest])
		}
		latest = max(latest, place)
	}
	if body := l.missing(); body != "" && level != qos.AtMostOnce {
		return fmt.Sprintf("%.20q is lost", body)
	}
	return ""
}
