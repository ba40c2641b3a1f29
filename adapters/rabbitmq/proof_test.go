package rabbitmq

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
)

// The model is a queue that may refuse any message, whose witness moves on all the
// same, and a sender that may crash at any point.
func TestProofNeverLosesOrRepeatsAtAQueueThatRefuses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rejects := rapid.Bool().Draw(t, "rejects_when_full")
		var waiting []adapters.Item
		for n := range uint64(8) {
			waiting = append(waiting, adapters.Item{Mark: adapters.Mark{Run: 1, Number: 2*n + 1}})
		}
		var checkpoint adapters.Checkpoint
		var stored history
		var witness string
		landed := map[adapters.Mark]bool{}

		for turn := 0; turn < 8 && len(waiting) > 0; turn++ {
			stored.Turn, stored.Found, stored.Paced = fmt.Sprint("t", turn), witness, rejects || stored.Refused
			routed := rapid.IntRange(0, len(waiting)).Draw(t, "routed")
			answered := rapid.IntRange(0, routed).Draw(t, "answered")
			for i := 0; i < routed; i++ {
				mark := waiting[i].Mark
				witness = formatStamp(mark, stored.Turn)
				// A first refusal that goes unheard is a stated limit.
				mayRefuse := rejects || stored.Refused || i < answered
				if landed[mark] = !mayRefuse || rapid.Bool().Draw(t, "room"); !landed[mark] && stored.Paced {
					routed, answered = i+1, min(answered, i+1)
				}
				if i < answered && landed[mark] {
					checkpoint.Last = mark
				}
				stored.Refused = stored.Refused || i < answered && !landed[mark]
			}

			checkpoint.Unanswered = waiting[answered:]
			proof, doubts := stored.prove(checkpoint, witness, rejects), 0
			for i, item := range checkpoint.Unanswered {
				switch {
				case i >= len(proof.Outcomes) || proof.Outcomes[i] == adapters.Unknown:
					doubts++
				case (proof.Outcomes[i] == adapters.Accepted) != landed[item.Mark]:
					t.Fatalf("item %d is proven %s", item.Mark.Number, spell(proof.Outcomes[i:i+1]))
				}
			}
			if doubts > 0 && (proof.Doubt == "" || !rejects && !stored.Refused) || doubts > 1 && stored.Paced {
				t.Fatalf("%d are in doubt: %+v", doubts, proof)
			}
			checkpoint.Last = readStamp(witness).mark
			waiting = slices.DeleteFunc(waiting, func(item adapters.Item) bool { return landed[item.Mark] })
		}
	})
}

func TestRefusalIsForgottenWhenTheTargetChanges(t *testing.T) {
	h := history{}.about(place{queue: "a"})
	h.Refused = true
	if !h.about(place{queue: "a", create: true}).Refused {
		t.Error("the same queue is taken for another")
	}
	if h.about(place{queue: "b"}).Refused || h.about(place{queue: "a", neverRejects: true}).Refused {
		t.Error("a refusal outlives a change of queue, or rejects_when_full=false")
	}
}
