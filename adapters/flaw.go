package adapters

import (
	"slices"

	"github.com/ferry/ferry/adapters/message"
)

// Flaw is why a source gives a message that is not to be forwarded. The engine takes it
// like any other, and makes it a dead letter with this reason, so that it holds nothing up.
type Flaw string

// The flaws.
const (
	// Unreadable: the source could not translate all of it. What it could not is in the
	// message as bytes.
	Unreadable Flaw = "unreadable"
	// MayRepeat: the source cannot tell it from a message that it has given before.
	MayRepeat Flaw = "in-doubt"
)

// nativeName is where a flaw waits in Message.Native, and so in the journal.
func (f Flaw) nativeName() string { return "ferry." + string(f) }

var flaws = map[string]Flaw{Unreadable.nativeName(): Unreadable, MayRepeat.nativeName(): MayRepeat}

// SetAside gives m a flaw. The operator reads detail in the dead letter.
func SetAside(m *message.Message, flaw Flaw, detail string) {
	m.Native = append(slices.Clip(m.Native), message.Property{Name: flaw.nativeName(), Value: message.String(detail)})
}

// TakeFlaw gives what SetAside gave m, or "", and takes it off m.
func TakeFlaw(m *message.Message) (flaw Flaw, detail string) {
	for i, p := range m.Native {
		if flaw, found := flaws[p.Name]; found {
			text, _ := p.Value.(message.String)
			m.Native = slices.Delete(slices.Clone(m.Native), i, i+1)
			return flaw, string(text)
		}
	}
	return "", ""
}
