// Package qos names the delivery guarantees, and works out which one two
// endpoints can keep between them. It does no I/O.
package qos

import (
	"fmt"
	"strings"
)

// Level is a delivery guarantee. The zero value is the strongest.
type Level int

// The levels, strongest first.
const (
	// ExactlyOnce neither loses nor repeats a message.
	ExactlyOnce Level = iota
	// DuplicateOkay loses nothing, and may repeat messages after a failure.
	DuplicateOkay
	// AtMostOnce repeats nothing, and may lose messages in a failure.
	AtMostOnce
)

// String gives the level's name, as the config file spells it.
func (l Level) String() string {
	switch l {
	case ExactlyOnce:
		return "exactly-once"
	case DuplicateOkay:
		return "duplicate-okay"
	case AtMostOnce:
		return "at-most-once"
	}
	return fmt.Sprintf("level %d", int(l))
}

// MarshalText gives the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name. It ignores letter case, "-", "_" and
// spaces, so that WebLogic's spellings work.
func (l *Level) UnmarshalText(text []byte) error {
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(string(text))) {
	case "exactlyonce":
		*l = ExactlyOnce
	case "duplicateokay", "atleastonce":
		*l = DuplicateOkay
	case "atmostonce":
		*l = AtMostOnce
	default:
		return fmt.Errorf("%q is not a level; use exactly-once, duplicate-okay or at-most-once", text)
	}
	return nil
}
