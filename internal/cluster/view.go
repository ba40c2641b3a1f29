package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ferry/ferry/broker"
	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
)

// note is what a member tells the others with each renewal of its lease.
type note struct {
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
	Placements map[post.Name]post.Placement `json:"placements"`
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
	members []*peer
	posts   map[post.Name]postgres.Post
	// parts has those of each whole destination, in order.
	parts map[broker.Destination][]broker.Destination
	// asked is when the survey was asked for. trouble is set if a later one has failed.
	asked   time.Time
	trouble error
	// stale closes when there is a newer view.
	stale chan struct{}
}

func newView(members []*peer, posts []postgres.Post) *view {
	v := &view{members: members, posts: map[post.Name]postgres.Post{}, parts: map[broker.Destination][]broker.Destination{}, stale: make(chan struct{})}
	for _, p := range posts {
		name := post.Name(p.Name)
		v.posts[name] = p
		if part, is := name.Part(); is {
			v.parts[wholeOf(part)] = append(v.parts[wholeOf(part)], part)
		}
	}
	for _, parts := range v.parts {
		slices.SortFunc(parts, func(a, b broker.Destination) int { return cmp.Compare(indexOf(a), indexOf(b)) })
	}
	return v
}

func wholeOf(part broker.Destination) broker.Destination {
	part.Name, _ = post.Whole(part.Name)
	return part
}

func indexOf(part broker.Destination) int {
	_, index := post.Whole(part.Name)
	return index
}

func (v *view) names() []post.Name { return slices.Sorted(maps.Keys(v.posts)) }

func (v *view) member(name string) *peer {
	return v.find(func(p *peer) bool { return p.Name == name })
}

// holder is nil unless the post's holder is up.
func (v *view) holder(name post.Name) *peer {
	token := v.posts[name].Holder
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
	return maps.Equal(v.posts, other.posts) && slices.EqualFunc(v.members, other.members, func(a, b *peer) bool {
		return a.Token == b.Token && a.up() == b.up() && a.Stopping == b.Stopping && a.terms == b.terms && a.Edits == b.Edits
	})
}
