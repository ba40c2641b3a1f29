// Package effect keeps an operation from touching messages that its operator has not seen.
//
// An operation that discards, strands or repeats messages works out a Finding, and passes
// it through a Gate just before it acts. A dry run stops there, and gives a token of the
// finding. With that token the gate later lets the operation through only if it would
// affect nothing else.
package effect

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/dustin/go-humanize/english"

	"github.com/ferry/ferry/internal/base/failure"
)

// Effect is what an operation would do. It answers a dry run.
type Effect struct {
	// Count is how many messages it would discard, move, strand or send again.
	Count int64 `json:"count"`
	// Uncounted is set if there are more, which Ferry cannot count.
	Uncounted bool `json:"uncounted"`
	// Warnings are whole sentences on what the count does not show.
	Warnings []string `json:"warnings"`
	// Expect is the token that holds the operation to this.
	Expect string `json:"expect"`
}

// IsNone is true if no message is affected.
func (e Effect) IsNone() bool { return e.Count == 0 && !e.Uncounted && len(e.Warnings) == 0 }

// Warn adds a sentence.
func (e *Effect) Warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}

// Finding is an Effect, with what tells its messages from others.
type Finding struct {
	Effect
	// Bounds is for an operation that can leave later arrivals alone.
	Bounds Bounds
	// State is for one that cannot. It must differ if other messages are affected.
	State string
	// MayGrow lets Count exceed what was shown, where the messages are not destroyed.
	MayGrow bool
}

// Bounds end the messages that were counted. The zero value has no end.
type Bounds struct {
	Queues Extent `json:"queues,omitempty"`
	// Letter is the id before which the dead letters lie.
	Letter string `json:"letter,omitempty"`
}

// Extent has the number of the last arrival in each of some queues, by the queue's id.
type Extent map[string]uint64

// Tally counts messages in queues.
type Tally struct {
	Messages, InFlight int64
	Extent             Extent
}

// Add takes in the tally of other queues.
func (t *Tally) Add(other Tally) {
	t.Messages, t.InFlight = t.Messages+other.Messages, t.InFlight+other.InFlight
	if t.Extent == nil {
		t.Extent = Extent{}
	}
	maps.Copy(t.Extent, other.Extent)
}

// The ways in which a gate stops an operation.
var (
	ErrChanged = errors.New("it would affect what was not shown")
	ErrToken   = errors.New("expect must be the token from a dry run of this very operation, with the same parameters")
)

// DryRun is the error with which a gate ends a dry run.
type DryRun struct{ Effect }

func (*DryRun) Error() string { return "it is a dry run" }

// token is what a later request needs to know of a Finding.
type token struct {
	Operation string `json:"operation"`
	Count     int64  `json:"count"`
	Uncounted bool   `json:"uncounted,omitempty"`
	State     string `json:"state"`
	Bounds
}

// Gate is for one request. The zero value lets everything through.
type Gate struct {
	operation string
	dryRun    bool
	shown     *token
}

// Terms are what an operator asks of a gate.
type Terms struct {
	// Operation is any text that names the operation with its parameters.
	Operation string
	DryRun    bool
	// Expect is a dry run's token, or empty.
	Expect string
}

// NewGate refuses a token that is not the operation's.
func NewGate(terms Terms) (*Gate, error) {
	g := &Gate{operation: digest(terms.Operation), dryRun: terms.DryRun}
	if terms.Expect == "" {
		return g, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(terms.Expect)
	if g.shown = new(token); err != nil || json.Unmarshal(text, g.shown) != nil || g.shown.Operation != g.operation {
		return nil, ErrToken
	}
	return g, nil
}

// IsOpen is true if Pass would let any finding through, so that none need be worked out.
func (g *Gate) IsOpen() bool { return !g.dryRun && g.shown == nil }

// Trial gives the gate of a dry run whose token nobody needs.
func Trial() *Gate { return &Gate{dryRun: true} }

// Bounds are those that the operation must keep to, in its count too.
func (g *Gate) Bounds() Bounds {
	if g.shown == nil {
		return Bounds{}
	}
	return g.shown.Bounds
}

// Pass says whether the operation may go ahead. It does no I/O, so a lock may be held.
func (g *Gate) Pass(f Finding) error {
	now := token{Operation: g.operation, Count: f.Count, Uncounted: f.Uncounted, State: digest(f.State), Bounds: f.Bounds}
	switch shown := g.shown; {
	case shown == nil, f.IsNone():
	case now.Count > shown.Count && !f.MayGrow:
		return Changed("it would now affect %s, and the dry run showed %d", english.Plural(int(now.Count), "message", ""), shown.Count)
	case now.State != shown.State, now.Uncounted && !shown.Uncounted:
		return Changed("it would now affect other messages than the dry run showed")
	}
	if !g.dryRun {
		return nil
	}
	text, _ := json.Marshal(now) // text and numbers always encode
	return &DryRun{Effect{f.Count, f.Uncounted, append([]string{}, f.Warnings...), base64.RawURLEncoding.EncodeToString(text)}}
}

// Changed makes an ErrChanged.
func Changed(format string, args ...any) error {
	return failure.Of(ErrChanged, "nothing was done, since %s; look again, and repeat it", fmt.Sprintf(format, args...))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}
