// Package spelling helps with mistyped names.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Fold drops letter case, "-", "_" and spaces, which enumerations ignore.
func Fold(s string) string { return separators.Replace(strings.ToLower(s)) }

// Suggest ends a message about a wrong name: with the known one that it likely stands
// for, or else with a list of them.
func Suggest(wrong string, known []string) string {
	const listed = 40 // more than any table of keys has; an instance may have thousands of bridges
	best := Synonym(wrong, known)
	if best == "" {
		best = closest(wrong, known)
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "none is defined"
	case len(known) > listed:
		return fmt.Sprintf("use one of %s, or of %d more", strings.Join(known[:listed], ", "), len(known)-listed)
	}
	return "use one of " + strings.Join(known, ", ")
}

// closest gives the name that wrong may be a slip of the hand for, or "". Two edits make
// almost any short word of another, so no more than a third of the letters may differ.
func closest(wrong string, known []string) (best string) {
	const longest = 100 // beyond this nothing is close, and comparing is slow
	wrong = Fold(wrong[:min(len(wrong), longest)])
	most := 2 + len(wrong)/5
	for _, name := range known {
		folded := Fold(name)
		d := levenshtein.ComputeDistance(wrong, folded)
		if d == 2 && slices.Equal(letters(wrong), letters(folded)) {
			d = 1 // two have changed places
		}
		if d <= most && 3*d <= max(len(wrong), len(folded)) {
			best, most = name, d-1
		}
	}
	return best
}

func letters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
