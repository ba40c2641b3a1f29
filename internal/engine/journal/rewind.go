package journal

import "github.com/ferry/ferry/internal/store"

// Position is how far a journal has read its source.
type Position struct {
	// URL is the endpoint that State is about.
	URL   string
	State []byte
	// Rewinds counts the times that it has been set back.
	Rewinds uint64
}

func (h *head) position() Position { return Position{h.Source.URL, h.Source.State, h.Rewinds} }

// PeekPosition is Position for a journal that is not open.
func PeekPosition(db *store.DB, name string) (Position, error) {
	h, err := readHead(db, name)
	return h.position(), err
}

// Position first stores all that has been taken. A volatile batch would otherwise move
// the position later, when it is done.
func (j *Journal) Position() (p Position, err error) {
	err = j.write(func() {
		j.spill()
		p = j.head.position()
	})
	return p, err
}

// Rewind replaces the source's state, and stores the warning in the same commit. Nothing
// may have been taken since Position.
func (j *Journal) Rewind(state []byte, warning string) error {
	return j.write(func() {
		j.head.Source.State = state
		j.head.Rewinds++
		j.head.warn(warning)
	})
}
