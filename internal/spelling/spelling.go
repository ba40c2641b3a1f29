// Package spelling helps with mistyped names.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Fold drops letter case, "-", "_" and spaces, which enumerations ignore.
func Fold(s string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(s))
}

// Suggest ends a message about a wrong name: with the known one that is close,
// or else with all of them.
func Suggest(wrong string, known []string) string {
	const longest = 100 // beyond this nothing is close, and comparing is slow
	best, distance := "", 2+len(wrong)/5
	for _, name := range known {
		if d := levenshtein.ComputeDistance(Fold(wrong[:min(len(wrong), longest)]), Fold(name)); d <= distance && d < len(name) {
			best, distance = name, d-1
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(known) == 0 {
		return "none is defined"
	}
	return "use one of " + strings.Join(known, ", ")
}
