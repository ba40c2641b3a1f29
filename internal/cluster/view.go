package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/queues"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
)

// note is what a member tells the others with each renewal of its lease.
type note struct {
	// Protocol comes first, where the database looks for it.
	Protocol int    `json:"protocol"`
	Address  string `json:"address"`
	Version  string `json:"version"`
	Stopping bool   `json:"stopping,omitempty"`
	// Complaints are what only it can see, and every member's status shows.
	Complaints map[string]string `json:"complaints,omitempty"`
	// Terms is the digest of its terms.
	Terms string `json:"terms"`
	// Edits counts its writes of bridges' records, which the others then read again.
	Edits   int64       `json:"edits"`
	Used    store.Usage `json:"used"`
	Letters store.Usage `json:"letters"`
}

// Terms are what a member's config says that concerns the others.
type Terms struct {
	// Placements has each bridge and whole destination that it defines, and under
	// "queue:" and "topic:" the defaults.
	Placements map[assignment.Name]assignment.Placement `json:"placements"`
	// Digests should be the same at every member.
	Digests map[string]string `json:"digests"`
}

// peer is a member as the database last showed it.
type peer struct {
	postgres.Member
	note
	terms *Terms
	// spared has not renewed its lease, but may not have had the chance.
	spared bool
}

// up is true of a member that keeps what it holds.
func (p *peer) up() bool { return p != nil && (p.Alive || p.spared) }

// willing is true of one that may be given more.
func (p *peer) willing() bool { return p.up() && !p.Stopping && p.terms != nil }

// view is the cluster at one moment. It does not change once it is made.
type view struct {
	// members are sorted by name.
	members     []*peer
	assignments map[assignment.Name]postgres.Assignment
	// parts has those of each whole destination, in order.
	parts map[queues.Destination][]queues.Destination
	// asked is when the survey was asked for. trouble is set if a later one has failed.
	asked   time.Time
	trouble error
	// stale closes when there is a newer view.
	stale chan struct{}
}

func newView(members []*peer, assignments []postgres.Assignment) *view {
	v := &view{members: members, assignments: map[assignment.Name]postgres.Assignment{}, parts: map[queues.Destination][]queues.Destination{}, stale: make(chan struct{})}
	for _, p := range assignments {
		name := assignment.Name(p.Name)
		v.assignments[name] = p
		if part, is := name.Part(); is {
			v.parts[wholeOf(part)] = append(v.parts[wholeOf(part)], part)
		}
	}
	for _, parts := range v.parts {
		slices.SortFunc(parts, func(a, b queues.Destination) int { return cmp.Compare(indexOf(a), indexOf(b)) })
	}
	return v
}

func wholeOf(part queues.Destination) queues.Destination {
	part.Name, _ = assignment.Whole(part.Name)
	return part
}

func indexOf(part queues.Destination) int {
	_, index := assignment.Whole(part.Name)
	return index
}

func (v *view) names() []assignment.Name { return slices.Sorted(maps.Keys(v.assignments)) }

func (v *view) member(name string) *peer {
	return v.find(func(p *peer) bool { return p.Name == name })
}

// holder is nil unless the assignment's holder is up.
func (v *view) holder(name assignment.Name) *peer {
	token := v.assignments[name].Holder
	return v.find(func(p *peer) bool { return p.Token == token && p.up() })
}

func (v *view) find(wanted func(*peer) bool) *peer {
	if i := slices.IndexFunc(v.members, wanted); i >= 0 {
		return v.members[i]
	}
	return nil
}

// sameAs is true if the two call for the same work.
func (v *view) sameAs(other *view) bool {
	return maps.Equal(v.assignments, other.assignments) && slices.EqualFunc(v.members, other.members, func(a, b *peer) bool {
		return a.Token == b.Token && a.up() == b.up() && a.Stopping == b.Stopping && a.terms == b.terms && a.Edits == b.Edits
	})
}
