package assignment

// Placement says which members may hold a bridge or a destination's parts.
type Placement struct {
	// Members may hold it. None means any.
	Members   []string
	Preferred string
	Migration Migration
	// Distributed cuts a destination into Parts.
	Distributed bool
}

// Migration says when an assignment moves to another member.
type Migration int

const (
	// OnFailure moves it when its member fails or stops, and leaves it there.
	OnFailure Migration = iota
	// Always also moves it back.
	Always
	// Off has it wait for its member.
	Off
)

func (m Migration) String() string { return [...]string{"on-failure", "always", "off"}[m] }

// defaultParts shares out evenly over 2, 3 or 6 members.
const defaultParts = 6

// Parts is how many parts a destination is to have. It does not depend on who is up,
// so a unit of order never changes its part; the parts move.
func (p Placement) Parts() int {
	switch {
	case !p.Distributed:
		return 1
	case len(p.Members) > 0:
		return len(p.Members)
	}
	return defaultParts
}
