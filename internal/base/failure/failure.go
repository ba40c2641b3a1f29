// Package failure makes errors that are of a kind, for errors.Is, and do not repeat it in their text.
package failure

import (
	"errors"
	"fmt"
	"slices"
)

type ofKind struct {
	kind error
	text string
}

func (e ofKind) Error() string { return e.text }
func (e ofKind) Unwrap() error { return e.kind }

// Of makes an error of this kind.
func Of(kind error, format string, args ...any) error {
	return ofKind{kind, fmt.Sprintf(format, args...)}
}

// ErrBrief is the kind of a failure that is soon over, so that a retry need not wait long.
var ErrBrief = errors.New("try again soon")

// Kinds are the errors that keep their identity on the way to another process. The first is nil.
type Kinds []error

// Flatten gives the index of the first kind that err is of, and its text. That of nil is empty.
func (k Kinds) Flatten(err error) (kind int, text string) {
	if err == nil {
		return 0, ""
	}
	return max(0, slices.IndexFunc(k, func(kind error) bool { return errors.Is(err, kind) })), err.Error()
}

// Restore undoes Flatten.
func (k Kinds) Restore(kind int, text string) error {
	if text == "" {
		return nil
	}
	if kind >= len(k) { // from a newer Ferry
		kind = 0
	}
	return ofKind{k[kind], text}
}
