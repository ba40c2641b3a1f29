package adapters

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ferry/ferry/qos"
)

// Mark identifies a place in a journal. The zero value is none.
type Mark struct {
	// Run is drawn at random whenever the journal is opened, so that a copied
	// or restored store never gives a new message an old mark.
	Run uint64
	// Number rises with each message.
	Number uint64
}

// Origin is the mark that an end stores on a broker that has none, before it first
// sends. Without it, a proof that was lost would look like one that was never made.
func Origin() Mark { return Mark{Run: 1} }

// String gives the mark in the form that ParseMark reads.
func (m Mark) String() string {
	return strconv.FormatUint(m.Run, 36) + "." + strconv.FormatUint(m.Number, 10)
}

// ParseMark reads what Mark.String wrote.
func ParseMark(s string) (Mark, error) {
	runText, numberText, _ := strings.Cut(s, ".")
	run, runErr := strconv.ParseUint(runText, 36, 64)
	number, numberErr := strconv.ParseUint(numberText, 10, 64)
	if runErr != nil || numberErr != nil {
		return Mark{}, fmt.Errorf("%.40q is not one of Ferry's marks", s)
	}
	return Mark{Run: run, Number: number}, nil
}

// Checkpoint is what the journal knows of one end when that end is opened.
type Checkpoint struct {
	// Level is what this hop must keep. Below ExactlyOnce an end takes no lock,
	// writes no marks and proves nothing.
	Level qos.Level
	// Journal identifies the store's journal. A copy of the store shares it.
	Journal string
	// Last is the mark that the broker holds if nothing unanswered took effect.
	Last Mark
	// Unanswered are the items sent, or for a TwoPhase source the acks made
	// (which have no Message), whose outcome is unknown, in order.
	Unanswered []Item
	// State is the adapter's own, or nil at first. A source's may have been
	// written for another endpoint of the same scheme.
	State []byte
	// TakeOver is the operator's word that this store now owns the link,
	// whatever another has left on the broker.
	TakeOver bool
}

// Proof is what a broker shows of a link's past.
type Proof struct {
	// Outcomes has one entry for each unanswered item: Accepted if it took
	// effect, TryLater if it did not and now never can. Any other, and any that
	// is missing, is in doubt.
	Outcomes []Outcome
	// Doubt says why some are in doubt.
	Doubt string
	// Marks are the link's marks that were found on the broker, at least the
	// newest of each run, with the newest of all last. By them the engine
	// notices that another store has used the link.
	Marks []Mark
	// Routed is set where a mark shows only that its message was offered, and so
	// may be that of one which is to be sent again.
	Routed bool
	// Undoable is how many of a TwoPhase source's last acks a crash of its broker can undo.
	// The engine then keeps those messages from being forwarded twice.
	Undoable int
	// Crashed is a sign of such a crash since the last connection. The source must give
	// it at each Recover until a Receive has followed one.
	Crashed bool
	// Stranger is any other sign of another store, in words. The end must then
	// have changed nothing. It stays empty after TakeOver.
	Stranger string
	// State replaces the stored one, before anything is sent or taken and only
	// once nothing is in doubt. Nil keeps it.
	State []byte
}

// Through is the proof of a broker that holds one mark, that of the last item
// that took effect. held is zero if it has none.
func (c Checkpoint) Through(held Mark) Proof {
	var proof Proof
	if held != (Mark{}) {
		proof.Marks = []Mark{held}
	}
	if len(c.Unanswered) == 0 {
		return proof
	}
	landed := 1 + slices.IndexFunc(c.Unanswered, func(item Item) bool { return item.Mark == held })
	switch {
	case landed > 0 && held == c.Last:
		proof.Doubt = "the broker's proof was the same before these messages were sent again"
		return proof
	case landed > 0, held == c.Last:
	case held == Mark{}:
		proof.Doubt = "the proof that Ferry keeps on the broker is gone"
		return proof
	case held.Number <= c.Last.Number || held.Number >= c.Unanswered[0].Mark.Number:
		proof.Doubt = fmt.Sprintf("the broker's proof stands at message %d, which does not fit the journal's %d",
			held.Number, c.Last.Number)
		return proof
	}
	proof.Outcomes = slices.Repeat([]Outcome{TryLater}, len(c.Unanswered))
	for i := range landed {
		proof.Outcomes[i] = Accepted
	}
	return proof
}
