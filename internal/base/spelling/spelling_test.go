package spelling_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/base/spelling"
)

func TestACloseNameIsSuggestedAndOtherwiseAll(t *testing.T) {
	known := []string{"selector", "queues", "queue", "max_idle", "to"}
	const all = "use one of selector, queues, queue, max_idle, to"
	for wrong, want := range map[string]string{
		"selecter":                 `did you mean "selector"?`,
		"qeue":                     `did you mean "queue"?`,
		"Max-Idle":                 `did you mean "max_idle"?`,
		"xy":                       all,
		"":                         all,
		"banana":                   all,
		strings.Repeat("e", 1<<20): all,
		strings.Repeat("e", 600):   all,
	} {
		if got := spelling.Suggest(wrong, known); got != want {
			t.Errorf("%.20q: got %s, want %s", wrong, got, want)
		}
	}
	if got := spelling.Suggest("x", slices.Repeat([]string{"orders"}, 5000)); !strings.HasSuffix(got, "orders, or of 4960 more") {
		t.Errorf("with many names: %.400s", got)
	}
	if got := spelling.Suggest("x", nil); got != "none is defined" {
		t.Errorf("with no names: %s", got)
	}
}

func TestFoldDropsCaseAndSeparators(t *testing.T) {
	if got := spelling.Fold("At-Most_ Once"); got != "atmostonce" {
		t.Errorf("got %q", got)
	}
}

func TestAnotherWordIsNotTakenForASlipOfTheHand(t *testing.T) {
	known := []string{"source", "target", "qos", "ttl", "notes", "body"}
	for wrong, want := range map[string]string{
		"to": `"target"`, "From": `"source"`, "description": `"notes"`, "payload": `"body"`,
		"qso": `"qos"`, "bdoy": `"body"`, "tll": `"ttl"`, "taregt": `"target"`,
		"on": "use one of", "tls": "use one of", "host": "use one of", "mode": "use one of",
	} {
		if got := spelling.Suggest(wrong, known); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", wrong, got, want)
		}
	}
}
