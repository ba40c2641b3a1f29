package rabbitmq

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/adapters"
)

// stamp is what a proof holds.
type stamp struct {
	mark adapters.Mark
	// turn is drawn for each of a target's connections. A refused message is sent
	// again with the same mark, and only the turn tells the two attempts apart.
	turn string
	// depth is the least that the queue holds with this message, or 0. See gauge.
	depth int64
}

func formatStamp(mark adapters.Mark, turn string) string { return mark.String() + "/" + turn }

func (s stamp) String() string {
	if s.depth == 0 {
		return formatStamp(s.mark, s.turn)
	}
	return s.mark.String() + "/" + s.turn + "/" + strconv.FormatInt(s.depth, 10)
}

// readStamp gives the zero mark for anything that is no stamp.
func readStamp(text string) (s stamp) {
	mark, rest, _ := strings.Cut(text, "/")
	turn, depth, _ := strings.Cut(rest, "/")
	s.mark, _ = adapters.ParseMark(mark)
	s.depth, _ = strconv.ParseInt(depth, 10, 64)
	s.turn = turn
	return s
}

// history is a target's State.
type history struct {
	// About is the place that the fields down to Routes are known of.
	About string `json:"about"`
	// Refused is set once a full queue has refused a message.
	Refused bool `json:"refused,omitempty"`
	// Crowded is set while the queue is near a limit at which it would refuse.
	Crowded bool `json:"crowded,omitempty"`
	// Unroutable is set once the exchange has returned a message.
	Unroutable bool `json:"unroutable,omitempty"`
	// Routes says, by the CRC-32 of a routing key, whether the exchange has always routed it.
	Routes map[uint32]bool `json:"routes,omitempty"`
	// Warned is a name in the store's format, which the first release set.
	Warned bool `json:"warned,omitempty"`

	// The rest is about the latest connection that could send.
	Turn string `json:"turn,omitempty"`
	// Found is the stamp that the broker held before it sent anything.
	Found string `json:"found,omitempty"`
	// Paced says that it sent a message only once the last was accepted.
	Paced bool `json:"paced,omitempty"`
	// Health is what it knew of itself when it failed.
	Health health `json:"health,omitempty"`
}

// about drops what was learnt of another place, or before the user's word on
// full queues changed.
func (h history) about(p place) history {
	if about := fmt.Sprint(p, " ", p.neverRejects); h.About != about {
		h.About, h.Refused, h.Crowded, h.Unroutable, h.Routes = about, false, false, false, nil
	}
	return h
}

// prove says what became of the unanswered items, given the stamp that the broker
// holds. A stamp shows how far messages were routed, not that they were accepted.
func (h history) prove(checkpoint adapters.Checkpoint, stamp string, rejects bool) adapters.Proof {
	held, turn := readStamp(stamp).mark, readStamp(stamp).turn
	items, proof := checkpoint.Unanswered, checkpoint.Through(held)
	if len(items) == 0 {
		return proof
	}
	found := readStamp(h.Found).mark
	latest := turn != "" && turn == h.Turn
	routed := 0
	switch {
	case stamp != "" && stamp == h.Found && held.Number >= checkpoint.Last.Number:
	case held == adapters.Mark{} && h.Found != "":
		return adapters.Proof{Doubt: "the proof that Ferry keeps on the broker is gone, or on a node that does not answer"}
	case latest && (held.Number >= items[0].Mark.Number || checkpoint.Last == found):
		// The stamp's own item may have been answered, and so be left out. If it
		// was sent again, its number may even be below the one found before.
		routed = countWhile(items, func(item adapters.Item) bool { return item.Mark.Number <= held.Number })
	case proof.Outcomes == nil:
		return proof
	default:
		routed = countWhile(proof.Outcomes, func(o adapters.Outcome) bool { return o == adapters.Accepted })
	}
	proof.Outcomes, proof.Doubt = slices.Repeat([]adapters.Outcome{adapters.TryLater}, len(items)), ""
	for i, item := range items[:routed] {
		followed := latest && h.Paced && item.Mark != held
		if proof.Outcomes[i] = adapters.Accepted; (rejects || h.Refused || h.Paced) && !followed {
			proof.Outcomes[i] = adapters.Unknown
			proof.Doubt = "a queue that refuses messages when it is full was offered these, and RabbitMQ's answer was lost"
		}
	}
	return proof
}

// doubtExpired corrects a witness's proof. A copy expires with its message, and
// the witness then falls back to an older one, as if neither that message nor
// those just before it had come.
func doubtExpired(proof *adapters.Proof, items []adapters.Item, now time.Time) {
	hidden := false
	for i, outcome := range slices.Backward(proof.Outcomes) {
		m := items[i].Message
		hidden = hidden || m != nil && !m.Expires.IsZero() && !m.Expires.After(now)
		if hidden && outcome == adapters.TryLater {
			proof.Outcomes[i] = adapters.Unknown
			proof.Doubt = "a message has expired since it was sent, and its copy in the witness queue would have gone with it"
		}
	}
}

func countWhile[T any](items []T, holds func(T) bool) int {
	for i, item := range items {
		if !holds(item) {
			return i
		}
	}
	return len(items)
}
