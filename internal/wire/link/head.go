package link

import (
	"errors"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/qos"
)

// Request is the head of a call. Each call reads only its own fields.
type Request struct {
	// Open and Forget.
	Destination  string `json:"destination,omitempty"`
	Source       bool   `json:"source,omitempty"`
	Name         string `json:"name,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Durable      bool   `json:"durable,omitempty"`
	Selector     string `json:"selector,omitempty"`
	TimeoutMS    int64  `json:"timeout_ms,omitempty"`
	// Abandoned are sessions that the client has closed, perhaps unheard.
	Abandoned []string `json:"abandoned,omitempty"`

	// Recover.
	Level      qos.Level `json:"level,omitempty"`
	Journal    string    `json:"journal,omitempty"`
	Last       Mark      `json:"last,omitzero"`
	Unanswered []Mark    `json:"unanswered,omitempty"`
	State      []byte    `json:"state,omitempty"`
	TakeOver   bool      `json:"take_over,omitempty"`

	// Receive.
	Messages int `json:"messages,omitempty"`
	Bytes    int `json:"bytes,omitempty"`

	// Receive is the number of the one that an Ack is for, or of the last that a Drain ends.
	Receive uint64 `json:"receive,omitempty"`
	Mark    Mark   `json:"mark,omitzero"`
}

// Answer is the head of a call's answer.
type Answer struct {
	// Open. Largest is the greatest Message.Size that a target takes.
	Session string `json:"session,omitempty"`
	Place   string `json:"place,omitempty"`
	Largest int    `json:"largest,omitempty"`

	// Recover and Send.
	Outcomes Outcomes `json:"outcomes,omitempty"`
	Doubt    string   `json:"doubt,omitempty"`
	Marks    []Mark   `json:"marks,omitempty"`
	Stranger string   `json:"stranger,omitempty"`
	State    []byte   `json:"state,omitempty"`
	// Failure says why a Send's items were not all accepted.
	Failure *Failure `json:"failure,omitempty"`

	// Check. Delivered counts the messages of all the session's Receives.
	Backlog   int64 `json:"backlog,omitempty"`
	Delivered int64 `json:"delivered,omitempty"`

	Warnings []string `json:"warnings,omitempty"`
}

// Mark is an adapters.Mark that travels as text.
type Mark adapters.Mark

// MarshalText gives the form that brokers keep.
func (m Mark) MarshalText() ([]byte, error) { return []byte(adapters.Mark(m).String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (m *Mark) UnmarshalText(text []byte) error {
	mark, err := adapters.ParseMark(string(text))
	*m = Mark(mark)
	return err
}

// Outcomes has a letter for each item. A letter that is not known means Unknown.
type Outcomes string

// Spell gives outcomes their letters.
func Spell(outcomes []adapters.Outcome) Outcomes {
	letters := make([]byte, len(outcomes))
	for i, outcome := range outcomes {
		switch outcome {
		case adapters.Accepted:
			letters[i] = 'a'
		case adapters.TryLater:
			letters[i] = 'l'
		default:
			letters[i] = 'u'
		}
	}
	return Outcomes(letters)
}

// At gives the outcome of an item.
func (o Outcomes) At(i int) adapters.Outcome {
	switch {
	case i >= len(o):
	case o[i] == 'a':
		return adapters.Accepted
	case o[i] == 'l':
		return adapters.TryLater
	}
	return adapters.Unknown
}

// Failure is an error on the wire. As plain JSON it is the body of an answer
// whose status is not 200.
type Failure struct {
	Text   string `json:"error"`
	Locked bool   `json:"locked,omitempty"`
	Full   bool   `json:"full,omitempty"`
	// Unapplied is set if neither this call nor a later one has had or will have any effect.
	Unapplied bool `json:"unapplied,omitempty"`
}

// NewFailure keeps an error's words and kind. Nil gives nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Text: err.Error(), Locked: errors.Is(err, adapters.ErrLocked), Full: errors.Is(err, adapters.ErrFull)}
}

func (f *Failure) Error() string { return f.Text }

// Is gives back the kinds that NewFailure kept.
func (f *Failure) Is(kind error) bool {
	return f.Locked && kind == adapters.ErrLocked || f.Full && kind == adapters.ErrFull
}
