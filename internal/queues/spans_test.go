package queues

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSpansAreASetOfPositions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set spans
		var want [40]bool
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			from := rapid.IntRange(0, 35).Draw(t, "from")
			to, adding := from+rapid.IntRange(1, 4).Draw(t, "length"), rapid.Bool().Draw(t, "adding")
			if s := (span{position(from), position(to)}); adding {
				set.add(s)
			} else {
				set.remove(s)
			}
			for p := from; p < to; p++ {
				want[p] = adding
			}
		}
		for p, in := range want {
			if set.has(position(p)) != in {
				t.Fatalf("%v: has(%d) is not %v", set, p, in)
			}
		}
		for i := 1; i < len(set); i++ {
			if set[i-1].to >= set[i].from {
				t.Fatalf("%v: spans touch", set)
			}
		}
	})
}

func TestSpansPastTheirBoundForgetNothing(t *testing.T) {
	var set spans
	for p := range position(4 * maxSpans) {
		set.add(only(p * p * 2))
	}
	for p := range position(4 * maxSpans) {
		if !set.has(p*p*2) || len(set) > maxSpans {
			t.Fatalf("%d spans, and has(%d) is %v", len(set), p*p*2, set.has(p*p*2))
		}
	}
}
