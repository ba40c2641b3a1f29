package postgres

import (
	"slices"

	"github.com/ferry/ferry/internal/store"
)

// Post is something that one member holds at a time.
type Post struct {
	Name string
	// Epoch rises by one with each claim and release. It never goes back, even if
	// the post is removed and added again.
	Epoch int64
	// Holder is a token, or "".
	Holder string
	// Member is the name of the present or last holder.
	Member string
	// Pinned is a member's name, or "".
	Pinned string
}

// AddPosts adds those that are missing, unheld.
func (s *Store) AddPosts(names ...string) error { return s.AddPostsUnless(names, nil) }

// AddPostsUnless does nothing if any of the rivals exists.
func (s *Store) AddPostsUnless(names, rivals []string) error {
	return s.call(nil, `CALL ferry_add_posts($1, $2)`, names, rivals)
}

// Claim takes a post if its epoch is still this one, no other live member holds it,
// and this process is alive. It ends the post's leases.
func (s *Store) Claim(post string, epoch int64, pinned string) (claimed bool, err error) {
	err = s.call(&claimed, `CALL ferry_claim($1, $2, $3, $4)`, post, epoch, pinned, s.token)
	return claimed && err == nil, err
}

// Release gives up a post and ends its leases. It does nothing unless this process
// holds the post.
func (s *Store) Release(post string) error {
	return s.call(nil, `CALL ferry_release($1, $2)`, post, s.token)
}

// Pin sets a post's Pinned.
func (s *Store) Pin(post, member string) error {
	return s.call(nil, `CALL ferry_pin($1, $2)`, post, member)
}

// Reshape turns the posts from into the posts to, all unheld, and deletes the keys in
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
