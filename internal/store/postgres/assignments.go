package postgres

import (
	"slices"

	"github.com/ferry/ferry/internal/store"
)

// Assignment is something that one member holds at a time.
type Assignment struct {
	Name string
	// Epoch rises by one with each claim and release. It never goes back, even if
	// the assignment is removed and added again.
	Epoch int64
	// Holder is a token, or "".
	Holder string
	// Member is the name of the present or last holder.
	Member string
	// Pinned is a member's name, or "".
	Pinned string
}

// AddAssignments adds the named assignments that are missing, unheld.
func (s *Store) AddAssignments(names ...string) error { return s.AddAssignmentsUnless(names, nil) }

// AddAssignmentsUnless is AddAssignments, but does nothing if any of the rivals exists.
func (s *Store) AddAssignmentsUnless(names, rivals []string) error {
	return s.call(nil, `CALL ferry_add_posts($1, $2)`, names, rivals)
}

// Claim takes an assignment if its epoch is still this one, no other live member holds it,
// and this process is alive. It ends the assignment's leases.
func (s *Store) Claim(assignment string, epoch int64, pinned string) (claimed bool, err error) {
	err = s.call(&claimed, `CALL ferry_claim($1, $2, $3, $4)`, assignment, epoch, pinned, s.token)
	return claimed && err == nil, err
}

// Release gives up an assignment and ends its leases. It does nothing unless this process
// holds the assignment.
func (s *Store) Release(assignment string) error {
	return s.call(nil, `CALL ferry_release($1, $2)`, assignment, s.token)
}

// Pin ties an assignment to a member, or with "" to none.
func (s *Store) Pin(assignment, member string) error {
	return s.call(nil, `CALL ferry_pin($1, $2)`, assignment, member)
}

// Reshape replaces the assignments in from with those in to, all unheld, and deletes the keys in
// discard. It does nothing unless all of from exist, no other of to exists, and the
// ranges in empty hold no key once the commits in flight under from have ended.
func (s *Store) Reshape(from, to []string, empty, discard []store.Range) (done bool, err error) {
	emptyFroms, emptyTos := rangeColumns(empty)
	discardFroms, discardTos := rangeColumns(discard)
	err = s.call(&done, `CALL ferry_reshape(coalesce($1, '{}'::text[]), $2, $3, $4, $5, $6, $7)`,
		from, without(to, from), without(from, to), emptyFroms, emptyTos, discardFroms, discardTos)
	return done && err == nil, err
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
