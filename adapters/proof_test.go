package adapters_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
)

func TestAMarkSurvivesItsOwnString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[adapters.Mark]().Draw(t, "mark")
		if got, err := adapters.ParseMark(want.String()); got != want || err != nil {
			t.Fatalf("%v came back as %v, %v", want, got, err)
		}
	})
}

func TestOtherTextIsNoMark(t *testing.T) {
	for _, text := range []string{"", "12", "a.", ".1", "a.b", "a.1.2", "a.-1", " a.1", "a.18446744073709551616"} {
		_, err := adapters.ParseMark(text)
		wantError(t, err, "not one of Ferry's marks")
	}
}

func mark(number uint64) adapters.Mark { return adapters.Mark{Run: 7, Number: number} }

func TestThroughFindsExactlyWhatLanded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c adapters.Checkpoint
		number := rapid.Uint64Max(5).Draw(t, "last")
		if number > 0 {
			c.Last = mark(number)
		}
		for _, step := range rapid.SliceOf(rapid.Uint64Range(1, 3)).Draw(t, "steps") {
			number += step
			c.Unanswered = append(c.Unanswered, adapters.Item{Mark: mark(number)})
		}
		held, landed := c.Last, rapid.IntRange(0, len(c.Unanswered)).Draw(t, "landed")
		want := slices.Repeat([]adapters.Outcome{adapters.TryLater}, len(c.Unanswered))
		for i := range landed {
			held, want[i] = c.Unanswered[i].Mark, adapters.Accepted
		}
		proof := c.Through(held)
		if !slices.Equal(proof.Outcomes, want) || proof.Doubt != "" {
			t.Fatalf("want %v, got %+v", want, proof)
		}
		if shown := slices.Equal(proof.Marks, []adapters.Mark{held}); shown != (held.Number > 0) {
			t.Fatalf("the broker holds %v, and the proof shows %v", held, proof.Marks)
		}
	})
}

func TestThroughNeverGuesses(t *testing.T) {
	for name, c := range map[string]struct{ last, held adapters.Mark }{
		"the proof is gone":                 {mark(5), adapters.Mark{}},
		"it has fallen back":                {mark(5), mark(4)},
		"it is ahead":                       {mark(5), mark(11)},
		"it is in a hole":                   {mark(5), mark(9)},
		"another run has an item's number":  {mark(5), adapters.Mark{Run: 8, Number: 8}},
		"another run has the last number":   {mark(5), adapters.Mark{Run: 8, Number: 5}},
		"it stood there before the sending": {mark(8), mark(8)},
	} {
		checkpoint := adapters.Checkpoint{Last: c.last, Unanswered: []adapters.Item{{Mark: mark(8)}, {Mark: mark(10)}}}
		if proof := checkpoint.Through(c.held); proof.Doubt == "" || len(proof.Outcomes) > 0 {
			t.Errorf("%s: want a doubt, got %+v", name, proof)
		}
	}
}

func TestAProofLeftByARefusedItemRaisesNoDoubt(t *testing.T) {
	c := adapters.Checkpoint{Last: mark(5), Unanswered: []adapters.Item{{Mark: mark(8)}}}
	if proof := c.Through(mark(6)); !slices.Equal(proof.Outcomes, []adapters.Outcome{adapters.TryLater}) {
		t.Errorf("got %+v", proof)
	}
}

func TestAVanishedProofRaisesNoDoubtWhenAllIsAnswered(t *testing.T) {
	if proof := (adapters.Checkpoint{Last: mark(5)}).Through(adapters.Mark{}); proof.Doubt != "" {
		t.Error(proof.Doubt)
	}
}
