package metrics

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, pattern string) (text string) {
	paths, _ := filepath.Glob("../../../" + pattern)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text += string(content)
	}
	return text
}

func found(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	slices.Sort(all)
	return all
}

func TestTheRunbookAndTheMetricsHaveEveryStateAndReason(t *testing.T) {
	for _, kind := range []struct{ heading, source, goType, shown string }{
		{"Bridges and imported destinations", "internal/engine/*.go", "State", fmt.Sprint(slices.Sorted(slices.Values(bridgeStates)))},
		{"Queues and topics", "internal/control/api/*.go", "State", fmt.Sprint(slices.Sorted(slices.Values(destinationStates)))},
		{"Dead letters", "internal/store/deadletter/*.go", "Reason", ""},
	} {
		constants := found(`\w +`+kind.goType+` = "(.+)"`, read(t, kind.source))
		_, section, _ := strings.Cut(read(t, "docs/runbook.md"), "\n## "+kind.heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		if rows := found("(?m)^\\| `([a-z-]+)` \\| .+ \\| .+ \\|$", section); len(rows) == 0 || !slices.Equal(rows, constants) {
			t.Errorf("%s: the runbook has %v, and the code %v", kind.heading, rows, constants)
		}
		if kind.shown != "" && kind.shown != fmt.Sprint(constants) {
			t.Errorf("%s: the metrics have %v, and the code %v", kind.heading, kind.shown, constants)
		}
	}
}
